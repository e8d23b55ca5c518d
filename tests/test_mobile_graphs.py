import re
from pathlib import Path

import pytest
from onnxruntime.tools.mobile_helpers.usability_checker import analyze_model

from quantize.mobile_graph import with_mobile_operators
from quantize.run import quantize
from sdk.backends.onnx import OnnxModel
from sdk.bundle import FINDER, LIVENESS_FP32, LIVENESS_INT8, Bundle
from sdk.preprocess import crop_face, model_input
from tests.scenes import PORTRAIT, PORTRAIT_FACE

PAGE = Path(__file__).parent.parent / "docs/mobile.md"


def passes_mobile_check(graph, folder):
    (folder / "graph.onnx").write_bytes(graph)
    return analyze_model(folder / "graph.onnx")


@pytest.mark.parametrize("member", [FINDER, LIVENESS_INT8, LIVENESS_FP32])
def test_the_page_tells_which_graphs_pass_the_mobile_check(member, tmp_path):
    page = PAGE.read_text(encoding="utf-8")
    [stated] = re.findall(rf"^\| `{member}` .*\| (yes|no) \|$", page, re.MULTILINE)

    assert passes_mobile_check(Bundle.load().members[member], tmp_path) == (stated == "yes")


def test_a_quantised_student_passes_the_mobile_check(tiny_dataset, tmp_path):
    quantised = quantize(Bundle.load(), tiny_dataset, frames=8).bundle

    assert passes_mobile_check(quantised.members[LIVENESS_INT8], tmp_path)


def test_mobile_operators_compute_the_same_logit():
    starter = Bundle.load()
    graph = starter.members[LIVENESS_FP32]
    crop = model_input(crop_face(PORTRAIT, PORTRAIT_FACE, starter.crop))

    respelt = with_mobile_operators(graph)

    assert b"ReduceMax" in graph and b"GlobalMaxPool" in respelt and b"MatMul" in respelt
    assert OnnxModel(respelt)(crop)[0] == pytest.approx(OnnxModel(graph)(crop)[0], abs=1e-4)
