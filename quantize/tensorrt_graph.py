"""The Q/DQ graph that TensorRT turns into integer kernels."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from quantize.graph import Graph
from quantize.pixels import find_pixels
from quantize.ranges import Activation
from quantize.weights import quantise_weights

_SMALLEST_REACH = 1e-4
_MID_BYTE = 128


def tensorrt_graph(model: bytes, activations: Mapping[str, Activation]) -> bytes:
    """Signed activations about zero before each convolution, and float biases.

    The weights are rounded as for the CPU, so both graphs share that error and their scores
    agree more closely than either does with FP32.
    """
    graph = Graph(model)
    scales = {name: _scale(activations[name]) for name in _rounded_tensors(graph)}
    pixels = find_pixels(graph)
    if pixels and pixels.zero_point == _MID_BYTE:
        scales[pixels.tensor] = pixels.scale
    convolutions = {node.output[0] for node in graph.integer_nodes() if node.op_type == "Conv"}
    for node in graph.source:
        inputs, output = list(node.input), node.output[0]
        if output in convolutions:
            integers, steps, bias = quantise_weights(
                graph, node, activations[inputs[0]], scales[inputs[0]]
            )
            inputs[1:] = [
                graph.per_channel(f"{output}.kernel", integers, steps),
                graph.constant(f"{output}.offset", bias),
            ]
        if output in scales:
            graph.keep(node, inputs, f"{output}.float")
            graph.round_trip(f"{output}.float", output, scales[output], np.array(0, np.int8))
        else:
            graph.keep(node, inputs)
    return graph.serialise()


def _rounded_tensors(graph: Graph) -> set[str]:
    """What convolutions read, and the skip branch of each residual addition.

    The other branch stays unrounded, so that TensorRT can fuse the addition into its convolution.
    """
    nodes = graph.integer_nodes()
    rounded = {node.input[0] for node in nodes if node.op_type == "Conv"}
    for node in nodes:
        if node.op_type == "Add" and rounded.isdisjoint(node.input):
            rounded.add(node.input[1])
    return rounded


def _scale(activation: Activation) -> float:
    return max(activation.high, -activation.low, _SMALLEST_REACH) / 127
