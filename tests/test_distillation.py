"""Distillation from a real DINOv2, tiny and untrained so that nothing is downloaded."""

import numpy as np
import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

from sdk import Box, InputError, LivenessDetector
from tests.scenes import PORTRAIT, live_and_replayed
from train.distillation import run
from train.distillation.lessons import Lessons
from train.distillation.task import DistillationTask
from train.distillation.teacher import GRID, Teacher
from train.distillation.teaching import Teaching
from train.export import export

TINY = {
    **{"pretrained": False, "trunk_stages": 2, "size_px": 48, "atoms": 32, "batch_size": 16},
    **{"learning_rate": 0.005, "trunk_rate_factor": 1, "teacher_px": 56},
    **{"simulated_share": 0, "furnished_share": 0},
}


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=48, num_hidden_layers=1, num_attention_heads=2, image_size=56)
    Dinov2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("tiny-dino"))
    return str(folder)


def settings(teacher, **changes):
    return run.load_settings("student", {**TINY, "teacher": teacher, **changes})


def test_a_distilled_student_exports_and_tells_the_classes_apart(teacher, tiny_dataset, tmp_path):
    run.distill(*settings(teacher, steps=400, views=1100), tiny_dataset, tmp_path)

    bundle = export(tmp_path).bundle
    detector = LivenessDetector(bundle)
    rng, box = np.random.default_rng(1), Box.around(320, 185, 126, 157)
    scores = [[detector.score(frame, box) for frame in live_and_replayed(rng)] for _ in range(20)]
    live, spoof = np.mean(scores, axis=0)

    assert live > spoof + 0.1
    assert bundle.provenance["liveness"]["data"]["teaching"]["teacher"].startswith("tiny-dino")


def test_a_stopped_run_does_not_ask_the_teacher_again(teacher, tiny_dataset, tmp_path, monkeypatch):
    short = settings(teacher, steps=4, views=32)
    whole = run.distill(*short, tiny_dataset, tmp_path)
    (tmp_path / "checkpoint.pt").unlink()
    monkeypatch.setattr(Teacher, "__call__", lambda *_: pytest.fail("the teacher was asked again"))

    again = run.distill(*short, tiny_dataset, tmp_path)

    assert all(torch.equal(value, whole.weights[name]) for name, value in again.weights.items())
    with pytest.raises(InputError, match="differs in data"):
        run.distill(*settings(teacher, steps=4, views=48), tiny_dataset, tmp_path)


def test_a_mirrored_view_gets_mirrored_features():
    class FakeViews:
        def for_student(self, _index):
            view = np.zeros((48, 48, 3), np.uint8)
            view[:, :24] = PORTRAIT.max()
            return view

    features = torch.zeros(1, 2 + GRID * GRID, 1)
    features[0, 2::GRID] = 1
    lessons = Lessons(features, torch.zeros(1))
    task = DistillationTask(None, FakeViews(), lessons, Teaching(), batch_size=16)

    crops, _, _, taught = task.batch(np.random.default_rng(0))

    bright_on_left = crops[:, 24, 4, 0] > 100
    assert 0 < bright_on_left.sum() < 16
    assert taught[:, 2, 0].tolist() == bright_on_left.tolist()


@pytest.mark.parametrize(
    ("recipe", "changes", "message"),
    [("finder", {}, "student recipe"), ("student", {"views": 1}, "views: Input should be")],
)
def test_bad_settings_name_their_fault(recipe, changes, message):
    with pytest.raises(InputError, match=message):
        run.load_settings(recipe, changes)


def test_a_folder_without_a_teacher_is_one_clear_line(cli, tiny_dataset, tmp_path):
    done = cli("distill", tiny_dataset, "--teacher", tmp_path, "-o", tmp_path / "run", expect=1)

    assert "Cannot load the teacher" in done.stderr.splitlines()[-1]
