"""The ONNX graph for each kind of build. TensorRT takes every precision from the graph."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sdk.backends.tensorrt import plugin
from sdk.bundle import LIVENESS_FP32, LIVENESS_TENSORRT, Bundle
from sdk.errors import BundleError

_PLUGIN_DOMAIN = "fas_edge"
# These follow a convolution into half precision, if all their activations are there already.
_FOLLOWERS = frozenset(
    {"Relu", "Clip", "HardSwish", "Add", "MaxPool", "Concat", "Slice", "Split", "Identity"}
)


def has_fbc(bundle: Bundle) -> bool:
    return _fbc_of(onnx.load_from_string(bundle.members[LIVENESS_FP32])) is not None


def engine_graph(bundle: Bundle, precision: str, *, with_plugin: bool) -> bytes:
    if precision == "int8" and LIVENESS_TENSORRT not in bundle.members:
        raise BundleError(
            "This bundle has no INT8 graph for TensorRT; run `fas-edge quantize` on it, or build "
            "with --precision fp16."
        )
    model = onnx.load_from_string(
        bundle.members[LIVENESS_TENSORRT if precision == "int8" else LIVENESS_FP32]
    )
    nodes = _cast_first(model.graph)
    if with_plugin:
        nodes = _with_plugin(model, nodes)
    if precision == "fp16":
        nodes = _in_half_precision(model.graph, nodes)
    _set_nodes(model.graph, nodes)
    return bytes(model.SerializeToString())


def _fbc_of(model: onnx.ModelProto) -> Any:
    return next((json.loads(p.value) for p in model.metadata_props if p.key == "fbc"), None)


def _cast_first(body: onnx.GraphProto) -> list[onnx.NodeProto]:
    """TensorRT can do nothing with bytes but cast them."""
    name = body.input[0].name
    readers = [node for node in body.node if name in node.input]
    if all(node.op_type == "Cast" for node in readers):
        return list(body.node)
    cast = _cast(name, f"{name}.float", TensorProto.FLOAT)
    for node in readers:
        node.input[:] = [cast.output[0] if read == name else read for read in node.input]
    return [cast, *body.node]


def _with_plugin(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    fbc = _fbc_of(model)
    *maps, code = fbc["tensors"]
    # Tied projections of one stream are one tensor, which may have lost its second name.
    maps = [name for name in maps if any(name in node.output for node in nodes)]
    pool = helper.make_node(
        plugin.NAME,
        [maps[0], maps[-1]],
        [code],
        "fbc_pool",
        domain=_PLUGIN_DOMAIN,
        plugin_version=plugin.VERSION,
        plugin_namespace=plugin.NAMESPACE,
        rank=int(fbc["rank"]),
        sparsity=float(fbc["sparsity"]),
    )
    model.opset_import.append(helper.make_opsetid(_PLUGIN_DOMAIN, 1))
    return [pool if code in node.output else node for node in nodes]


def _in_half_precision(body: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """The trunk in FP16. The head stays FP32, as its roots magnify rounding near zero.

    Each tensor is offered in both precisions; those that nothing reads are dropped afterwards.
    """
    constants = {tensor.name: tensor for tensor in body.initializer}
    made_in_half, offered, rewritten = set[str](), set[str](), list[onnx.NodeProto]()

    def half_of(name: str) -> str:
        if not name or (name in constants and constants[name].data_type != TensorProto.FLOAT):
            return name
        half = f"{name}.half"
        if name in constants and name not in offered:
            most = np.finfo(np.float16).max
            values = numpy_helper.to_array(constants[name]).clip(-most, most).astype(np.float16)
            body.initializer.append(numpy_helper.from_array(values, half))
        elif name not in made_in_half and name not in offered:
            rewritten.append(_cast(name, half, TensorProto.FLOAT16))
        offered.add(name)
        return half

    for node in nodes:
        activations = [name for name in node.input if name and name not in constants]
        fed_half = bool(activations) and made_in_half.issuperset(activations)
        if node.op_type == "Conv" or (node.op_type in _FOLLOWERS and fed_half):
            node.input[:] = [half_of(name) for name in node.input]
            outputs = list(node.output)
            made_in_half.update(outputs)
            node.output[:] = [half_of(name) for name in outputs]
            rewritten += [node, *(_cast(half_of(n), n, TensorProto.FLOAT) for n in outputs)]
            continue
        if node.op_type == plugin.NAME and fed_half:
            node.input[:] = [half_of(name) for name in node.input]
        rewritten.append(node)
    return rewritten


def _cast(name: str, output: str, element_type: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [name], [output], output, to=element_type)


def _set_nodes(body: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> None:
    """Keep only what the output depends on."""
    needed, kept = {output.name for output in body.output}, []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
            kept.append(node)
    constants = [tensor for tensor in body.initializer if tensor.name in needed]
    body.CopyFrom(helper.make_graph(kept[::-1], body.name, body.input, body.output, constants))
