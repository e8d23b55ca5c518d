"""Telling a face that is being filmed from a frozen picture that a codec keeps redrawing.

Key frames and rate control change a frozen face by several grey levels, as much as a quiet
person does, so the kind of change must decide.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from sdk.pipeline import Glimpse
from sdk.preprocess import Image

# A sign of life holds this long. The next is looked for once half of it has passed.
_HOLDS_S = 2.0
_SMALLEST_PX = 4
_BEYOND_CODECS_LEVELS = 12.0
_LEAST_SHIFT_IN_FACES, _LEAST_EXPLAINED = 0.004, 0.25
_MOST_GRAIN_CORRELATION, _LEAST_GRAIN_LEVELS = 0.1, 0.5
# Mean size over root mean square: 0.8 for Gaussian noise, less where a codec skips flat areas.
_LEAST_EVENNESS = 0.72


class Stirring:
    """Whether one face has lately shown a change that no codec makes."""

    def __init__(self) -> None:
        self._anchor_bgr: Image | None = None
        self._anchored_at_s = 0.0
        self._was_seen = False

    def is_recent(self, now_s: float) -> bool:
        return self._was_seen and not self.is_overdue(now_s)

    def is_overdue(self, now_s: float) -> bool:
        return now_s - self._anchored_at_s > _HOLDS_S

    def clear(self) -> None:
        self._anchor_bgr, self._was_seen = None, False

    def watch(self, glimpse: Glimpse, timestamp_s: float) -> None:
        small_bgr = glimpse.small_bgr
        if self._anchor_bgr is None or self._anchor_bgr.shape != small_bgr.shape:
            self._was_seen = False
        elif self._was_seen and timestamp_s - self._anchored_at_s < _HOLDS_S / 2:
            return
        # Against one anchor, not the last frame, so that a slow drift adds up.
        elif has_stirred(self._anchor_bgr, glimpse):
            self._was_seen = True
        else:
            return
        self._anchor_bgr, self._anchored_at_s = small_bgr, timestamp_s


def has_stirred(before_bgr: Image, now: Glimpse) -> bool:
    """Whether the face has moved since an earlier frame, or shows a sensor's own noise."""
    before_face, after_face = before_bgr[now.face], now.small_bgr[now.face]
    if min(after_face.shape[:2]) < _SMALLEST_PX:
        return False
    before, after = _smooth_grey(before_face), _smooth_grey(after_face)
    change = after - before
    change -= change.mean()
    if np.abs(change).mean() >= _BEYOND_CODECS_LEVELS or _is_shift(change, (before + after) / 2):
        return True
    levels = cv2.norm(before_face, after_face, cv2.NORM_L1) / after_face.size
    return levels >= _LEAST_GRAIN_LEVELS and _is_grain(before_bgr, now.small_bgr)


def _smooth_grey(face_bgr: Image) -> Image:
    """Noise and the shrunken frame's aliasing would otherwise drown a slight movement."""
    return cv2.boxFilter(cv2.cvtColor(face_bgr, cv2.COLOR_BGR2GRAY), cv2.CV_32F, (3, 3))


def _is_shift(change: Image, picture: Image) -> bool:
    """One step of Lucas and Kanade: movement changes each pixel in step with its gradient."""
    change = change[1:-1, 1:-1].ravel()
    across, down = picture[1:-1, 2:] - picture[1:-1, :-2], picture[2:, 1:-1] - picture[:-2, 1:-1]
    gradients = np.stack([across.ravel(), down.ravel()], axis=1) / 2
    shift = cv2.solve(gradients, change[:, None], flags=cv2.DECOMP_SVD)[1].ravel()
    explained = gradients @ shift
    return math.hypot(*shift) >= _LEAST_SHIFT_IN_FACES * math.sqrt(picture.size) and bool(
        explained @ explained >= _LEAST_EXPLAINED * (change @ change)
    )


def _is_grain(before_bgr: Image, after_bgr: Image) -> bool:
    """A sensor's noise is even, and unrelated between colours and between neighbouring pixels.

    Judged on rows of the whole frame, because a small face's few pixels could pass by chance.
    """
    change = (after_bgr[::4].astype(np.float32) - before_bgr[::4]).reshape(-1, 3)
    change -= change.mean(axis=0)
    power = np.vdot(change, change) / 3
    between_colours = np.abs(np.triu(change.T @ change, 1)).max()
    between_neighbours = abs(np.vdot(change[1:], change[:-1])) / 3
    return bool(
        max(between_colours, between_neighbours) < _MOST_GRAIN_CORRELATION * power
        and np.abs(change).mean() >= _LEAST_EVENNESS * math.sqrt(power / len(change))
    )
