"""Measuring activations on real frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantize.graph import Graph
from sdk.backends.onnx import OnnxModel
from sdk.integer_grids import covered_range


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
                extremes[name].append((values.min(), values.max()))
                sums[name] += values.mean((0, 2, 3), dtype=np.float64)
    activations = {}
    for name, seen in extremes.items():
        lows, highs = np.transpose(seen)
        low, high = covered_range(lows=lows, highs=highs)
        activations[name] = Activation(low, high, sums[name] / len(seen))
    return activations
