"""The decision rules that travel in a bundle."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real

from sdk.errors import InputError

MAX_WINDOW = 300


@dataclass(frozen=True)
class Policy:
    """How frames become a verdict. docs/decisions.md explains each rule."""

    window: int = 10
    max_gap_s: float = 1.0
    min_overlap: float = 0.5
    min_likeness: float = 0.75
    cool_down_s: float = 3.0
    leave_s: float = 0.5
    plain_spoof_share: float = 0.05
    max_failures: int = 3
    failure_memory_s: float = 60.0

    def __post_init__(self) -> None:
        _require_amounts(self)
        for name, most in (("window", MAX_WINDOW), ("max_failures", 1_000_000)):
            count = getattr(self, name)
            if not (isinstance(count, Integral) and 1 <= int(count) <= most):
                raise InputError(f"{name} is {count!r}; give a whole number from 1 to {most}.")


@dataclass(frozen=True)
class Gates:
    """What makes a frame fit to judge. docs/decisions.md explains each measure."""

    second_face_ratio: float = 0.4
    min_face_px: float = 50.0
    max_face_share: float = 0.8
    min_visible: float = 0.88
    max_turn: float = 0.57
    min_highlight: float = 35.0
    max_shadow: float = 205.0
    min_sharpness: float = 0.22
    min_colour: float = 1.0

    def __post_init__(self) -> None:
        _require_amounts(self)


@dataclass(frozen=True)
class FinderSettings:
    area_px: int
    min_confidence: float

    def __post_init__(self) -> None:
        if not (256 <= self.area_px <= 1024**2 and 0 < self.min_confidence < 1):
            raise ValueError(f"{self} is out of range")


def _require_amounts(settings: Policy | Gates) -> None:
    # NaN compares false with everything, which would silently switch a rule off.
    for name, value in vars(settings).items():
        if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
            raise InputError(f"{name} is {value!r}; give a finite number of 0 or more.")
