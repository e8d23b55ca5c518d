from dataclasses import replace

import numpy as np
import pytest
import torch

from quantize.cpu_graph import cpu_graph
from quantize.ranges import measure_activations
from sdk import LivenessError
from sdk.backends.onnx import OnnxModel
from sdk.bundle import LIVENESS_FP32, Bundle
from sdk.dataset import read_dataset
from tests.commands import report, run
from train.liveness_task import LivenessTask
from train.pictures import Shelf
from train.recipes import load_recipe
from train.tuning.balancing import balance_channels
from train.tuning.origin import inherited_recipe
from train.tuning.restoring import restore_student
from train.tuning.rounding import RoundingStudent

STARTER = Bundle.load()
RECIPE = inherited_recipe(load_recipe("int8", {"batch_size": 32}), STARTER)


@pytest.fixture(scope="module")
def crops(tiny_dataset):
    pictures = Shelf().pictures(read_dataset(tiny_dataset)[::6], frames_per_video=1)
    return torch.from_numpy(LivenessTask(RECIPE, pictures, ()).batch(np.random.default_rng(0))[0])


def logits_of(graph, crops):
    runtime = OnnxModel(graph)
    return np.concatenate([runtime(crop[None])[0] for crop in crops.numpy()])


def spread(one, other):
    return np.sqrt(np.mean(np.square(np.subtract(one, other))))


def rounded_logits(model, crops):
    with torch.no_grad():
        return RoundingStudent(RECIPE, model, [crops])(crops).numpy()


def test_a_restored_student_scores_as_its_bundle_does_even_in_training(crops):
    model = restore_student(STARTER, RECIPE).train()

    expected = logits_of(STARTER.members[LIVENESS_FP32], crops)

    assert model(crops).detach().numpy() == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("change", [{"trunk_widths": []}, {"atoms": 64}, {"sparsity": 500.0}])
def test_a_graph_that_belies_its_recipe_is_refused(change):
    with pytest.raises(LivenessError, match="not the student that its recipe describes"):
        restore_student(STARTER, RECIPE.model_copy(update=change))


def test_balancing_quiets_a_loud_channel_and_keeps_the_logits(crops):
    model = restore_student(STARTER, RECIPE)
    with torch.no_grad():
        expected, norm = model(crops).numpy(), model.trunk.layers[0]
        loudest = norm.bias.argmax()
        norm.weight[loudest] *= 100
        norm.bias[loudest] *= 100
        model.trunk.layers[1][0].conv.weight[:, loudest] /= 100
    before = spread(rounded_logits(model, crops), expected)

    balance_channels(model, [crops])

    assert model(crops).detach().numpy() == pytest.approx(expected, abs=5e-3)
    assert spread(rounded_logits(model, crops), expected) < before / 3


def test_rehearsed_rounding_errs_as_much_as_onnxruntime_does(crops):
    fp32 = STARTER.members[LIVENESS_FP32]
    int8 = cpu_graph(fp32, measure_activations(fp32, crops.numpy()[:, None]))
    exact, real = logits_of(fp32, crops), logits_of(int8, crops)

    rehearsed = rounded_logits(restore_student(STARTER, RECIPE), crops)

    assert 0.5 < spread(rehearsed, exact) / spread(real, exact) < 2


def test_a_run_is_tuned_for_int8_and_stays_the_same_model(tiny_run, tiny_dataset, tmp_path):
    tuning = ("train", tiny_dataset, "--recipe=int8", "--from", tiny_run, "--steps=10")
    assert report(*tuning, "-o", tmp_path)["steps"] == 10
    run("export", tmp_path)
    before, after = (Bundle.load(folder / "model.fas") for folder in (tiny_run, tmp_path))
    pictures = Shelf().pictures(read_dataset(tiny_dataset)[::6], frames_per_video=1)
    task = LivenessTask(inherited_recipe(load_recipe("int8"), before), pictures, ())
    crops = torch.from_numpy(task.batch(np.random.default_rng(1))[0])

    old, new = (logits_of(bundle.members[LIVENESS_FP32], crops) for bundle in (before, after))

    assert 0 < spread(old, new) < 0.05 * old.std()
    old_data, new_data = (bundle.provenance["liveness"]["data"] for bundle in (before, after))
    assert (new_data["samples"], new_data["groups"]) == (old_data["samples"], old_data["groups"])
    assert new_data["earlier_stages"][0]["recipe"] == before.provenance["liveness"]["recipe"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--recipe=student", "--from=a.fas"), "trains from scratch"),
        (("--recipe=int8", "--from=missing.fas"), "Cannot read the bundle"),
        (("--recipe=int8", "--from=paper.fas"), "Only a student"),
        (("--recipe=int8", "--from=run/model.fas"), "holds the starting model"),
        (("--recipe=int8", "--set=size_px=64"), "fixes size_px"),
    ],
)
def test_a_bad_start_names_its_fault(tiny_dataset, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    recipe = load_recipe("mc-fbc-vgg16").model_dump()
    replace(STARTER, provenance={"liveness": {"recipe": recipe}}).save("paper.fas")

    with pytest.raises(LivenessError, match=message):
        run("train", tiny_dataset, *options, "-o", "run")
