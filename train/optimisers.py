"""The optimiser that a recipe names, and its rate at each step."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import nn

from train.muon import MuonWithAdamW
from train.recipes import Recipe

_WARM_UP_SHARE = 0.04
_MOMENTUM = 0.9


def build_optimiser(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[bool, bool], dict[str, Any]] = {}
    for name, parameter in model.named_parameters():
        in_trunk, decays = name.startswith("trunk."), parameter.ndim > 1
        settings = {
            "params": [],
            "peak_rate": recipe.learning_rate * (recipe.trunk_rate_factor if in_trunk else 1.0),
            "head_only_rate": 0.0 if in_trunk else recipe.head_only_rate,
            "weight_decay": recipe.weight_decay if decays else 0.0,
        }
        groups.setdefault((in_trunk, decays), settings)["params"].append(parameter)
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(list(groups.values()), momentum=_MOMENTUM)
    if recipe.optimiser == "muon":
        return MuonWithAdamW(list(groups.values()))
    kind = torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam
    return kind(list(groups.values()), fused=True)


def set_rates(optimiser: torch.optim.Optimizer, recipe: Recipe, step: int) -> None:
    # Training the head alone first follows the original FBC work, not the paper.
    head_only = round(recipe.head_only_share * recipe.steps)
    for group in optimiser.param_groups:
        if step < head_only:
            group["lr"] = group["head_only_rate"]
        else:
            share = _schedule(recipe.schedule, step - head_only, recipe.steps - head_only)
            group["lr"] = group["peak_rate"] * share


def _schedule(name: str, step: int, steps: int) -> float:
    if name == "constant":
        return 1.0
    if name == "thirds":
        # Over 120 epochs, this is MC_FBC's tenth every 40.
        return 0.1 ** (3 * step // steps)
    warm_up = min(1.0, (step + 1) / (_WARM_UP_SHARE * steps))
    return warm_up * (1 + math.cos(math.pi * step / steps)) / 2
