"""Respelling the two reductions of the FBC head that Android's NNAPI lacks."""

from __future__ import annotations

import numpy as np
import onnx

from quantize.graph import Graph


def with_mobile_operators(model: bytes) -> bytes:
    """The same function, in operators that do not cut the graph into pieces on a phone."""
    graph = Graph(model)
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    shapes = {v.name: [d.dim_value for d in v.type.tensor_type.shape.dim] for v in inferred}
    for node in graph.source:
        source, output = node.input[0] if node.input else "", node.output[0]
        shape = shapes.get(source, [])
        axes = _reduced_axes(graph, node, rank=len(shape)) if shape and all(shape) else None
        flags = {attribute.name: attribute.i for attribute in node.attribute}
        keeps_axes = flags.get("keepdims", 1)
        if node.op_type == "ReduceMax" and len(shape) == 4 and axes == [2, 3] and not keeps_axes:
            graph.add("Flatten", [graph.add("GlobalMaxPool", [source], f"{output}.pooled")], output)
        elif node.op_type == "ReduceSum" and len(shape) == 2 and axes == [1] and keeps_axes:
            ones = graph.constant(f"{output}.ones", np.ones((shape[1], 1), np.float32))
            graph.add("MatMul", [source, ones], output)
        else:
            graph.keep(node, node.input)
    return graph.serialise()


def _reduced_axes(graph: Graph, node: onnx.NodeProto, *, rank: int) -> list[int] | None:
    if node.op_type.startswith("Reduce") and node.input[-1] in graph.constants:
        return sorted(int(axis) % rank for axis in graph.constants[node.input[-1]])
    return None
