"""TensorRT's rules for a Q/DQ graph, checked where TensorRT is not at hand."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import onnx

from quantize.graph import Graph
from sdk.errors import BackendError

_ROUNDING = ("QuantizeLinear", "DequantizeLinear")


def require_tensorrt_rules(model: bytes) -> None:
    for fault in broken_rules(model):
        raise BackendError(
            f"TensorRT would not run this model in INT8: {fault}. Nothing was saved; keep the "
            "FP32 bundle, and report this with the model's recipe."
        )


def broken_rules(model: bytes) -> Iterator[str]:
    graph = Graph(model)
    dequantised = {n.output[0] for n in graph.source if n.op_type == "DequantizeLinear"}
    for node in graph.source:
        name = node.output[0]
        if node.op_type in _ROUNDING:
            yield from (f"{name} {fault}" for fault in _grid_faults(graph, node))
        elif node.op_type.startswith("QLinear") or node.op_type.endswith("Integer"):
            yield f"{name} is a {node.op_type}, which TensorRT lacks"
    for node in graph.integer_nodes():
        if node.op_type == "Conv" and not dequantised.issuperset(node.input[:2]):
            yield f"{node.output[0]} has a float input or kernel"


def _grid_faults(graph: Graph, node: onnx.NodeProto) -> Iterator[str]:
    scale = graph.constants[node.input[1]]
    # ONNX reads a missing zero point as unsigned.
    zero_point = graph.constants[node.input[2]] if len(node.input) > 2 else np.uint8(0)
    if zero_point.dtype != np.int8:
        yield f"is {zero_point.dtype}, not int8"
    if zero_point.any():
        yield "has a zero point other than 0"
    if scale.dtype != np.float32 or not (np.isfinite(scale) & (scale > 0)).all():
        yield "has a scale that is not a positive float32"
    axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 1)
    if scale.size > 1 and not (node.input[0] in graph.constants and axis == 0):
        yield "has several scales, which only a kernel's output channels may"
