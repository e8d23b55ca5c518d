"""What a count of errors in independent trials proves about the true rate."""

from __future__ import annotations

import math
from bisect import bisect_right

import numpy as np

_BISECTIONS = 50


def binomial_cdf(errors: int, trials: int, rate: float) -> float:
    """The chance of at most `errors` in `trials`, for a rate strictly between 0 and 1."""
    if not 0 <= errors < trials:
        return float(errors >= 0)
    # By Hoeffding's inequality, counts further than this from the mean weigh under 1e-30.
    mean, reach = trials * rate, 6 * math.sqrt(trials) + 1
    first, last = max(0, int(min(errors, mean) - reach)), min(errors, int(mean + reach))
    log_ways = math.lgamma(trials + 1) - math.lgamma(first + 1) - math.lgamma(trials - first + 1)
    log_first = log_ways + first * math.log(rate) + (trials - first) * math.log1p(-rate)
    counts = np.arange(first + 1, last + 1)
    log_steps = np.log((trials - counts + 1) / counts) + math.log(rate) - math.log1p(-rate)
    return min(1.0, math.exp(log_first) + float(np.exp(log_first + log_steps.cumsum()).sum()))


def allowed_errors(trials: int, *, rate: float, confidence: float) -> int:
    """The most errors that still show a true rate of at most `rate`; -1 if even none would not."""
    doubt = 1 - confidence
    return bisect_right(range(trials), doubt, key=lambda k: binomial_cdf(k, trials, rate)) - 1


def trials_needed(*, rate: float, confidence: float) -> int:
    """The shortest flawless run that shows a true rate of at most `rate`."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-rate))


def upper_bound(errors: int, trials: int, *, confidence: float) -> float:
    """The one-sided Clopper-Pearson bound on the true rate."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if binomial_cdf(errors, trials, middle) > 1 - confidence:
            low = middle
        else:
            high = middle
    return high


def lower_bound(errors: int, trials: int, *, confidence: float) -> float:
    return 1 - upper_bound(trials - errors, trials, confidence=confidence)
