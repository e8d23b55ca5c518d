"""How closely another runtime's scores follow those of the model that is calibrated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
import onnxruntime as ort

from sdk.backends.onnx import OnnxModel


@dataclass(frozen=True)
class Stray:
    """Differences in logits, which weigh a high threshold as they do a middling one.

    `bias` is their mean, positive towards live; `spread` their root mean square.
    """

    bias: float
    spread: float
    largest: float

    def is_within(self, limit: Stray) -> bool:
        """Never, if any difference was NaN."""
        pairs = zip(astuple(self), astuple(limit), strict=True)
        return all(abs(found) <= allowed for found, allowed in pairs)

    def __str__(self) -> str:
        return f"bias {self.bias:+.3f}, spread {self.spread:.3f}, largest {self.largest:.3f}"


def measure_stray(*, reference: Sequence[float], candidate: Sequence[float]) -> Stray:
    moved = np.subtract(candidate, reference)
    return Stray(float(moved.mean()), float(np.sqrt((moved**2).mean())), float(np.abs(moved).max()))


def as_written(graph: bytes) -> OnnxModel:
    """onnxruntime's fusions would round a Q/DQ graph otherwise than TensorRT does."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return OnnxModel(graph, options=options)
