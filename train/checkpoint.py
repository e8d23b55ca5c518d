"""Checkpoints: plain tensors and values, so that loading one runs no code."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from sdk.atomic import replacing
from sdk.errors import InputError
from train.recipes import Recipe, parse_recipe

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.pt"
# Beside a fine-tuned checkpoint: the bundle that it started from.
ORIGIN_NAME = "origin.fas"


@dataclass(frozen=True)
class Checkpoint:
    """`weights` are those that the recipe keeps for export; `progress` lets training resume."""

    recipe: Recipe
    step: int
    weights: dict[str, Any]
    progress: dict[str, Any]
    data: dict[str, Any]
    metrics: dict[str, float]

    def save(self, path: Path) -> None:
        stored = {
            **vars(self),
            "recipe": self.recipe.model_dump(),
            "format_version": FORMAT_VERSION,
        }
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save(stored, file)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        """Read a checkpoint file, or the one in a run's folder."""
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise InputError(f"There is no checkpoint at {path}; `fas-edge train` writes one.")
        try:
            stored = dict(torch.load(path, map_location="cpu", weights_only=True))
            version = stored.pop("format_version")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has checkpoint format {version}, newer than this release reads "
                    f"({FORMAT_VERSION}); upgrade fas-edge."
                )
            return cls(**{**stored, "recipe": parse_recipe(stored["recipe"], origin=str(path))})
        except InputError:
            raise
        # Unpickling a stray file can raise nearly anything.
        except Exception as error:
            raise InputError(
                f"{path} is damaged or not a fas-edge checkpoint; give the folder that "
                "`fas-edge train` wrote."
            ) from error
