"""The student's job when it has teachers: match their features and their logit, and the label."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import partial

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from train.distillation.lessons import Lessons
from train.distillation.retouching import Retouching
from train.distillation.styles import mix_styles
from train.distillation.teachers.answers import GRID
from train.distillation.teaching import Teaching
from train.losses import focal_loss
from train.models.student import Student
from train.pictures import Picture
from train.recipes import StudentRecipe
from train.scoring import dev_metrics
from train.task import Batch

_HINT_WIDTH = 384
_RESTYLED_STAGES = slice(1, 3)

Outputs = tuple[Tensor, Tensor, Tensor]


class Pupil(Student):
    """The student, with heads that predict the teachers' features. Only training runs them."""

    def __init__(self, recipe: StudentRecipe, teaching: Teaching, lessons: Lessons) -> None:
        super().__init__(recipe, pretrained=False)
        if teaching.style_mixing:
            for stage in list(self.trunk.layers)[_RESTYLED_STAGES]:
                stage.register_forward_hook(partial(mix_styles, most=teaching.style_mixing))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Initializing zero-element tensors")
            self.hints = nn.ModuleDict(
                {
                    "hidden": nn.Sequential(nn.Linear(self.trunk.channels, _HINT_WIDTH), nn.ReLU()),
                    "whole": nn.Linear(_HINT_WIDTH, lessons.features.shape[-1]),
                    "cells": nn.Linear(_HINT_WIDTH, lessons.cells.shape[-1]),
                }
            )

    def forward(self, crops_bgrx: Tensor) -> Tensor | Outputs:  # type: ignore[override]
        if not self.training:
            return super().forward(crops_bgrx)
        seen: list[Tensor] = []
        with self.trunk.register_forward_hook(lambda _, __, features: seen.append(features)):
            logits = super().forward(crops_bgrx)
        hidden = self.hints["hidden"](functional.adaptive_avg_pool2d(seen[0], GRID).flatten(2).mT)
        return logits, self.hints["whole"](hidden.mean(1)), self.hints["cells"](hidden)


class DistillationTask:
    def __init__(
        self,
        recipe: StudentRecipe,
        teaching: Teaching,
        lessons: Lessons,
        dev: Sequence[Picture],
        device: torch.device,
    ) -> None:
        self._recipe, self._teaching, self._lessons, self._dev = recipe, teaching, lessons, dev
        self._generator = torch.Generator(device)
        self._feature_weights = lessons.feature_weights.to(device)
        self._cell_weights = lessons.cell_weights.to(device)

    def batch(self, rng: Generator) -> Batch:
        lessons, size, device = self._lessons, self._recipe.batch_size, self._generator.device
        generator = self._generator.manual_seed(int(rng.integers(2**63)))
        # Style mixing draws from the default generator, and a resumed run must draw the same.
        torch.manual_seed(int(rng.integers(2**63)))
        drawn = torch.randint(len(lessons.labels), (size,), generator=generator, device=device)
        drawn = drawn.to(lessons.labels.device)
        columns = lessons.crops, lessons.labels, lessons.logits, lessons.features, lessons.cells
        crops, *targets, cells = (column[drawn].to(device) for column in columns)
        mirrored = torch.arange(size, device=device) % 2 == 1
        retouching = Retouching(generator, size)
        crops = retouching.reframe(crops, mirrored)
        if self._teaching.retouch:
            crops = retouching.regrade(crops)
        cells = torch.unflatten(cells, 1, (GRID, GRID))
        cells = torch.where(mirrored.view(-1, 1, 1, 1), cells.flip(2), cells)
        return functional.pad(crops.round().byte(), (0, 1)), *targets, cells

    def loss(self, outputs: Outputs, targets: Sequence[Tensor]) -> Tensor:
        (logits, features, cells), (labels, taught_logits, taught, taught_cells) = outputs, targets
        label_loss = focal_loss(logits, labels.nan_to_num(), gamma=self._recipe.focal_gamma)
        feature_loss = _weighted_error(features, taught, self._feature_weights)
        cell_loss = _weighted_error(cells, taught_cells.flatten(1, 2), self._cell_weights)
        # Squared error on logits is what T²·KL tends to as the temperature grows.
        return (
            self._teaching.label_weight * (label_loss * labels.isfinite()).mean()
            + self._teaching.logit_weight * functional.mse_loss(logits, taught_logits)
            + self._teaching.feature_weight * (feature_loss + cell_loss)
        )

    def validate(self, model: nn.Module) -> dict[str, float]:
        return dev_metrics(model, self._recipe, self._dev)


def _weighted_error(hints: Tensor, taught: Tensor, column_weights: Tensor) -> Tensor:
    errors = torch.square(hints.float() - taught.float())
    return (errors @ column_weights).mean()
