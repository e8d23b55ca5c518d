"""What every teacher offers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from train.scenes import Scene

GRID = 4


class Answers(NamedTuple):
    """One row for each scene. A part that the teacher lacks has a last axis of 0.

    `logits` is (N, 1), `features` (N, width), and `cells` (N, GRID², width) over the
    student's own crop.
    """

    logits: NDArray[Any]
    features: NDArray[Any]
    cells: NDArray[Any]


class Teacher(Protocol):
    # How many faces wide its crop is.
    context: float
    # Changes with anything that changes its answers.
    identity: bytes
    # The fingerprints of the groups that it is known to have learnt from.
    groups: Sequence[str]

    def __call__(self, scenes: Sequence[Scene]) -> Answers: ...
