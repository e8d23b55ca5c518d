import shutil

import numpy as np
import pytest
import torch

from sdk import InputError, LivenessError
from sdk.faces import TURN_GAIN, decode_faces
from tests.scenes import REPLAY, filmed, person, write_video
from train import run
from train.checkpoint import Checkpoint
from train.collage import PastedFace
from train.finder_task import encode_faces
from train.liveness_task import LivenessTask
from train.recipes import load_recipe

SHORT = {"pretrained": False, "trunk_stages": 1, "size_px": 32, "atoms": 8, "batch_size": 4}


def short_recipe(**changes):
    return load_recipe("student", {**SHORT, "steps": 6, "checkpoint_every": 2, **changes})


def same_weights(one, other):
    return all(torch.equal(value, other.weights[name]) for name, value in one.weights.items())


def test_an_interrupted_run_resumes_to_the_same_weights(tiny_dataset, tmp_path, monkeypatch):
    whole = run.train(short_recipe(), tiny_dataset, tmp_path / "whole", device="cpu")
    real_batch, calls = LivenessTask.batch, iter(range(99))

    def interrupting_batch(task, rng):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return real_batch(task, rng)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LivenessTask, "batch", interrupting_batch)
        run.train(short_recipe(), tiny_dataset, tmp_path / "cut", device="cpu")
    assert Checkpoint.load(tmp_path / "cut").step == 2

    resumed = run.train(short_recipe(), tiny_dataset, tmp_path / "cut", device="cpu", workers=1)
    reseeded = run.train(short_recipe(seed=1), tiny_dataset, tmp_path / "other", device="cpu")

    assert same_weights(resumed, whole)
    assert not same_weights(reseeded, whole)


def test_another_recipe_does_not_overwrite_a_run(tiny_run, tiny_dataset):
    with pytest.raises(InputError, match=r"differs in .*atoms"):
        run.train(short_recipe(), tiny_dataset, tiny_run)


def test_the_test_split_is_never_read(tiny_dataset, tmp_path):
    data = shutil.copytree(tiny_dataset, tmp_path / "data")
    (data / "test/bona_fide").mkdir(parents=True)
    (data / "test/bona_fide/unreadable.jpg").write_text("reading this would fail")

    done = run.train(short_recipe(), data, tmp_path / "run")

    assert done.data["samples"] == {"bona_fide": 24, "replay": 24}


def test_videos_train_in_bf16(tmp_path):
    for folder, picture in (("live", person()), ("spoof/phone", REPLAY)):
        (tmp_path / "data" / folder).mkdir(parents=True)
        write_video(tmp_path / "data" / folder / "clip.mp4", filmed(picture, 6))

    done = run.train(short_recipe(precision="bf16"), tmp_path / "data", tmp_path / "run")

    assert 0 < done.metrics["loss"] < 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("atom = 3", "atom: no such setting"),
        ("steps = 0", "steps: Input should be greater"),
        ("learning_rate = nan", "learning_rate"),
        ('preset = "giant"', "unknown preset 'giant'"),
        ("steps = ", "Cannot read the recipe"),
    ],
)
def test_a_bad_recipe_names_its_fault(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)

    with pytest.raises(InputError, match=message):
        load_recipe(str(tmp_path / "recipe.toml"))


def test_a_recipe_saved_by_notepad_reads_the_same(tmp_path):
    (tmp_path / "recipe.toml").write_bytes(b'\xef\xbb\xbfpreset = "finder"\r\nsteps = 7\r\n')

    assert load_recipe(str(tmp_path / "recipe.toml")) == load_recipe("finder", {"steps": 7})


@pytest.mark.parametrize(
    ("stored", "message"),
    [({"format_version": 99}, "upgrade"), ([1, 2], "damaged"), ({}, "damaged")],
)
def test_a_strange_checkpoint_is_refused(tmp_path, stored, message):
    torch.save(stored, tmp_path / "checkpoint.pt")

    with pytest.raises(LivenessError, match=message):
        Checkpoint.load(tmp_path)


@pytest.mark.parametrize("seed", range(40))
def test_finder_targets_decode_to_the_faces_they_came_from(seed):
    rng = np.random.default_rng(seed)
    faces = [
        PastedFace(rng.uniform(left, left + 20), rng.uniform(25, 85), w, 1.3 * w, 0.25, True)
        for left, w in zip((20, 100), sorted(rng.uniform(12, 36, 2), reverse=True), strict=True)
    ]
    target = encode_faces(faces, 144, 112)
    logits = np.where(target[0] > 0, 5.0, -9.0)[None, None]

    found = decode_faces(logits, target[None, 2:], (1120, 1440), 0.5)

    assert len(found) == 2
    for face, wanted in zip(found, faces, strict=True):
        assert (*face.box.centre, *face.box[2:]) == pytest.approx(
            10 * np.array(wanted[:4]), abs=1.1
        )
        assert face.turn == pytest.approx(0.25) == target[6].max() / TURN_GAIN
