import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sdk import InputError, LivenessError
from sdk.faces import TURN_GAIN, decode_faces
from tests.scenes import REPLAY, filmed, person, write_video
from tests.tiny import TINY_MC_FBC, tiny_recipe
from train import run
from train.checkpoint import Checkpoint
from train.collage import PastedFace
from train.finder_task import encode_faces
from train.liveness_task import LivenessTask
from train.optimisers import build_optimiser, set_rates
from train.recipes import load_recipe, parse_assignments

SHORT = {"pretrained": False, "trunk_stages": 1, "size_px": 32, "atoms": 8, "batch_size": 4}


def short_recipe(**changes):
    return load_recipe("student", {**SHORT, "steps": 6, "checkpoint_every": 2, **changes})


def same_weights(one, other):
    return all(torch.equal(value, other.weights[name]) for name, value in one.weights.items())


@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_an_interrupted_run_resumes_to_the_same_weights(
    optimiser, tiny_dataset, tmp_path, monkeypatch
):
    recipe = short_recipe(optimiser=optimiser)
    whole = run.train(recipe, tiny_dataset, tmp_path / "whole", device="cpu")
    real_batch, calls = LivenessTask.batch, iter(range(99))

    def interrupting_batch(task, rng):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return real_batch(task, rng)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LivenessTask, "batch", interrupting_batch)
        run.train(recipe, tiny_dataset, tmp_path / "cut", device="cpu")
    assert Checkpoint.load(tmp_path / "cut").step == 2

    resumed = run.train(recipe, tiny_dataset, tmp_path / "cut", device="cpu", workers=1)
    other = short_recipe(optimiser=optimiser, seed=1)
    reseeded = run.train(other, tiny_dataset, tmp_path / "other", device="cpu")

    assert same_weights(resumed, whole)
    assert not same_weights(reseeded, whole)


def curve(folder, name):
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    return {event.step: event.value for event in events.Scalars(name)}


