"""Adapting the starter to a site. Videos stand in for the camera, and every attack is simulated."""

import re
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from sdk import LivenessError
from sdk.bundle import LIVENESS_FP32, Bundle
from sdk.dataset import read_dataset
from sdk.preprocess import crop_face, model_input
from tests.commands import report, run
from tests.scenes import PORTRAIT, PORTRAIT_FACE, REPLAY, filmed, person, write_video
from train.camera_effects import tone
from train.checkpoint import Checkpoint
from train.models.factory import restore_model
from train.models.student import Student
from train.pictures import Shelf
from train.recipes import load_recipe
from train.tuning import run as tuning
from train.tuning.adaptation import AdaptationTask, freeze_early_layers
from train.tuning.imitation import OriginLogits

GUIDE = (Path(__file__).parent.parent / "docs/adaptation.md").read_text(encoding="utf-8")
STARTER = Bundle.load()


@pytest.fixture(autouse=True)
def quick_and_apart(monkeypatch, tmp_path):
    monkeypatch.setattr(tuning, "_MEASURED_CROPS", 16)
    monkeypatch.setattr("train.tuning.balancing._STEPS", 4)
    monkeypatch.chdir(tmp_path)


def test_the_guide_leads_from_recording_to_verdicts(live_video, replay_video):
    clips = {
        kind: write_video(Path(f"{kind}.avi"), filmed(picture, 12))
        for kind, picture in (("live", person()), ("attack", REPLAY))
    }
    *steps, last = (shlex.split(line) for line in re.findall(r"^fas-edge (.*)", GUIDE, re.M))
    shorter = {"train": ["--steps=4"], "quantize": ["--frames=16"]}
    for words in steps:
        if words[0] == "record":
            camera = clips["live" if "--bona-fide" in words else "attack"]
            run(*words, "--camera", camera, typed="\nq\n")
        else:
            run(*words, *shorter.get(words[0], ()))

    command, _camera, *options = last
    verdicts = [report(command, video, *options)["verdict"] for video in (live_video, replay_video)]
    assert verdicts == ["LIVE", "SPOOF"]
    with pytest.raises(LivenessError, match="was trained on"):
        run("calibrate", "site.fas", "site", "--split=train")
    known, before = (
        set(bundle.provenance["liveness"]["data"]["groups"])
        for bundle in (Bundle.load("site.fas"), STARTER)
    )
    assert known == before | {s.fingerprint() for s in read_dataset("site") if s.split == "train"}


def test_only_recorded_scenes_are_moved_from_their_old_logits(tiny_dataset):
    pictures = Shelf().pictures(read_dataset(tiny_dataset)[::6], frames_per_video=1)

    def targets(old_logit):
        def fake_origin(crops):
            return np.full(len(crops), old_logit)

        recipe = load_recipe("adapt", {"batch_size": 8})
        task = AdaptationTask(recipe, fake_origin, train=pictures, dev=(), outsiders=())
        return sorted(task.batch(np.random.default_rng(0))[1])

    assert targets(1) == [-3, -3, 1, 1, 1, 1, 3, 3]
    assert targets(-5) == [-5, -5, -5, -5, -5, -5, 3, 3]


@pytest.mark.parametrize(("stages", "layers"), [(0, set()), (1, {"2"}), (9, {"1", "2"})])
def test_only_the_head_and_the_last_stages_learn(stages, layers):
    model = Student(load_recipe("student", {"trunk_stages": 2}), pretrained=False)

    freeze_early_layers(model, tuned_stages=stages)

    learning = [name.split(".") for name, p in model.named_parameters() if p.requires_grad]
    assert {name[2] for name in learning if name[0] == "trunk"} == layers
    assert {name[0] for name in learning} >= {"fbc", "classifier"}


def test_a_new_attack_is_learnt_from_unsplit_recordings_and_an_old_one_kept(detector, caplog):
    def tinted(picture):
        return tone(picture, gain=(1.15, 1, 0.8))

    for folder, picture in (("bona_fide/ann", person()), ("attack/tinted/a", tinted(person()))):
        Path("site", folder).mkdir(parents=True)
        cv2.imwrite(f"site/{folder}/0.png", picture)
    crop_bgr = crop_face(PORTRAIT, PORTRAIT_FACE, STARTER.crop)
    replay_bgr = crop_face(REPLAY, detector.find_faces(REPLAY)[0], STARTER.crop)
    crops = np.concatenate([model_input(c) for c in (crop_bgr, tinted(crop_bgr), replay_bgr)])
    brief = ("--steps=120", "--set=batch_size=8", "--set=learning_rate=0.003")

    run("train", "site", "--recipe=adapt", *brief, "-o", "run")

    with torch.no_grad():
        after = restore_model(Checkpoint.load(Path("run")))(torch.from_numpy(crops)).numpy()
    live, attack, old_attack = after - OriginLogits(STARTER.members[LIVENESS_FP32])(crops)
    assert live - attack > 0.5
    assert old_attack < 1 and after[2] < -3
    assert "has no dev split" in caplog.text
