"""Real engines, from the real TensorRT-RTX. With no GPU, none of them is run."""

import importlib.util
import json
import re

import pytest

from quantize.graph import Graph
from sdk.backends.engine_cache import Engine
from sdk.bundle import LIVENESS_FP32, Bundle

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("tensorrt_rtx"), reason="needs TensorRT-RTX"
)


@pytest.mark.parametrize(
    ("options", "datatype"),
    [([], "Int8"), (["--precision", "fp16"], "Half"), (["--precision", "FP32"], "Float")],
)
def test_every_convolution_of_the_starter_takes(cli, tmp_path, options, datatype):
    path, log = tmp_path / "kiosk.engine", tmp_path / "build.log"

    done = cli("build-engine", "--for", "sm86", "-o", path, "--log", log, "--json", *options)

    starter, engine = Bundle.load(), Engine.load(path)
    convolutions = sum(n.op_type == "Conv" for n in Graph(starter.members[LIVENESS_FP32]).source)
    inputs = re.findall(r"LayerType: correlation, Inputs: .*?Datatype: (\w+)", log.read_text())
    assert inputs == [datatype] * convolutions
    assert len(engine.plan) > 1e6 and engine.model_id == starter.model_id
    assert not engine.checked and json.loads(done.stdout)["checked"] is False


def test_its_parser_finds_the_plugin_and_hands_over_its_fields(run_with):
    recipe = Bundle.load().provenance["liveness"]["recipe"]

    printed = run_with({}, "rtx_parser_finds_the_plugin")

    assert f"Created at rank {recipe['rank']}, sparsity {recipe['sparsity']:.4g}" in printed


def test_our_names_exist_in_it(run_with):
    run_with({}, "rtx_names_exist")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--for sm87 -o a.engine", "A Jetson builds its own"),
        ("--for current -o a.engine", "name one of sm75"),
        ("--for sm86 -o a.engine --fbc plugin", "TensorRT-RTX takes none"),
        ("--for sm86 -o model.fas", "end its name in .engine"),
        ("--for sm86 -o a.engine --log model.fas", "end its name in .log"),
        ("--for sm86", "go together"),
        ("--from a.engine --precision fp16", "as it is"),
    ],
)
def test_a_wrong_option_is_explained(cli, tmp_path, options, message):
    words = [tmp_path / word if "." in word else word for word in options.split()]

    done = cli("build-engine", *words, expect=1)

    assert message in done.stderr and not list(tmp_path.iterdir())
