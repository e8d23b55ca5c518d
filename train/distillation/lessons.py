"""Merging the teachers' answers into the targets that the student learns."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import torch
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
    """For each view: the student's crop, the label, one logit, and the teachers' features.

    The features are standardised and side by side. The weights are each column's share of the
    loss, so a wide teacher counts no more.
    """

    crops: Tensor
    labels: Tensor
    logits: Tensor
    features: Tensor
    feature_weights: Tensor
    cells: Tensor
    cell_weights: Tensor


def merge(
    crops: Tensor, labels: Tensor, answers: Sequence[Answers], teachers: Sequence[TeacherSettings]
) -> Lessons:
    """Each logit is first fitted to the labels, which puts all on one scale and mutes weak ones."""
    labels = labels.to(crops.device)
    vote = torch.zeros_like(labels)
    for own, teacher in zip(answers, teachers, strict=True):
        if not all(rows.isfinite().all() for part in own for rows in _blocks(part)):
            raise InputError(f"The teacher {teacher.model} gave NaN; check its description.")
        _standardise(own.features)
        _standardise(own.cells)
        has_logits = own.logits.numel()
        judged = own.logits[:, 0] if has_logits else _fit(own.features, labels, _PROBE_DECAY)
        attacks, bona_fide = (judged[labels == label].cpu().numpy() for label in (0, 1))
        error = equal_error_point(bona_fide=bona_fide, attacks=attacks).mean_error
        _log.info("%s errs on %.1f%% of the views.", teacher.name, 100 * error)
        vote += teacher.logit_weight * _fit(judged[:, None], labels, _SCALING_DECAY)
    weights = [teacher.feature_weight for teacher in teachers]
    return Lessons(
        crops,
        labels,
        _fit(vote[:, None], labels, _SCALING_DECAY),
        *_side_by_side([own.features for own in answers], weights),
        *_side_by_side([own.cells for own in answers], weights),
    )


def _blocks(features: Tensor) -> Sequence[Tensor]:
    """The features are much of a run's memory, so nothing works on them whole."""
    return torch.split(features, _ROWS_AT_ONCE)


def _standardise(features: Tensor) -> None:
    first = features[:_ROWS_AT_ONCE].float()
    if first.numel():
        deviation, mean = torch.std_mean(first, 0)
        # A nearly dead feature would otherwise be blown up into outliers.
        deviation = deviation.clamp(min=0.1 * deviation.mean() + 1e-6)
        for rows in _blocks(features):
            rows.copy_((rows - mean) / deviation)


def _side_by_side(parts: Sequence[Tensor], weights: Sequence[float]) -> tuple[Tensor, Tensor]:
    widths = torch.tensor([part.shape[-1] for part in parts])
    shares = (torch.tensor(weights) / widths).repeat_interleave(widths)
    return torch.cat(list(parts), -1), shares


def _fit(features: Tensor, is_live: Tensor, decay: float) -> Tensor:
    """Every row's logit under a logistic regression on the labelled rows."""
    rows = features.float()
    known_rows, known_live = rows[is_live.isfinite()], is_live[is_live.isfinite()]
    weights = rows.new_zeros(rows.shape[1], requires_grad=True)
    bias = rows.new_zeros(1, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights, bias], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(known_rows @ weights + bias, known_live)
        loss = loss + decay / 2 * weights.square().sum()
        torch.autograd.backward(loss)
        return loss

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    return (rows @ weights + bias).detach()
