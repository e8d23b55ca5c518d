"""What every teacher offers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import torch
from torch import Tensor

from sdk.preprocess import Crop
from train.scenes import Scene

GRID = 4

Look: TypeAlias = Callable[[Sequence[Scene]], Sequence[Tensor]]


class Answers(NamedTuple):
    """One row for each scene. A part that the teacher lacks has a last axis of 0.

    `logits` is (N, 1), `features` (N, width), and `cells` (N, GRID², width) over the
    student's own crop.
    """

    logits: Tensor
    features: Tensor
    cells: Tensor


class Teacher(Protocol):
    # How many faces wide its crop is.
    context: float
    # Changes with anything that changes its answers.
    identity: bytes
    # The fingerprints of the groups that it is known to have learnt from.
    groups: Sequence[str]

    @property
    def look(self) -> Look:
        """The CPU's share of the work, which worker processes do: a row for each scene."""

    def answer(self, seen: Sequence[Tensor]) -> Answers: ...


def crops_of(scenes: Sequence[Scene], *, crop: Crop) -> tuple[Tensor]:
    return (torch.from_numpy(np.stack([scene.crop(crop) for scene in scenes])),)
