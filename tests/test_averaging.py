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


def test_runs_that_continue_one_run_may_differ_in_seed_unless_they_prune_it(runs, monkeypatch):
    folder, data = runs
    monkeypatch.setattr("train.first_weights._PRUNING_PICTURES", 16)

    def continued(name, **changes):
        settings = {**TINY, "steps": 1, "start_from": str(folder / "slow"), **changes}
        for seed in (0, 1):
            train(
                load_recipe("student", {**settings, "seed": seed}), data, folder / f"{name}{seed}"
            )
        return [folder / f"{name}{seed}" for seed in (0, 1)]

    mean = average_runs(continued("whole"), data, folder / "fine", start_share=0.5)

    parts = [Checkpoint.load(folder / name) for name in ("slow", "slow", "whole0", "whole1")]
    expected = torch.stack([run.weights["classifier.weight"] for run in parts]).mean(0)
    assert torch.allclose(mean.weights["classifier.weight"], expected, atol=1e-7)
    with pytest.raises(InputError, match="differs in seed"):
        average_runs(continued("narrow", trunk_widths=[8] * 4), data, folder / "refused")
    with pytest.raises(InputError, match="differs in start_from"):
        average_runs([folder / "whole0", folder / "slow"], data, folder / "refused")


def test_runs_from_different_starts_are_refused(runs):
    folder, data = runs
    with pytest.raises(InputError, match="differs in seed"):
        average_runs([folder / "slow", folder / "other"], data, folder / "refused")
