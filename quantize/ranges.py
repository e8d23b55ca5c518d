"""Measuring activations on real frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantize.graph import Graph
from sdk.backends.onnx import OnnxModel

# A range covers this share of frames whole, so one freak frame cannot coarsen all the others.
_COVERED_FRAMES = 0.9


class Activation(NamedTuple):
    low: float
    high: float
    channel_means: NDArray[Any]


def measure_activations(model: bytes, inputs: Iterable[NDArray[Any]]) -> dict[str, Activation]:
    """Statistics of each tensor that enters or leaves an integer node. Ranges include zero."""
    graph = Graph(model)
    graph.nodes = graph.source
    names = {
        name: None
        for node in graph.integer_nodes()
        for name in (*graph.activations_of(node), graph.result_of(node))
    }
    runtime = OnnxModel(graph.serialise(extra_outputs=list(names)))
    extremes: dict[str, list[tuple[float, float]]] = defaultdict(list)
    sums: dict[str, Any] = defaultdict(float)
    for batch in inputs:
        for name, values in zip(runtime.output_names, runtime(batch), strict=True):
            if name in names:
                extremes[name].append((-values.min(), values.max()))
                sums[name] += values.mean((0, 2, 3), dtype=np.float64)
    activations = {}
    for name, seen in extremes.items():
        depth, height = np.quantile(np.maximum(seen, 0), _COVERED_FRAMES, axis=0)
        activations[name] = Activation(-float(depth), float(height), sums[name] / len(seen))
    return activations
