import re
from pathlib import Path

import pytest
from onnxruntime.tools.mobile_helpers.usability_checker import analyze_model

from sdk.bundle import FINDER, LIVENESS_FP32, LIVENESS_INT8, Bundle

PAGE = Path(__file__).parent.parent / "docs/mobile.md"


def passes_mobile_check(graph, folder):
    (folder / "graph.onnx").write_bytes(graph)
    return analyze_model(folder / "graph.onnx")


@pytest.mark.parametrize("member", [FINDER, LIVENESS_INT8, LIVENESS_FP32])
def test_the_page_tells_which_graphs_pass_the_mobile_check(member, tmp_path):
    page = PAGE.read_text(encoding="utf-8")
    [stated] = re.findall(rf"^\| `{member}` .*\| (yes|no) \|$", page, re.MULTILINE)

    assert passes_mobile_check(Bundle.load().members[member], tmp_path) == (stated == "yes")
