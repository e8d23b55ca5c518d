"""Error rates, as in ISO/IEC 30107-3. A score at or above the threshold is accepted as live."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sdk.errors import CalibrationError


class OperatingPoint(NamedTuple):
    threshold: float
    apcer: float
    bpcer: float

    @property
    def mean_error(self) -> float:
        return (self.apcer + self.bpcer) / 2


def equal_error_point(*, bona_fide: ArrayLike, attacks: ArrayLike) -> OperatingPoint:
    """Where the two error rates are closest, with the threshold midway between two scores."""
    live, spoof = np.sort(np.asarray(bona_fide, float)), np.sort(np.asarray(attacks, float))
    if not (live.size and spoof.size):
        raise CalibrationError(
            f"Found {live.size} bona fide and {spoof.size} attack scores; both kinds are needed."
        )
    candidates = np.union1d(live, spoof)
    bpcer = np.searchsorted(live, candidates) / live.size
    apcer = 1 - np.searchsorted(spoof, candidates) / spoof.size
    best = int(np.abs(apcer - bpcer).argmin())
    below, lowest_accepted = candidates[max(best - 1, 0)], candidates[best]
    midway = (below + lowest_accepted) / 2
    threshold = midway if midway > below else lowest_accepted
    return OperatingPoint(float(threshold), float(apcer[best]), float(bpcer[best]))
