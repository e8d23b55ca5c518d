"""What a recipe's model costs, counted with no weights and no download."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from sdk.errors import InputError
from sdk.preprocess import finder_size
from train.models.factory import build_model
from train.recipes import FinderRecipe, LivenessRecipe, Recipe


def describe_recipe(recipe: Recipe) -> dict[str, Any]:
    """Multiply-accumulates are those of convolutions and matrix products, for one picture."""
    if isinstance(recipe, FinderRecipe):
        width, height = finder_size(4, 3, recipe.area_px)
    else:
        assert isinstance(recipe, LivenessRecipe)
        width = height = recipe.size_px
    try:
        # Tensors on this device have shapes but no values, so even VGG-16 costs nothing to run.
        counts = _counts(recipe, width, height, device="meta")
    except InputError:
        # A few trunks, such as RegNets, work out their widths in tensors.
        counts = _counts(recipe, width, height, device="cpu")
    return {**counts, "input_px": [width, height], "recipe": recipe.model_dump()}


def _counts(recipe: Recipe, width: int, height: int, *, device: str) -> dict[str, int]:
    with torch.device(device), torch.no_grad():
        model = build_model(recipe, pretrained=False).eval()
        with FlopCounterMode(display=False) as counter:
            model(torch.zeros(1, height, width, 4, dtype=torch.uint8))
    return {
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "multiply_accumulates": counter.get_total_flops() // 2,
    }
