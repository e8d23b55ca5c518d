"""Running an engine."""

from __future__ import annotations

import threading
import weakref
from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdk.backends.tensorrt import plugin
from sdk.backends.tensorrt.gpu import on_gpu
from sdk.backends.tensorrt.library import load_tensorrt, logger_of
from sdk.errors import BackendError


class TensorRtModel:
    """An engine with one input and one output. Any thread may call it; calls take turns."""

    name = "tensorrt"

    def __init__(self, plan: bytes, *, with_plugin: bool) -> None:
        trt, self._lock = load_tensorrt(), threading.Lock()
        with on_gpu() as cuda:
            if with_plugin:
                plugin.register(trt)
            self._session = _Session(trt, cuda, plan)
        # Also when forgotten, or at exit: pycuda can free only while the context is current.
        self._free = weakref.finalize(self, _free, self._session, self._lock)

    def __call__(self, batch: NDArray[Any]) -> list[NDArray[Any]]:
        with self._lock:
            if not self._free.alive:
                raise BackendError("This detector is closed; make a new one.")
            with on_gpu():
                return [self._session.run(batch)]

    def close(self) -> None:
        self._free()


def _free(session: _Session, lock: threading.Lock) -> None:
    with lock, on_gpu():
        session.free()


class _Session:
    """All that lives on the GPU. Every method needs the context to be current."""

    def __init__(self, trt: Any, cuda: Any, plan: bytes) -> None:
        self._cuda, self._logger = cuda, logger_of(trt)
        with ExitStack() as held:
            # Undone in reverse: an execution context must go before its engine and runtime.
            for name in ("_runtime", "_engine", "_stream", "_input", "_output", "_execution"):
                held.callback(setattr, self, name, None)
            self._runtime = trt.Runtime(self._logger)
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            self._require(self._engine is not None, "load the engine")
            self._execution = self._engine.create_execution_context()
            self._require(self._execution is not None, "start the engine")
            self._stream = cuda.Stream()
            names = map(self._engine.get_tensor_name, range(self._engine.num_io_tensors))
            by_mode = {self._engine.get_tensor_mode(name): name for name in names}
            self._input, self._device_input = self._bind(trt, by_mode[trt.TensorIOMode.INPUT], held)
            self._output, self._device_output = self._bind(
                trt, by_mode[trt.TensorIOMode.OUTPUT], held
            )
            self.free = held.pop_all().close

    def run(self, batch: NDArray[Any]) -> NDArray[Any]:
        if (batch.shape, batch.dtype) != (self._input.shape, self._input.dtype):
            raise BackendError(
                f"The engine takes {self._input.dtype} {self._input.shape}, not {batch.dtype} "
                f"{batch.shape}; run `fas-edge build-engine` again."
            )
        np.copyto(self._input, batch)
        # Were the engine to write nothing, the last face's score must not pass for this one's.
        self._output.fill(np.nan)
        self._cuda.memcpy_htod_async(self._device_output, self._output, self._stream)
        self._cuda.memcpy_htod_async(self._device_input, self._input, self._stream)
        queued = self._execution.execute_async_v3(self._stream.handle)
        self._cuda.memcpy_dtoh_async(self._output, self._device_output, self._stream)
        self._stream.synchronize()
        self._require(queued, "run the engine")
        return np.array(self._output)

    def _bind(self, trt: Any, name: str, held: ExitStack) -> tuple[NDArray[Any], Any]:
        """A pinned array, and the GPU memory behind the tensor."""
        shape = tuple(self._engine.get_tensor_shape(name))
        host = self._cuda.pagelocked_empty(shape, trt.nptype(self._engine.get_tensor_dtype(name)))
        device = self._cuda.mem_alloc(host.nbytes)
        held.callback(device.free)
        self._require(self._execution.set_tensor_address(name, int(device)), f"bind {name}")
        return host, device

    def _require(self, succeeded: bool, action: str) -> None:
        if not succeeded:
            raise BackendError(
                f"TensorRT could not {action} ({self._logger.take_errors()}); free some GPU "
                "memory, or run `fas-edge build-engine` again."
            )
