"""A grid file: the recipes to compare, their seeds, and the protocol."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from sdk.errors import InputError
from train.recipes import (
    LivenessRecipe,
    Settings,
    faults_of,
    layered_recipe,
    read_toml,
    with_files_from,
)
from train.study.protocols import Protocol


class _GridFile(Settings):
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field([0, 1, 2], min_length=1)
    protocol: Protocol = Protocol()
    base: dict[str, Any] = Field(default={})
    recipes: dict[str, dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class Plan:
    recipes: dict[str, LivenessRecipe]
    seeds: list[int]
    protocol: Protocol


def load_plan(path: Path, overrides: Mapping[str, Any] | None = None) -> Plan:
    """Each recipe is its preset, adjusted by `base`, by its own table, and by the overrides."""
    try:
        grid = _GridFile.model_validate(read_toml(path, kind="grid"))
    except ValidationError as error:
        raise InputError(
            f"Grid {path}: {faults_of(error)}. docs/protocols.md has an example."
        ) from error
    recipes: dict[str, LivenessRecipe] = {}
    names: dict[str, str] = {}
    for name, settings in grid.recipes.items():
        layers = [with_files_from(path.parent, layer) for layer in (grid.base, settings)]
        layers.append(dict(overrides or {}))
        if any("seed" in layer for layer in layers):
            raise InputError(f"Grid {path}: {name!r} is given a seed; list them under seeds.")
        recipe = layered_recipe(layers, origin=f"{name!r} of {path}")
        if not isinstance(recipe, LivenessRecipe):
            raise InputError(f"Grid {path}: {name!r} is no liveness model; choose another preset.")
        if (twin := names.setdefault(folder_name(name), name)) != name:
            raise InputError(f"Grid {path}: {twin!r} and {name!r} are too alike; rename one.")
        recipes[name] = recipe
    return Plan(recipes, list(dict.fromkeys(grid.seeds)), grid.protocol)


def folder_name(recipe_name: str) -> str:
    return re.sub(r"\W+", "-", recipe_name.casefold()).strip("-")[:80] or "recipe"
