"""Merging the teachers' answers into the targets that the student learns."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sdk.errors import InputError
from sdk.metrics import equal_error_point
from train.distillation.teachers.answers import Answers
from train.distillation.teaching import TeacherSettings

# Hard, so that a probe on features cannot learn people by heart.
_PROBE_DECAY = 0.03
_SCALING_DECAY = 1e-3
_ROWS_AT_ONCE = 2048
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lessons:
    """One logit for each view, and all the teachers' standardised features side by side.

    The weights are each column's share of the loss, so a wide teacher counts no more.
    """

    logits: NDArray[np.float32]
    features: NDArray[np.float16]
    feature_weights: Tensor
    cells: NDArray[np.float16]
    cell_weights: Tensor


def merge(
    answers: Sequence[Answers], teachers: Sequence[TeacherSettings], labels: NDArray[np.float32]
) -> Lessons:
    """Each logit is first fitted to the labels, which puts all on one scale and mutes weak ones."""
    vote = np.zeros(len(labels), np.float32)
    for own, teacher in zip(answers, teachers, strict=True):
        if not all(np.isfinite(part).all() for part in own):
            raise InputError(f"The teacher {teacher.model} gave NaN; check its description.")
        _standardise(own.features)
        _standardise(own.cells)
        judged = own.logits[:, 0] if own.logits.size else _fit(own.features, labels, _PROBE_DECAY)
        error = equal_error_point(bona_fide=judged[labels == 1], attacks=judged[labels == 0])
        _log.info("%s errs on %.1f%% of the views.", teacher.name, 100 * error.mean_error)
        vote += teacher.logit_weight * _fit(judged[:, None], labels, _SCALING_DECAY)
    weights = [teacher.feature_weight for teacher in teachers]
    return Lessons(
        _fit(vote[:, None], labels, _SCALING_DECAY),
        *_side_by_side([own.features for own in answers], weights),
        *_side_by_side([own.cells for own in answers], weights),
    )


def _standardise(features: NDArray[Any]) -> None:
    """In place and in blocks, because the features are most of a run's memory."""
    first = features[:_ROWS_AT_ONCE].astype(np.float32)
    if first.size:
        mean, deviation = first.mean(0), first.std(0)
        # A nearly dead feature would otherwise be blown up into outliers.
        deviation = np.maximum(deviation, 0.1 * deviation.mean() + 1e-6)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = features[start : start + _ROWS_AT_ONCE]
            rows[:] = (rows - mean) / deviation


def _side_by_side(
    parts: Sequence[NDArray[Any]], weights: Sequence[float]
) -> tuple[NDArray[Any], Tensor]:
    widths = torch.tensor([part.shape[-1] for part in parts])
    shares = (torch.tensor(weights) / widths).repeat_interleave(widths)
    return np.concatenate(parts, -1), shares


def _fit(features: NDArray[Any], labels: NDArray[Any], decay: float) -> NDArray[np.float32]:
    """Every row's logit under a logistic regression on the labelled rows."""
    rows, is_live = torch.from_numpy(features.astype(np.float32)), torch.from_numpy(labels)
    known_rows, known_live = rows[is_live.isfinite()], is_live[is_live.isfinite()]
    weights = torch.zeros(rows.shape[1], requires_grad=True)
    bias = torch.zeros(1, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights, bias], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(known_rows @ weights + bias, known_live)
        loss = loss + decay / 2 * weights.square().sum()
        torch.autograd.backward(loss)
        return loss

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    return (rows @ weights + bias).detach().numpy()
