"""The graphs that TensorRT is given, and the check that its engines must pass."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from deploy.engine.graphs import engine_graph
from deploy.engine.reference import Reference, require_shared_calibration
from deploy.engine.timing import time_model
from deploy.engine.trials import fbc_modes
from quantize.tensorrt_rules import broken_rules, require_tensorrt_rules
from sdk import BackendError, BundleError, InputError
from sdk.backends.agreement import as_written
from sdk.backends.onnx import OnnxModel
from sdk.bundle import FINDER, LIVENESS_FP32, LIVENESS_INT8, LIVENESS_TENSORRT, STARTER, Bundle
from sdk.pipeline import probability


@pytest.fixture(scope="module")
def starter():
    return Bundle.load()


@pytest.fixture(scope="module")
def reference(starter):
    return Reference(starter)


def logits_of(graph, probes):
    return np.array(time_model(OnnxModel(graph), probes)[0])


def with_fp32_graph(bundle, graph):
    return replace(bundle, members={LIVENESS_FP32: graph, FINDER: bundle.members[FINDER]})


def test_the_starter_obeys_tensorrts_rules_and_stays_small(starter):
    assert list(broken_rules(starter.members[LIVENESS_TENSORRT])) == []
    assert STARTER.stat().st_size < 8e6


@pytest.mark.parametrize(
    ("member", "fault"),
    [
        (LIVENESS_FP32, "float input"),
        (LIVENESS_INT8, "uint8, not int8"),
        (LIVENESS_INT8, "int32, not int8"),
        (LIVENESS_INT8, "zero point other than 0"),
    ],
)
def test_the_other_graphs_break_them(starter, member, fault):
    assert any(fault in found for found in broken_rules(starter.members[member]))


@pytest.mark.parametrize(
    ("scale", "fault"), [(0.0, "positive"), (np.nan, "positive"), ([1, 2], "several scales")]
)
def test_a_bad_activation_scale_is_refused(starter, scale, fault):
    model = onnx.load_from_string(starter.members[LIVENESS_TENSORRT])
    name = next(node.input[1] for node in model.graph.node if node.op_type == "QuantizeLinear")
    [tensor] = [tensor for tensor in model.graph.initializer if tensor.name == name]
    tensor.CopyFrom(numpy_helper.from_array(np.array(scale, np.float32), name))

    with pytest.raises(BackendError, match=fault):
        require_tensorrt_rules(model.SerializeToString())


def test_the_probes_score_low_middling_and_high(starter, reference):
    scores = list(map(probability, logits_of(starter.members[LIVENESS_INT8], reference.probes)))

    assert np.histogram(scores, [0, 0.25, 0.75, 1])[0].min() >= 8


def test_only_a_faithful_engine_matches(starter, reference):
    graph = starter.members[LIVENESS_TENSORRT]
    # onnxruntime's fusions round otherwise than the reference does, as TensorRT's will.
    faithful = logits_of(graph, reference.probes)
    swapped = logits_of(graph, [probe[..., [2, 1, 0, 3]].copy() for probe in reference.probes])
    averaging = onnx.load_from_string(graph)
    next(n for n in averaging.graph.node if n.op_type == "ReduceMax").op_type = "ReduceMean"
    averaged, _ = time_model(as_written(averaging.SerializeToString()), reference.probes)

    reference.require_match(faithful, "int8")
    noisy = faithful + np.resize([1, -1], len(faithful))
    one_wrong = [[value, *faithful[1:]] for value in (np.nan, faithful[0] - 5)]
    for logits in (faithful + 0.3, faithful - 0.3, noisy, swapped, averaged, *one_wrong):
        with pytest.raises(BackendError, match="stray"):
            reference.require_match(logits, "int8")
    with pytest.raises(BackendError, match="stray"):
        reference.require_match(faithful, "fp16")


def test_the_starters_int8_engine_may_share_its_calibration(starter):
    stray = starter.provenance["quantisation"]["tensorrt_stray"]

    require_shared_calibration(starter, "int8")

    assert 0 < stray["spread"] < stray["largest"]


@pytest.mark.parametrize(("precision", "key"), [("int8", "tensorrt_stray"), ("fp16", "fp32_stray")])
@pytest.mark.parametrize(("bias", "spread"), [(0.3, 0.5), (-0.3, 0.5), (0, 0.8), (np.nan, 0)])
def test_a_graph_that_strays_on_real_faces_may_not(starter, precision, key, bias, spread):
    def recording(**stray):
        return replace(starter, provenance={"quantisation": {key: {**stray, "largest": 3}}})

    require_shared_calibration(recording(bias=0.1, spread=0.5), precision)
    with pytest.raises(BundleError, match="real faces"):
        require_shared_calibration(recording(bias=bias, spread=spread), precision)


def test_fp16_covers_every_convolution_and_spares_the_head(starter):
    model = onnx.load_from_string(engine_graph(starter, "fp16", with_plugin=False))
    body = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph
    types = {tensor.name: tensor.type.tensor_type.elem_type for tensor in body.value_info}

    def types_of(operation):
        return {types[node.output[0]] for node in body.node if node.op_type == operation}

    assert types_of("Conv") == types_of("Relu") == {TensorProto.FLOAT16}
    assert types_of("ReduceMax") == types_of("Sqrt") == {TensorProto.FLOAT}
    assert sum(node.op_type == "Cast" for node in body.node) == 4


def test_bytes_are_cast_before_all_else(starter, reference):
    model = onnx.load_from_string(starter.members[LIVENESS_FP32])
    model.graph.node[0].input[0] = "moved"
    model.graph.node.insert(0, helper.make_node("Identity", ["bgrx"], ["moved"]))
    bundle = with_fp32_graph(starter, model.SerializeToString())

    graph = engine_graph(bundle, "fp32", with_plugin=False)

    nodes, probes = onnx.load_from_string(graph).graph.node, reference.probes[:2]
    assert [node.op_type for node in nodes if "bgrx" in node.input] == ["Cast"]
    assert list(logits_of(graph, probes)) == list(logits_of(starter.members[LIVENESS_FP32], probes))


def test_impossible_builds_say_why(starter):
    model = onnx.load_from_string(starter.members[LIVENESS_FP32])
    del model.metadata_props[:]
    plain = with_fp32_graph(starter, model.SerializeToString())

    assert fbc_modes(plain, "tensorrt", "auto") == ["native"]
    with pytest.raises(InputError, match="no FBC layer"):
        fbc_modes(plain, "tensorrt", "plugin")
    with pytest.raises(BundleError, match="fas-edge quantize"):
        engine_graph(plain, "int8", with_plugin=False)
