"""Train, export, quantise, calibrate and judge, through the command line."""

import json
import zipfile

import numpy as np
import pytest
import torch

from quantize.cpu_graph import require_integer_kernels, runtime_kernels
from quantize.graph import Graph
from sdk import BackendError, BundleError, LivenessDetector, Verdict
from sdk.bundle import FINDER, LIVENESS_FP32, LIVENESS_INT8, Bundle
from sdk.preprocess import crop_face, model_input
from tests.scenes import REPLAY, live_and_replayed, person
from train.checkpoint import Checkpoint
from train.models.factory import build_model


def test_a_trained_model_gives_verdicts(cli, tiny_run, tiny_dataset, tmp_path):
    ready = tmp_path / "ready.fas"
    cli("calibrate", tiny_run / "model.int8.fas", tiny_dataset, "--output", ready)

    detector = LivenessDetector(ready)

    rng = np.random.default_rng(1)
    unseen = [
        [detector.check(frame).verdict for frame in live_and_replayed(rng)] for _ in range(20)
    ]

    assert sum(live is Verdict.LIVE for live, _ in unseen) >= 13
    assert sum(replay is Verdict.SPOOF for _, replay in unseen) >= 13


def test_the_runtime_scores_as_pytorch_does(tiny_run):
    checkpoint = Checkpoint.load(tiny_run)
    model = build_model(checkpoint.recipe, pretrained=False).eval()
    model.load_state_dict(checkpoint.weights)
    fp32, int8 = (LivenessDetector(tiny_run / name) for name in ("model.fas", "model.int8.fas"))

    for frame in (person(), REPLAY):
        [box] = fp32.find_faces(frame)
        crop = torch.from_numpy(model_input(crop_face(frame, box, checkpoint.recipe.crop)))
        expected = model(crop).sigmoid().item()
        assert fp32.score(frame, box) == pytest.approx(expected, abs=1e-4)
        assert int8.score(frame, box) == pytest.approx(expected, abs=0.06)


def test_an_uncalibrated_bundle_gives_no_verdict(tiny_run):
    detector = LivenessDetector(tiny_run / "model.int8.fas")

    assert detector.threshold is None
    for judge in (lambda: detector.check(person()), detector.attempt):
        with pytest.raises(BundleError, match="fas-edge calibrate"):
            judge()


def test_training_data_cannot_set_the_threshold(cli, tiny_run, tiny_dataset):
    done = cli("calibrate", tiny_run / "model.fas", tiny_dataset / "train", expect=1)

    assert "trained on" in done.stderr


@pytest.mark.parametrize("member", [LIVENESS_INT8, FINDER])
def test_every_convolution_runs_in_integers(tiny_run, member):
    for bundle in (Bundle.load(), Bundle.load(tiny_run / "model.int8.fas")):
        graph = bundle.members[member]
        kernels = runtime_kernels(graph)

        assert kernels["QLinearConv"] == sum(n.op_type == "Conv" for n in Graph(graph).source) > 0
        assert not {"Conv", "FusedConv", "QuantizeLinear"} & set(kernels)


def test_a_float_convolution_is_refused():
    with pytest.raises(BackendError, match="only 0 of"):
        require_integer_kernels(Bundle.load().members[LIVENESS_FP32])


def test_quantising_reports_drift_and_voids_the_threshold(cli, live_video, tmp_path):
    Bundle.load().save(tmp_path / "starter.fas")

    report = json.loads(cli("quantize", tmp_path / "starter.fas", live_video, "--json").stdout)

    assert report["faces"] == 15
    assert 0 < report["mean_drift"] <= report["max_drift"] < 0.3
    assert report["threshold"] == Bundle.load().calibration_for(1).threshold
    assert Bundle.load(report["bundle"]).calibration_for(1) is None


def test_a_finder_trains_exports_and_quantises(cli, tiny_run, tiny_dataset, tmp_path):
    recipe = tmp_path / "finder.toml"
    recipe.write_text(
        'preset = "finder"\npretrained = false\narea_px = 4096\nbatch_size = 16\nsteps = 300\n'
        "learning_rate = 0.004\nmin_confidence = 0.4"
    )
    cli("train", tiny_dataset, "--recipe", recipe, "--output", tmp_path)
    cli("export", tiny_run, "--finder", tmp_path, "--output", tmp_path / "own.fas")
    cli("quantize", tmp_path / "own.fas", tiny_dataset)

    [expected] = LivenessDetector().find_faces(person())
    found = LivenessDetector(tmp_path / "own.int8.fas").find_faces(person())

    assert found[0].iou(expected) > 0.5
    assert Graph(Bundle.load(tmp_path / "own.int8.fas").members[FINDER]).is_quantised


def test_a_bundle_tells_nothing_of_the_machine_that_made_it(tiny_run):
    with zipfile.ZipFile(tiny_run / "model.int8.fas") as archive:
        contents = b"".join(archive.read(name) for name in archive.namelist())

    for path in (tiny_run.parent, np.__path__[0].removesuffix("/numpy")):
        assert str(path).encode() not in contents
