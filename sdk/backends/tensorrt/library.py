"""Finding TensorRT, and hearing what it says."""

from __future__ import annotations

import importlib
import importlib.util
import logging
import threading
from functools import cache
from typing import Any

from sdk.errors import BackendError

TENSORRT, TENSORRT_RTX = "tensorrt", "tensorrt_rtx"
HOW_TO_GET = (
    "on a Jetson, run sudo apt install nvidia-jetpack and then scripts/setup jetson; on a PC with "
    'an NVIDIA GPU, run pip install tensorrt ".[jetson]"'
)

_OLDEST = (10, 3)
_log = logging.getLogger(__name__)
_making_logger = threading.Lock()


def load_tensorrt(library: str | None = None) -> Any:
    """The named library; by default TensorRT, or TensorRT-RTX where only that is installed."""
    candidates = [library] if library else [TENSORRT, TENSORRT_RTX]
    found = next((name for name in candidates if importlib.util.find_spec(name)), None)
    if found is None and library == TENSORRT_RTX:
        raise BackendError("TensorRT-RTX is not installed; run pip install tensorrt-rtx-cu13.")
    if found is None:
        raise BackendError(f"TensorRT is not installed; {HOW_TO_GET}.")
    try:
        trt = importlib.import_module(found)
    except (ImportError, OSError) as error:
        raise BackendError(f"TensorRT will not load ({error}); {HOW_TO_GET}.") from error
    if found == TENSORRT and version_of(trt) < _OLDEST:
        raise BackendError(
            f"TensorRT {trt.__version__} is too old; install 10.3 or later, which on a Jetson "
            "comes with JetPack 6.1."
        )
    return trt


def version_of(trt: Any) -> tuple[int, ...]:
    return tuple(map(int, trt.__version__.split(".")[:2]))


def logger_of(trt: Any) -> Any:
    """The process's one logger, as TensorRT demands. Its `take_errors()` explains a failure."""
    with _making_logger:
        return _logger(trt)


@cache
def _logger(trt: Any) -> Any:
    severe = trt.ILogger.Severity.ERROR, trt.ILogger.Severity.INTERNAL_ERROR

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self._errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            _log.debug("%s: %s", severity.name, message)
            # The first errors name the cause, and the rest its consequences.
            if severity in severe and len(self._errors) < 2:
                self._errors.append(" ".join(message.split()))

        def take_errors(self) -> str:
            errors, self._errors = self._errors, []
            return " ".join(errors) or "it gave no reason"

    return Logger()
