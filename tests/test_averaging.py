import pytest
import torch

from sdk import InputError
from tests.test_distillation import TINY
from train.averaging import average_runs
from train.checkpoint import Checkpoint
from train.recipes import load_recipe
from train.run import train


@pytest.fixture(scope="module")
def runs(tiny_dataset, tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("averaging"), tiny_dataset
    changes = {"slow": {}, "fast": {"learning_rate": 0.02}, "other": {"seed": 1}}
    for name, change in changes.items():
        train(load_recipe("student", {**TINY, "steps": 3, **change}), data, folder / name)
    return folder, data


def test_weights_are_averaged_and_norms_measured_again(runs):
    folder, data = runs
    average_runs([folder / "slow", folder / "fast"], data, folder / "mean")

    slow, fast, mean = (Checkpoint.load(folder / n).weights for n in ("slow", "fast", "mean"))
    for name in mean:
        is_mean = torch.allclose(mean[name].double(), (slow[name] + fast[name]).double() / 2)
        assert is_mean != ("running_" in name or "num_batches" in name), name


def test_runs_from_different_starts_are_refused(runs):
    folder, data = runs
    with pytest.raises(InputError, match="differs in seed"):
        average_runs([folder / "slow", folder / "other"], data, folder / "refused")
