"""From a recipe to its network."""

from __future__ import annotations

from torch import nn

from sdk.errors import InputError
from train.checkpoint import Checkpoint
from train.models.finder import FinderNetwork
from train.models.mc_fbc import McFbc
from train.models.megc import Megc
from train.models.student import Student
from train.recipes import FinderRecipe, McFbcRecipe, MegcRecipe, Recipe, StudentRecipe


def build_model(recipe: Recipe, *, pretrained: bool) -> nn.Module:
    """In eval mode, every liveness model maps BGRX crops of `recipe.crop` to (N,) logits."""
    match recipe:
        case StudentRecipe():
            return Student(recipe, pretrained=pretrained)
        case McFbcRecipe():
            return McFbc(recipe, pretrained=pretrained)
        case MegcRecipe():
            return Megc(recipe, pretrained=pretrained)
        case FinderRecipe():
            return FinderNetwork(recipe, pretrained=pretrained)
    raise InputError("That run only labels a cue for MEGC; give the MEGC run's own folder.")


def restore_model(checkpoint: Checkpoint) -> nn.Module:
    model = build_model(checkpoint.recipe, pretrained=False)
    model.load_state_dict(checkpoint.weights)
    return model.eval()
