"""How far INT8 scores stray from FP32's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdk.labels import Label
from sdk.metrics import equal_error_point


@dataclass(frozen=True)
class Drift:
    """`flipped` counts faces on different sides of `threshold`, which `threshold_from` explains."""

    faces: int
    mean_drift: float
    max_drift: float
    flipped: int
    threshold: float
    threshold_from: str


def measure_drift(
    *,
    fp32: Sequence[float],
    int8: Sequence[float],
    labels: Sequence[Label | None],
    threshold: float | None,
) -> Drift:
    before, after = np.array(fp32), np.array(int8)
    origin = "the bundle's threshold"
    if threshold is None:
        bona_fide, attacks = (
            before[[label is kind for label in labels]] for kind in (Label.BONA_FIDE, Label.ATTACK)
        )
        if bona_fide.size and attacks.size:
            threshold = equal_error_point(bona_fide=bona_fide, attacks=attacks).threshold
            origin = "FP32's equal error point"
        else:
            threshold, origin = float(np.median(before)), "the median score, for want of labels"
    moved = np.abs(after - before)
    flipped = int(((before >= threshold) != (after >= threshold)).sum())
    return Drift(len(before), float(moved.mean()), float(moved.max()), flipped, threshold, origin)
