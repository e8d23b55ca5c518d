"""Teaching a model to tell bona fide faces from attacks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from sdk.preprocess import model_input
from train.examples import Examples
from train.jitter import JitteredExamples
from train.losses import focal_loss
from train.pictures import Picture
from train.recipes import McFbcRecipe, StudentRecipe
from train.scoring import dev_metrics
from train.task import Batch


class LivenessTask:
    def __init__(
        self, recipe: StudentRecipe | McFbcRecipe, train: Sequence[Picture], dev: Sequence[Picture]
    ) -> None:
        self._recipe, self._dev = recipe, dev
        self._examples: Examples | JitteredExamples
        if isinstance(recipe, StudentRecipe):
            self._examples = Examples(recipe, train)
        elif recipe.augmentation == "student":
            view = StudentRecipe(size_px=recipe.size_px, context=recipe.context)
            self._examples = Examples(view, train)
        else:
            self._examples = JitteredExamples(recipe.crop, train)

    def batch(self, rng: Generator) -> Batch:
        is_live = np.arange(self._recipe.batch_size) % 2 == 0
        crops = [model_input(self._examples.draw(rng, live=live)) for live in is_live]
        return np.concatenate(crops), is_live.astype(np.float32)

    def loss(self, outputs: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return focal_loss(outputs, targets[0], gamma=self._recipe.focal_gamma).mean()

    def validate(self, model: nn.Module) -> dict[str, float]:
        return dev_metrics(model, self._recipe, self._dev)
