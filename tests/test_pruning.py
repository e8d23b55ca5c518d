import copy
import shutil

import numpy as np
import pytest
import torch

from sdk import InputError
from sdk.dataset import read_dataset
from tests.test_distillation import TINY
from train.checkpoint import Checkpoint
from train.models.factory import restore_model
from train.models.trunks import MobileTrunk
from train.models.widths import layers_of, narrow, passages
from train.pruning import prune
from train.recipes import MOBILE_TRUNK, load_recipe
from train.run import train

NARROW = [16, 16, 16, 48, 32, 64, 64, 0, 64, 0, 96]


def pictures(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (24, 8, 8, 4), np.uint8)
    return torch.from_numpy(coarse.repeat(8, 1).repeat(8, 2))


@pytest.fixture
def trunk():
    torch.manual_seed(0)
    trunk = MobileTrunk(MOBILE_TRUNK, stages=3, pretrained=False)
    torch.optim.swa_utils.update_bn([pictures(0)], trunk)
    return trunk.eval()


@torch.no_grad()
def error_of(changed, whole):
    expected = whole(pictures(9))
    return ((changed(pictures(9)) - expected).std() / expected.std()).item()


def test_no_passage_touches_a_residual_stream(trunk):
    widths = [passage.width for passage in passages(trunk)]

    assert widths == [32, 32, 32, 96, 64, 192, 192, 192, 192, 192, 384]


@pytest.mark.parametrize("index", [0, 3, 4, 6, 10])
def test_channels_that_repeat_others_are_pruned_at_little_cost(trunk, index):
    passage = passages(trunk)[index]
    order = torch.from_numpy(np.random.default_rng(index).permutation(passage.width))
    copies, originals = order[:8], order[8:16]
    for layer in passage.writers:
        for value in (v for module in layer for v in module.state_dict().values() if v.ndim):
            value[copies] = value[originals]
    widths = [each.width - 8 * (each.reader is passage.reader) for each in passages(trunk)]
    pruned, cut = copy.deepcopy(trunk), copy.deepcopy(trunk)

    prune(pruned, widths, [pictures(1), pictures(2)])
    narrow(cut, widths)

    assert error_of(pruned, trunk) < error_of(cut, trunk) / 10


def test_a_pruned_trunk_loads_into_one_built_narrow(trunk):
    prune(trunk, NARROW, [pictures(1)])
    built = MobileTrunk(MOBILE_TRUNK, stages=3, pretrained=False, widths=NARROW).eval()

    built.load_state_dict(trunk.state_dict())

    assert error_of(built, trunk) == 0
    assert [passage.width for passage in passages(built)] == list(filter(None, NARROW))


@pytest.mark.parametrize("widths", [[16], [33, *NARROW[1:]], [0, *NARROW[1:]]])
def test_impossible_widths_are_refused_with_the_possible_ones(trunk, widths):
    with pytest.raises(InputError, match=r"needs 11 widths of at most \[32, 32"):
        narrow(trunk, widths)


def test_a_run_starts_from_an_earlier_one_and_remembers_its_data(tiny_run, tiny_dataset, tmp_path):
    fewer = shutil.copytree(tiny_dataset, tmp_path / "fewer")
    for sample in read_dataset(fewer)[::2]:
        sample.path.unlink()
    settings = {**TINY, "rank": 2, "steps": 2, "learning_rate": 1e-6, "start_from": str(tiny_run)}
    earlier = Checkpoint.load(tiny_run)

    recipe = load_recipe("student", {**settings, "trunk_widths": [24, 24, 24, 64]})
    later = train(recipe, fewer, tmp_path / "pruned")

    old, new = (restore_model(run) for run in (earlier, later))
    assert torch.allclose(new.classifier.weight, old.classifier.weight, atol=1e-4)
    assert [conv.out_channels for conv, _ in layers_of(new.trunk)] == [24, 24, 24, 64, 64]
    assert set(later.data["groups"]) >= set(earlier.data["groups"])
    for changes, fault in (
        ({"atoms": 16}, "in atoms"),
        ({"start_from": str(tmp_path / "pruned")}, "in trunk_widths"),
        ({"start_from": str(tmp_path / "missing")}, "no checkpoint"),
    ):
        with pytest.raises(InputError, match=fault):
            train(load_recipe("student", settings | changes), fewer, tmp_path / "refused")
