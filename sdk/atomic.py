"""Writing files so that a failure leaves the old one whole."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sdk.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only if the block succeeds."""
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder; give a file name.")
    # The suffix stays last, because OpenCV picks the container from it.
    draft = path.with_name(f".{path.stem[:100]}.{os.urandom(4).hex()}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}; check the folder and its free space."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
