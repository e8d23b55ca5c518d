"""The run of frames that one verdict rests on: one face, seen afresh, without a break."""

from __future__ import annotations

import math
from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from sdk.box import Box
from sdk.pipeline import Glimpse
from sdk.preprocess import Image
from sdk.settings import Policy
from sdk.stirring import Stirring

_LOOK_PX = 12
# Mean change in grey levels, which sensor noise alone exceeds.
_REPEAT_LEVELS = 0.25


class Window:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._scores: deque[float] = deque(maxlen=policy.window)
        self._counted: deque[Image] = deque(maxlen=policy.window)
        self._last_face: tuple[Box, NDArray[np.float32]] | None = None
        self._counted_at_s = -math.inf
        self.stirring = Stirring()

    @property
    def progress(self) -> float:
        return len(self._scores) / self._policy.window

    @property
    def mean(self) -> float | None:
        return math.fsum(self._scores) / len(self._scores) if self._scores else None

    def clear(self) -> None:
        # The pictures stay, so that a frozen frame cannot start the next window either.
        self._scores.clear()
        self.stirring.clear()

    def is_stale(self, timestamp_s: float) -> bool:
        gap_s = timestamp_s - self._counted_at_s
        return bool(self._scores) and not 0 <= gap_s <= self._policy.max_gap_s

    def follow(self, box: Box, patch_bgr: Image, *, usable: bool) -> bool:
        """Whether this can be the face of the last usable frame.

        An unusable frame is never the reference, or a blur could bridge two faces.
        """
        before, look = self._last_face, appearance(patch_bgr)
        if usable:
            self._last_face = box, look
        return before is None or (
            box.iou(before[0]) >= self._policy.min_overlap
            and float(look.dot(before[1])) >= self._policy.min_likeness
        )

    def count(self, glimpse: Glimpse, score: float, timestamp_s: float) -> bool:
        """Add a frame's score, unless the frame repeats one that was counted."""
        small_bgr, face = glimpse
        pixels = small_bgr[face]
        least_change = _REPEAT_LEVELS * pixels.size
        for earlier in self._counted:
            comparable = earlier.shape == small_bgr.shape
            if comparable and cv2.norm(pixels, earlier[face], cv2.NORM_L1) < least_change:
                return False
        self._scores.append(score)
        self._counted.append(small_bgr)
        self._counted_at_s = timestamp_s
        self.stirring.watch(glimpse, timestamp_s)
        return True


def appearance(patch_bgr: Image) -> NDArray[np.float32]:
    """A coarse unit vector; the dot product of two is their correlation, whatever the exposure."""
    half = cv2.resize(patch_bgr, (2 * _LOOK_PX, 2 * _LOOK_PX))
    look = cv2.resize(half, (_LOOK_PX, _LOOK_PX)).astype(np.float32).ravel()
    look -= cv2.mean(look)[0]
    look /= cv2.norm(look) + 1e-6
    return look
