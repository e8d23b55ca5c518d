"""The student's job when it has teachers: match their features and their logit, and the label."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from sdk.preprocess import Image, model_input
from train.camera_effects import retouch, tone
from train.distillation.lessons import Lessons
from train.distillation.teachers.answers import GRID
from train.distillation.teaching import Teaching
from train.distillation.views import Views
from train.losses import focal_loss
from train.models.student import Student
from train.pictures import Picture
from train.recipes import StudentRecipe
from train.scoring import dev_metrics
from train.task import Batch

_HINT_WIDTH = 384
_MOST_TRIMMED = 0.07

Outputs = tuple[Tensor, Tensor, Tensor]


class Pupil(Student):
    """The student, with heads that predict the teachers' features. Only training runs them."""

    def __init__(self, recipe: StudentRecipe, lessons: Lessons) -> None:
        super().__init__(recipe, pretrained=False)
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
        views: Views,
        lessons: Lessons,
        dev: Sequence[Picture],
    ) -> None:
        self._recipe, self._teaching, self._dev = recipe, teaching, dev
        self._views, self._lessons = views, lessons

    def batch(self, rng: Generator) -> Batch:
        lessons, size = self._lessons, self._recipe.batch_size
        indices, mirrored = rng.integers(len(lessons.logits), size=size), rng.random(size) < 0.5
        crops = [
            model_input(self._varied(self._views.for_student(index), rng, mirror=mirror))
            for index, mirror in zip(indices.tolist(), mirrored.tolist(), strict=True)
        ]
        cells = lessons.cells[indices].reshape(size, GRID, GRID, lessons.cells.shape[-1])
        cells[mirrored] = cells[mirrored, :, ::-1]
        labels, logits = self._views.labels[indices], lessons.logits[indices]
        return np.concatenate(crops), labels, logits, lessons.features[indices], cells

    def _varied(self, view: Image, rng: Generator, *, mirror: bool) -> Image:
        """Too slight a change to alter the teachers' answer, but enough to stop rote learning."""
        side = len(view)
        left, top, right, bottom = rng.integers(0, round(_MOST_TRIMMED * side) + 1, 4)
        if rng.random() < 0.5:
            view = cv2.resize(view[top : side - bottom, left : side - right], (side, side))
        view = tone(view, gain=np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.02, 3)))
        if self._teaching.retouch:
            view = retouch(view, rng)
        return cv2.flip(view, 1) if mirror else view

    def loss(self, outputs: Outputs, targets: Sequence[Tensor]) -> Tensor:
        (logits, features, cells), (labels, taught_logits, taught, taught_cells) = outputs, targets
        label_loss = focal_loss(logits, labels.nan_to_num(), gamma=self._recipe.focal_gamma)
        feature_loss = _weighted_error(features, taught, self._lessons.feature_weights)
        cell_loss = _weighted_error(cells, taught_cells.flatten(1, 2), self._lessons.cell_weights)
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
    return (errors @ column_weights.to(errors.device)).mean()
