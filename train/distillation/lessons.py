"""A fixed set of augmented views, with what the teacher made of each."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from sdk.atomic import replacing
from sdk.preprocess import Image
from train.distillation.teacher import Teacher
from train.examples import Examples

_VIEWS_PER_FILE, _VIEWS_PER_BATCH = 1024, 16
_MAX_REMEMBERED_BYTES = 3 * 2**30
_PROBE_DECAY = 0.03
_STREAM = 7


class Views:
    """View `index` is the same picture every time; even ones are bona fide."""

    def __init__(self, examples: Examples, *, seed: int, student_px: int) -> None:
        self._examples, self._seed, self._student_px = examples, seed, student_px
        self._remembered: dict[int, Image] = {}

    def draw(self, index: int, size_px: int) -> Image:
        rng = np.random.default_rng([self._seed, index, _STREAM])
        return cv2.resize(self._examples.scene(rng, live=index % 2 == 0), (size_px, size_px))

    def for_student(self, index: int) -> Image:
        view = self._remembered.get(index)
        if view is None:
            view = self.draw(index, self._student_px)
            if len(self._remembered) * view.nbytes < _MAX_REMEMBERED_BYTES:
                self._remembered[index] = view
        return view


@dataclass(frozen=True)
class Lessons:
    """For each view, the teacher's standardised features and its logit."""

    features: Tensor
    logits: Tensor


def prepare_lessons(
    teacher: Teacher, views: Views, folder: Path, *, count: int, size_px: int
) -> Lessons:
    """The teacher is several times slower than the student, so it sees each view once.

    Its features are kept in `folder`, so that a stopped run resumes. No picture is.
    """
    parts = []
    with tqdm(total=count, desc="Asking the teacher", unit="view", disable=None) as bar:
        for start in range(0, count, _VIEWS_PER_FILE):
            indices = range(start, min(count, start + _VIEWS_PER_FILE))
            path = folder / f"{indices.start}-{indices.stop}.npy"
            if not path.exists():
                features = [
                    teacher([views.draw(i, size_px) for i in indices[at : at + _VIEWS_PER_BATCH]])
                    for at in range(0, len(indices), _VIEWS_PER_BATCH)
                ]
                with replacing(path) as draft:
                    np.save(draft, torch.cat(features).half().numpy())
            parts.append(torch.from_numpy(np.load(path)))
            bar.update(len(indices))
    mean, deviation = parts[0].float().mean(0), parts[0].float().std(0) + 1e-3
    standardised = torch.cat([((part - mean) / deviation).half() for part in parts])
    return Lessons(standardised, _probe(standardised[:, :2].flatten(1).float()))


def _probe(features: Tensor) -> Tensor:
    """Logits of a logistic regression, decayed hard so that it cannot learn people by heart."""
    is_live = (torch.arange(len(features)) % 2 == 0).float()
    weights = torch.zeros(features.shape[1], requires_grad=True)
    bias = torch.zeros(1, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights, bias], max_iter=100, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(features @ weights + bias, is_live)
        loss = loss + _PROBE_DECAY / 2 * weights.square().sum()
        torch.autograd.backward(loss)
        return loss

    optimiser.step(objective)  # type: ignore[no-untyped-call]
    return (features @ weights + bias).detach()
