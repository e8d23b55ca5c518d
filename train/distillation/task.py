"""The student's job when it has a teacher: match its features and its logit, and the label."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from sdk.preprocess import Image, model_input
from train.camera_effects import tone
from train.distillation.lessons import Lessons, Views
from train.distillation.teacher import GRID
from train.distillation.teaching import Teaching
from train.liveness_task import LivenessTask
from train.models.student import Student
from train.recipes import StudentRecipe
from train.task import Batch

_HINT_WIDTH = 384
_MOST_TRIMMED = 0.07


class Pupil(Student):
    """The student, with heads that predict the teacher's features. Only training runs them."""

    def __init__(self, recipe: StudentRecipe, *, pretrained: bool, teacher_width: int) -> None:
        super().__init__(recipe, pretrained=pretrained)
        self.hints = nn.ModuleDict(
            {
                "hidden": nn.Sequential(nn.Linear(self.trunk.channels, _HINT_WIDTH), nn.ReLU()),
                "whole": nn.Linear(_HINT_WIDTH, 2 * teacher_width),
                "cells": nn.Linear(_HINT_WIDTH, teacher_width),
            }
        )

    def forward(self, crops_bgrx: Tensor) -> Tensor | tuple[Tensor, Tensor]:  # type: ignore[override]
        if not self.training:
            return super().forward(crops_bgrx)
        seen: list[Tensor] = []
        with self.trunk.register_forward_hook(lambda _, __, features: seen.append(features)):
            logits = super().forward(crops_bgrx)
        hidden = self.hints["hidden"](functional.adaptive_avg_pool2d(seen[0], GRID).flatten(2).mT)
        whole = self.hints["whole"](hidden.mean(1)).unflatten(1, (2, -1))
        return logits, torch.cat([whole, self.hints["cells"](hidden)], 1).float()


class DistillationTask:
    def __init__(
        self,
        plain: LivenessTask,
        views: Views,
        lessons: Lessons,
        teaching: Teaching,
        *,
        batch_size: int,
    ) -> None:
        self._plain, self._views, self._lessons = plain, views, lessons
        self._teaching, self._batch_size = teaching, batch_size

    def batch(self, rng: Generator) -> Batch:
        indices = rng.integers(len(self._lessons.logits), size=self._batch_size)
        mirrored = rng.random(self._batch_size) < 0.5
        crops = [
            model_input(_nudged(self._views.for_student(index), rng, mirror=mirror))
            for index, mirror in zip(indices.tolist(), mirrored.tolist(), strict=True)
        ]
        features = self._lessons.features.numpy()[indices].astype(np.float32)
        cells = features[:, 2:].reshape(self._batch_size, GRID, GRID, -1)
        cells = np.where(mirrored[:, None, None, None], cells[:, :, ::-1], cells)
        features[:, 2:] = cells.reshape(self._batch_size, GRID * GRID, -1)
        is_live = (indices % 2 == 0).astype(np.float32)
        return np.concatenate(crops), is_live, self._lessons.logits.numpy()[indices], features

    def loss(self, outputs: tuple[Tensor, Tensor], targets: Sequence[Tensor]) -> Tensor:
        (logits, hints), (_, taught_logits, taught_features) = outputs, targets
        error = (hints - taught_features).square()
        # Squared error on logits is what T²·KL tends to as the temperature grows.
        return (
            self._teaching.label_weight * self._plain.loss(logits, targets)
            + self._teaching.logit_weight * functional.mse_loss(logits, taught_logits)
            + self._teaching.feature_weight * (error[:, :2].mean() + error[:, 2:].mean())
        )

    def validate(self, model: nn.Module) -> dict[str, float]:
        return self._plain.validate(model)


def _nudged(view: Image, rng: Generator, *, mirror: bool) -> Image:
    """Too slight a change to alter the teacher's answer, but enough to stop rote learning."""
    side = len(view)
    left, top, right, bottom = rng.integers(0, round(_MOST_TRIMMED * side) + 1, 4)
    if rng.random() < 0.5:
        view = cv2.resize(view[top : side - bottom, left : side - right], (side, side))
    view = tone(view, gain=np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.02, 3)))
    return cv2.flip(view, 1) if mirror else view
