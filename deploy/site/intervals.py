"""Confidence intervals that do not mistake one person's many frames for many trials."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sdk.binomial import lower_bound, upper_bound
from sdk.trials import Attempts

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def effective_trials(attempts: Attempts) -> int:
    """What the attempts are worth if those in a group always agree (Kish's effective size).

    That is the number of groups when they are equal in size, and fewer when some dominate.
    """
    sizes = np.bincount(attempts.groups)
    return int(sizes.sum()) ** 2 // max(1, int(sizes @ sizes))


def estimate(rate: float, trials: int, confidence: float) -> Estimate:
    """The two-sided Clopper-Pearson interval, with a part of an error rounded outwards."""
    each_side, errors = (1 + confidence) / 2, rate * trials
    slack = _ROUNDING * trials
    return Estimate(
        rate,
        lower_bound(math.floor(errors + slack), trials, confidence=each_side),
        upper_bound(math.ceil(errors - slack), trials, confidence=each_side),
    )


def worst(estimates: list[Estimate]) -> Estimate | None:
    """The highest of several rates."""
    if not estimates:
        return None
    return Estimate(*(max(getattr(e, end) for e in estimates) for end in ("value", "low", "high")))


def halfway(one: Estimate | None, other: Estimate | None) -> Estimate | None:
    if one is None or other is None:
        return None
    return Estimate(
        (one.value + other.value) / 2, (one.low + other.low) / 2, (one.high + other.high) / 2
    )
