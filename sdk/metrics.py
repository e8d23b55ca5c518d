"""Error rates, as in ISO/IEC 30107-3. A score at or above the threshold is accepted as live.

NaN stands for an undecided attempt. It counts against a bona fide user, and never as a caught
attack. The curve, and so the EER and AUC, describe the scores alone and leave it out.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sdk.errors import CalibrationError


class OperatingPoint(NamedTuple):
    threshold: float
    apcer: float
    bpcer: float

    @property
    def mean_error(self) -> float:
        return (self.apcer + self.bpcer) / 2


class ErrorCurve(NamedTuple):
    """Both error rates with the threshold at each distinct score, in rising order."""

    thresholds: NDArray[np.float64]
    apcer: NDArray[np.float64]
    bpcer: NDArray[np.float64]


def apcer(attacks: ArrayLike, *, threshold: float) -> float | None:
    """The share of decided attacks that pass; `None` when none was decided."""
    spoof = _decided(attacks)
    return float(np.mean(spoof >= threshold)) if spoof.size else None


def bpcer(bona_fide: ArrayLike, *, threshold: float) -> float:
    """The share of bona fide attempts that are rejected or left undecided."""
    return float(np.mean(~(np.asarray(bona_fide, float) >= threshold)))


def error_curve(*, bona_fide: ArrayLike, attacks: ArrayLike) -> ErrorCurve:
    live, spoof = _both_sorted(bona_fide, attacks)
    thresholds = np.union1d(live, spoof)
    passed = spoof.size - np.searchsorted(spoof, thresholds)
    rejected = np.searchsorted(live, thresholds)
    return ErrorCurve(thresholds, passed / spoof.size, rejected / live.size)


def equal_error_point(*, bona_fide: ArrayLike, attacks: ArrayLike) -> OperatingPoint:
    """Where the two error rates are closest, with the threshold midway between two scores."""
    curve = error_curve(bona_fide=bona_fide, attacks=attacks)
    gaps = np.abs(curve.apcer - curve.bpcer)
    # Of two points that are equally close, the stricter.
    best = int(np.flatnonzero(gaps <= gaps.min() + 1e-15)[-1])
    below, lowest_accepted = curve.thresholds[max(best - 1, 0)], curve.thresholds[best]
    midway = below / 2 + lowest_accepted / 2
    threshold = midway if midway > below else lowest_accepted
    return OperatingPoint(float(threshold), float(curve.apcer[best]), float(curve.bpcer[best]))


def area_under_curve(*, bona_fide: ArrayLike, attacks: ArrayLike) -> float:
    """The chance that a bona fide score beats an attack's, with a tie as half."""
    live, spoof = _both_sorted(bona_fide, attacks)
    wins_twice = np.searchsorted(spoof, live, "left") + np.searchsorted(spoof, live, "right")
    return float(wins_twice.mean() / (2 * spoof.size))


def errors_within(rate: float, attempts: int) -> int:
    """The most errors in `attempts` whose share is at most `rate`."""
    # 0.29 * 100 falls just short of 29 in binary.
    return math.floor(rate * attempts * (1 + 1e-12))


def threshold_passing(attacks: ArrayLike, *, at_most: int) -> float:
    """The lowest threshold that at most this many attacks reach."""
    spoof = _decided(attacks)
    if not 0 <= at_most < spoof.size:
        return math.inf if at_most < 0 else -math.inf
    return math.nextafter(np.partition(spoof, -1 - at_most)[-1 - at_most], math.inf)


def threshold_rejecting(bona_fide: ArrayLike, *, at_most: int) -> float:
    """The highest threshold that at most this many attempts miss; -inf if more are undecided."""
    live = np.nan_to_num(np.asarray(bona_fide, float), nan=-math.inf)
    return float(np.partition(live, at_most)[at_most]) if at_most < live.size else math.inf


def _decided(scores: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(scores, np.float64)
    return values[~np.isnan(values)]


def _both_sorted(
    bona_fide: ArrayLike, attacks: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    live, spoof = np.sort(_decided(bona_fide)), np.sort(_decided(attacks))
    if not (live.size and spoof.size):
        raise CalibrationError(
            f"Found {live.size} bona fide and {spoof.size} attack scores; both kinds are needed."
        )
    return live, spoof