@pytest.mark.skipif(sys.platform != "linux", reason="finds torchrun's workers through /proc")
def test_two_processes_train_together_and_resume_when_killed(tiny_dataset, tmp_path):
    settings = {**TINY_MC_FBC, "preset": "mc-fbc-vgg16", "steps": 60, "checkpoint_every": 5}
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += ["-m", "deploy", "train", tiny_dataset, "-o", tmp_path, "--device=cpu", "--json"]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    options = {"env": {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, "text": True}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as launcher:
        while not (tmp_path / "checkpoint.pt").exists():
            assert launcher.poll() is None
            time.sleep(0.005)
        workers = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        for process in (*map(int, workers), launcher.pid):
            os.kill(process, signal.SIGKILL)
    stopped_at = Checkpoint.load(tmp_path).step
    assert len(workers) == 2 and stopped_at < 60

    resumed = subprocess.run(command, capture_output=True, timeout=600, **options)

    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stderr.count(f"from step {stopped_at}.") == 1
    assert json.loads(resumed.stdout)["steps"] == 60
    losses = curve(tmp_path, "step/loss")
    assert list(losses) == list(range(1, 61))
    assert np.mean([losses[step] for step in range(51, 61)]) < 0.5 * losses[1]
    # A first process that heard nothing from the second would end where this one does.
    half = tiny_recipe("mc-fbc-vgg16", steps=60, batch_size=4)
    alone = run.train(half, tiny_dataset, tmp_path / "alone", device="cpu").weights
    together = Checkpoint.load(tmp_path).weights
    assert (alone["head.pool.u.weight"] - together["head.pool.u.weight"]).abs().max() > 0.01


def test_epochs_become_steps_and_the_best_on_dev_is_kept(tiny_dataset, tmp_path, monkeypatch):
    errors, seen = iter([0.3, 0.1, 0.2]), []

    def scripted_validation(task, model):
        seen.append({name: value.clone() for name, value in model.state_dict().items()})
        return {"dev_eer": next(errors)}

    monkeypatch.setattr(LivenessTask, "validate", scripted_validation)
    recipe = tiny_recipe("mc-fbc-vgg16", epochs=3, keep="best", optimiser="sgd")

    done = run.train(recipe, tiny_dataset, tmp_path, device="cpu")

    assert (done.step, done.metrics["best_step"], done.metrics["dev_eer"]) == (18, 12, 0.1)
    assert all(torch.equal(value, done.weights[name]) for name, value in seen[1].items())
    assert curve(tmp_path, "checkpoint/dev_eer") == pytest.approx({6: 0.3, 12: 0.1, 18: 0.2})


@pytest.mark.parametrize(
    ("changes", "step", "trunk_rate", "head_rate"),
    [
        ({}, 39, 1e-2, 1e-2),
        ({}, 40, 1e-3, 1e-3),
        ({}, 119, 1e-4, 1e-4),
        ({"head_only_share": 0.1, "trunk_rate_factor": 0.1}, 11, 0, 1),
        ({"head_only_share": 0.1, "trunk_rate_factor": 0.1}, 12, 1e-3, 1e-2),
    ],
)
def test_mc_fbc_follows_the_papers_schedule(changes, step, trunk_rate, head_rate):
    recipe = load_recipe("mc-fbc-vgg16", {"steps": 120, **changes})
    model = torch.nn.ModuleDict({name: torch.nn.Linear(1, 1, False) for name in ("trunk", "head")})
    optimiser = build_optimiser(model, recipe)

    set_rates(optimiser, recipe, step)

    trunk, head = optimiser.param_groups
    assert (trunk["lr"], head["lr"]) == pytest.approx((trunk_rate, head_rate))
    assert (head["momentum"], head["weight_decay"]) == (0.9, 5e-4)


def test_muon_evens_out_a_filters_step_and_leaves_the_rest_to_adamw():
    torch.manual_seed(0)
    recipe = load_recipe(
        "student", {"optimiser": "muon", "schedule": "constant", "weight_decay": 0}
    )
    model = torch.nn.ModuleDict({"trunk": torch.nn.Conv2d(8, 4, 3)})
    layer = model.to(memory_format=torch.channels_last).trunk
    optimiser, rate = build_optimiser(model, recipe), 0.0005
    weight, bias = layer.weight.detach().clone(), layer.bias.detach().clone()
    gradient = torch.randn_like(weight) * torch.tensor([1, 2, 5, 20]).view(4, 1, 1, 1)
    layer.weight.grad, layer.bias.grad = gradient.clone(), torch.ones(4)

    set_rates(optimiser, recipe, 0)
    optimiser.step()

    left, _, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
    # Five Newton-Schulz rounds bring the singular values only near to 1.
    moved = left.T @ (weight - layer.weight).flatten(1) @ right.T / (0.2 * 72**0.5 * rate)
    torch.testing.assert_close(moved, torch.eye(4), atol=0.35, rtol=0)
    torch.testing.assert_close(bias - layer.bias, torch.full((4,), rate))


def test_settings_are_read_from_the_command_line():
    given = parse_assignments(['colours=["hsv"]', "tied = true", "rank=2", "data_terms=2024"])

    recipe = load_recipe("mc-fbc-vgg16", given)

    assert (recipe.colours, recipe.tied, recipe.rank, recipe.data_terms) == (
        ["hsv"],
        True,
        2,
        "2024",
    )
    for slip in ("tied", "colours=[hsv]"):
        with pytest.raises(InputError, match="--set"):
            parse_assignments([slip])


def test_another_recipe_does_not_overwrite_a_run(tiny_run, tiny_dataset):
    with pytest.raises(InputError, match=r"differs in .*atoms"):
        run.train(short_recipe(), tiny_dataset, tiny_run)


def test_the_test_split_is_never_read(tiny_dataset, tmp_path):
    data = shutil.copytree(tiny_dataset, tmp_path / "data")
    (data / "test/bona_fide").mkdir(parents=True)
    (data / "test/bona_fide/unreadable.jpg").write_text("reading this would fail")

    done = run.train(short_recipe(), data, tmp_path / "run")

    assert done.data["samples"] == {"bona_fide": 24, "replay": 24, "no_face": 24}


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
        ('preset = "megc"\ncues = ["smell"]', "cues.0: Input should be 'depth'"),
        ('preset = "mc-fbc-vgg16"\nfusion = "max"\ncolours = ["rgb"]', "needs two colours"),
        ('model = "megc"', "choose the model with preset"),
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
