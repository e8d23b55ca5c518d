"""onnxruntime on the CPU."""

from __future__ import annotations

from typing import Any

import onnxruntime as ort
from numpy.typing import NDArray

from sdk.errors import BackendError

_FATAL_ONLY = 4


class OnnxModel:
    """A graph with one input. Any number of threads may call it at once."""

    name = "onnx"

    def __init__(
        self, graph: bytes, *, threads: int = 1, options: ort.SessionOptions | None = None
    ) -> None:
        ort.disable_telemetry_events()
        options = options or ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _FATAL_ONLY
        # onnxruntime's own errors share no base class but Exception.
        try:
            self._session = ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise BackendError(
                f"onnxruntime {ort.__version__} cannot load the model ({error}); upgrade it, or "
                "export the bundle again."
            ) from error
        self._input = self._session.get_inputs()[0].name
        self.output_names = [output.name for output in self._session.get_outputs()]

    def __call__(self, batch: NDArray[Any]) -> list[NDArray[Any]]:
        try:
            outputs: list[NDArray[Any]] = self._session.run(self.output_names, {self._input: batch})
        except Exception as error:
            raise BackendError(f"onnxruntime failed ({error}); export the bundle again.") from error
        return outputs

    def close(self) -> None:
        """Nothing to free: the session goes with this object."""
