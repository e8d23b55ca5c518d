"""The Q/DQ graph that onnxruntime turns into integer kernels."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

from quantize.graph import Graph
from quantize.pixels import find_pixels
from quantize.ranges import Activation
from quantize.weights import quantise_weights
from sdk.backends.onnx import OnnxModel
from sdk.errors import BackendError
from sdk.integer_grids import unsigned_grid


def cpu_graph(model: bytes, activations: Mapping[str, Activation]) -> bytes:
    """Unsigned activations on both sides of each integer node, and 32-bit biases."""
    graph = Graph(model)
    grids = {name: unsigned_grid(seen.low, seen.high) for name, seen in activations.items()}
    pixels = find_pixels(graph)
    if pixels:
        grids[pixels.tensor] = pixels.scale, pixels.zero_point
    for node in graph.source:
        inputs, output = list(node.input), node.output[0]
        if pixels and output == pixels.tensor:
            moved = graph.add("Transpose", [graph.input], f"{output}.q", perm=pixels.permutation)
            grid = graph.grid(output, pixels.scale, np.array(pixels.zero_point, np.uint8))
            graph.add("DequantizeLinear", [moved, *grid], output)
            continue
        if node.op_type == "Conv":
            input_scale = grids[inputs[0]][0]
            integers, scales, bias = quantise_weights(
                graph, node, activations[inputs[0]], input_scale
            )
            bias_scales = scales * np.float32(input_scale)
            bias_integers = np.round(bias / bias_scales).astype(np.int32)
            inputs[1:] = [
                graph.per_channel(f"{output}.kernel", integers, scales),
                graph.per_channel(f"{output}.offset", bias_integers, bias_scales),
            ]
        if output in grids:
            scale, zero_point = grids[output]
            graph.keep(node, inputs, f"{output}.float")
            graph.round_trip(f"{output}.float", output, scale, np.array(zero_point, np.uint8))
        else:
            graph.keep(node, inputs)
    return graph.serialise()


def require_integer_kernels(model: bytes) -> int:
    """Count the convolutions, having checked that onnxruntime runs every one in integers."""
    wanted = sum(node.op_type == "Conv" for node in Graph(model).source)
    kernels = runtime_kernels(model)
    if kernels["QLinearConv"] != wanted:
        raise BackendError(
            f"onnxruntime {ort.__version__} runs only {kernels['QLinearConv']} of {wanted} "
            "convolutions in integers, so nothing was saved; upgrade it, or keep the FP32 bundle."
        )
    return wanted


def runtime_kernels(model: bytes) -> Counter[str]:
    """The operations left once onnxruntime has fused the graph for this CPU."""
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.optimized_model_filepath = str(Path(folder) / "fused.onnx")
        OnnxModel(model, options=options)
        return Counter(
            node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node
        )
