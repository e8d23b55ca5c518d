"""Looking things up in an ONNX graph, and adding quantisation nodes to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_FUSED_ACTIVATIONS = ("Relu", "Clip")


class Graph:
    """Reads `source` nodes, and collects the `nodes` of a rewritten graph."""

    def __init__(self, serialised: bytes) -> None:
        self._model = onnx.load_from_string(serialised)
        body = self._model.graph
        self.source: list[onnx.NodeProto] = list(body.node)
        self.nodes: list[onnx.NodeProto] = []
        self.input: str = body.input[0].name
        self.outputs: list[str] = [output.name for output in body.output]
        self.constants: dict[str, NDArray[Any]] = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in body.initializer
        }
        self.readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in self.source:
            for name in node.input:
                self.readers[name].append(node)

    @property
    def is_quantised(self) -> bool:
        return any(node.op_type == "DequantizeLinear" for node in self.source)

    def integer_nodes(self) -> list[onnx.NodeProto]:
        """The convolutions, and the residual additions between them."""
        chosen, results = [], set[str]()
        for node in self.source:
            if node.op_type == "Conv" or (node.op_type == "Add" and results.issuperset(node.input)):
                chosen.append(node)
                results.add(self.result_of(node))
        return chosen

    def activations_of(self, node: onnx.NodeProto) -> list[str]:
        return [name for name in node.input if name and name not in self.constants]

    def result_of(self, node: onnx.NodeProto) -> str:
        """The node's output, after the activation that runtimes fuse into it."""
        name: str = node.output[0]
        readers = self.readers[name]
        fused = len(readers) == 1 and readers[0].op_type in _FUSED_ACTIVATIONS
        return str(readers[0].output[0]) if fused and name not in self.outputs else name

    def add(self, op_type: str, inputs: Sequence[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op_type, inputs, [output], output, **attributes))
        return output

    def keep(self, node: onnx.NodeProto, inputs: Sequence[str], output: str | None = None) -> None:
        copy = onnx.NodeProto()
        copy.CopyFrom(node)
        copy.input[:] = inputs
        copy.output[0] = output or node.output[0]
        self.nodes.append(copy)

    def constant(self, name: str, value: NDArray[Any]) -> str:
        self.constants[name] = value
        return name

    def grid(self, name: str, scale: Any, zero_point: NDArray[Any]) -> list[str]:
        """The scale and zero point inputs of a QuantizeLinear or DequantizeLinear."""
        return [
            self.constant(f"{name}.scale", np.asarray(scale, np.float32)),
            self.constant(f"{name}.zero", zero_point),
        ]

    def round_trip(self, name: str, output: str, scale: float, zero_point: NDArray[Any]) -> str:
        grid = self.grid(output, scale, zero_point)
        integers = self.add("QuantizeLinear", [name, *grid], f"{output}.q")
        return self.add("DequantizeLinear", [integers, *grid], output)

    def per_channel(self, name: str, integers: NDArray[Any], scales: NDArray[Any]) -> str:
        """A constant stored as integers, with one scale for each output channel."""
        grid = self.grid(name, scales, np.zeros(len(scales), integers.dtype))
        stored = self.constant(f"{name}.q", integers)
        return self.add("DequantizeLinear", [stored, *grid], name, axis=0)

    def serialise(self, extra_outputs: Sequence[str] = ()) -> bytes:
        """The graph of `nodes`, less whatever no output depends on."""
        needed, kept = {*self.outputs, *extra_outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(node.input)
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        body = model.graph
        del body.node[:], body.initializer[:]
        body.node.extend(reversed(kept))
        body.initializer.extend(
            numpy_helper.from_array(value, name)
            for name, value in self.constants.items()
            if name in needed
        )
        body.output.extend(
            helper.make_empty_tensor_value_info(name)
            for name in extra_outputs
            if name not in self.outputs
        )
        return bytes(model.SerializeToString())
