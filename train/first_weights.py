"""The weights that a run starts from: ImageNet's or an earlier run's, pruned if it is narrower."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from sdk.errors import InputError
from train.checkpoint import Checkpoint
from train.models.factory import build_model, restore_model
from train.pruning import prune
from train.recipes import FinderRecipe, Recipe, StudentRecipe
from train.task import Task

_PRUNING_PICTURES = 768
_SHAPE = ("model", "trunk", "trunk_stages", "atoms", "rank")


def earlier_run(recipe: Recipe) -> Checkpoint | None:
    """The finished run that the recipe starts from, if it names one."""
    if not (isinstance(recipe, StudentRecipe | FinderRecipe) and recipe.start_from):
        return None
    earlier = Checkpoint.load(Path(recipe.start_from))
    if earlier.step < earlier.recipe.steps:
        raise InputError(f"{recipe.start_from} has not finished; resume that run first.")
    before, now = earlier.recipe.model_dump(), recipe.model_dump()
    # A trunk is pruned once, from its full width.
    fixed = (*_SHAPE, "trunk_widths") if before.get("trunk_widths") else _SHAPE
    if differing := [name for name in fixed if before.get(name) != now.get(name)]:
        raise InputError(
            f"{recipe.start_from} differs from this recipe in {', '.join(differing)}; match it, "
            "or leave start_from out."
        )
    return earlier


def with_history(described: dict[str, Any], earlier: Checkpoint | None) -> dict[str, Any]:
    """Calibration must refuse whatever the model has learned from, in any run."""
    if earlier is None:
        return described
    before = earlier.data
    widths = earlier.recipe.model_dump()["trunk_widths"]
    stage = {"step": earlier.step, "metrics": earlier.metrics, "trunk_widths": widths}
    stage |= {name: before[name] for name in ("digest", "teaching") if name in before}
    return described | {
        **{name: sorted({*before[name], *described[name]}) for name in ("sources", "groups")},
        "earlier_stages": [*before.get("earlier_stages", ()), stage],
    }


def first_model(recipe: Recipe, earlier: Checkpoint | None, task: Task) -> nn.Module:
    if not isinstance(recipe, StudentRecipe | FinderRecipe):
        return build_model(recipe, pretrained=recipe.pretrained)
    if earlier is None:
        whole = recipe.model_copy(update={"trunk_widths": []})
        model = build_model(whole, pretrained=recipe.pretrained)
    else:
        whole, model = earlier.recipe, restore_model(earlier)  # type: ignore[assignment]
    if recipe.trunk_widths != whole.trunk_widths:
        rng = np.random.default_rng(recipe.seed)
        starts = range(0, _PRUNING_PICTURES, recipe.batch_size)
        batches = [torch.as_tensor(task.batch(rng)[0]).cpu() for _ in starts]
        prune(model.get_submodule("trunk"), recipe.trunk_widths, batches)
    return model.train()
