"""Every failure that the product reports."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class LivenessError(Exception):
    """Something went wrong; the message names the cause and the fix. No verdict was given."""


class InputError(LivenessError):
    """A frame, box, file or option cannot be used."""


class BundleError(LivenessError):
    """A model bundle is missing, damaged, too new or not ready for what was asked."""


class CameraError(LivenessError):
    """A camera or video cannot be opened, or has stopped giving frames."""


class BackendError(LivenessError):
    """The inference runtime failed, or gave a number that cannot be trusted."""


class DataError(LivenessError):
    """A labelled dataset is malformed, or lacks what the job needs."""


class CalibrationError(LivenessError):
    """No threshold can honestly be set from these scores."""


class MissingExtraError(LivenessError):
    """The job needs an optional dependency that is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra ({error.name} is not installed); "
            f'run pip install ".[{extra}]" in the fas-edge folder.'
        ) from error
