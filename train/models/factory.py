"""From a recipe to its network."""

from __future__ import annotations

from torch import nn

from train.models.finder import FinderNetwork
from train.models.student import Student
from train.recipes import FinderRecipe, Recipe


def build_model(recipe: Recipe, *, pretrained: bool) -> nn.Module:
    if isinstance(recipe, FinderRecipe):
        return FinderNetwork(recipe, pretrained=pretrained)
    return Student(recipe, pretrained=pretrained)
