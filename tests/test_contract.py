"""Every model goes from training to a matching score in the SDK."""

import json

import numpy as np
import onnx
import pytest

from quantize.run import quantize
from sdk import LivenessDetector
from sdk.bundle import LIVENESS_FP32
from sdk.dataset import read_dataset, select_split
from tests.tiny import tiny_recipe
from train import run
from train.export import export
from train.models.factory import restore_model
from train.pictures import Shelf
from train.recipes import PRESETS
from train.scoring import sample_scores

# The preset, its changes, whether it is quantised, and whether the plugin may replace its pooling.
MODELS = {
    "student": ("student", {}, True, True),
    "vgg16": (
        "mc-fbc-vgg16",
        {"trunk": "torchvision:vgg16", "rank": 2, "learning_rate": 0.001, "logit_gain": 30},
        True,
        True,
    ),
    "resnet50": ("mc-fbc-resnet50", {"trunk": "resnet50.tv_in1k", "tied": True}, True, True),
    "one space, tied": ("mc-fbc-vgg16", {"colours": ["hsv"], "tied": True}, True, True),
    "mean pooling": ("mc-fbc-vgg16", {"colours": ["yuv", "hsv"], "pooling": "mean"}, True, False),
    "plain": ("mc-fbc-vgg16", {"fusion": "concat", "colours": ["rgb"]}, False, False),
    "concatenation": (
        "mc-fbc-vgg16",
        {"fusion": "concat", "augmentation": "student"},
        False,
        False,
    ),
    "max score": ("mc-fbc-vgg16", {"fusion": "max"}, False, False),
    "mean score": ("mc-fbc-vgg16", {"fusion": "mean"}, False, False),
    "bilinear": ("mc-fbc-vgg16", {"fusion": "bilinear"}, False, False),
    "compact": ("mc-fbc-vgg16", {"fusion": "compact-bilinear", "sketch_size": 64}, False, False),
    "megc": (
        "megc",
        {"trunk": "depthnet", "size_px": 32, "batch_size": 4, "steps": 25},
        True,
        False,
    ),
    "megc, one cue": ("megc", {"cues": ["boundary"]}, True, False),
    "megc-fbc": ("megc-fbc", {"moire_target": "synthetic"}, True, True),
}


def test_every_liveness_preset_is_under_contract():
    assert {preset for preset, *_ in MODELS.values()} == set(PRESETS) - {"finder", "adapt", "int8"}


@pytest.fixture(scope="module")
def dev(tiny_dataset):
    samples = run.wanted_samples(read_dataset(tiny_dataset), PRESETS["student"])
    return Shelf().pictures(select_split(samples, "dev"), frames_per_video=1)


def sdk_scores(bundle, pictures, path):
    bundle.save(path)
    detector = LivenessDetector(path, backend="onnx")
    return np.array([detector.score(picture.frame_bgr(), picture.box) for picture in pictures])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_exports_and_scores_alike(name, tiny_dataset, dev, tmp_path):
    preset, changes, is_quantised, has_fbc = MODELS[name]
    recipe = tiny_recipe(preset, **{"steps": 30, **changes})

    done = run.train(recipe, tiny_dataset, tmp_path, device="cpu")
    bundle = export(tmp_path).bundle

    expected = np.array(list(sample_scores(restore_model(done), recipe, dev).values()))
    assert np.ptp(expected) > 0.02, "scores this flat would match whatever the graph did"
    assert sdk_scores(bundle, dev, tmp_path / "fp32.fas") == pytest.approx(expected, abs=1e-3)
    graph = onnx.load_from_string(bundle.members[LIVENESS_FP32])
    assert [tensor.name for tensor in (*graph.graph.input, *graph.graph.output)] == [
        "bgrx",
        "logit",
    ]
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    assert ("fbc" in metadata) == has_fbc
    if has_fbc:
        made = {tensor for node in graph.graph.node for tensor in node.output}
        assert made.issuperset(json.loads(metadata["fbc"])["tensors"])
    if is_quantised:
        int8 = sdk_scores(quantize(bundle, tiny_dataset).bundle, dev, tmp_path / "int8.fas")
        assert np.abs(int8 - expected).mean() < 0.15 * np.ptp(expected)
