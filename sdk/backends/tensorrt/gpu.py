"""The GPU, through pycuda."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sdk.backends.engine_cache import Platform
from sdk.backends.tensorrt import plugin
from sdk.backends.tensorrt.library import HOW_TO_GET, load_tensorrt
from sdk.errors import BackendError


def load_pycuda() -> Any:
    try:
        import pycuda.driver as cuda
    except ImportError as error:
        raise BackendError(
            f"TensorRT needs an NVIDIA GPU, its driver and pycuda ({error}); {HOW_TO_GET}."
        ) from error
    return cuda


@cache
def first_device() -> Any:
    """CUDA_VISIBLE_DEVICES says which GPU this is."""
    cuda = load_pycuda()
    try:
        cuda.init()
        return cuda.Device(0)
    except cuda.Error as error:
        raise BackendError(
            f"TensorRT needs an NVIDIA GPU, and none answers ({error}); check the driver, and on "
            "a Jetson that you are in the video and render groups."
        ) from error


def gpu_name() -> str:
    major, minor = first_device().compute_capability()
    return f"{first_device().name()} (sm{major}{minor})"


def cuda_version() -> str:
    major, rest = divmod(load_pycuda().get_driver_version(), 1000)
    return f"{major}.{rest // 10}"


def current_platform() -> Platform:
    trt = load_tensorrt()
    return Platform(
        gpu=gpu_name(),
        library=trt.__name__,
        version=trt.__version__,
        cuda=cuda_version(),
        plugin=plugin.revision(),
    )


@contextmanager
def on_gpu() -> Iterator[Any]:
    """Yield pycuda's driver, with the primary context current in this thread for the block."""
    cuda = load_pycuda()
    try:
        context = _primary_context()
        context.push()
        try:
            yield cuda
        finally:
            # A context that is left pushed aborts the process as its thread ends.
            context.pop()
    except cuda.Error as error:
        raise BackendError(
            f"The GPU failed ({error}); restart the program, and run `fas-edge doctor` if it "
            "fails again."
        ) from error


@cache
def _primary_context() -> Any:
    """Shared with every other CUDA library in the process, and so kept until it ends."""
    return first_device().retain_primary_context()
