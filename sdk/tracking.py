"""When one frame's search for faces may stand for the next frame's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2

from sdk.box import Face
from sdk.preprocess import Image

# At 30 frames a second every third is searched, so a newcomer waits 100 ms at most.
MAX_SEARCH_AGE_S, MAX_REUSES = 0.07, 2
# A new face changes the mean of some cell by more than these grey levels, as does a movement of
# over 1% of the frame.
_STILL_LEVELS = 24


@dataclass(eq=False, slots=True)
class Search:
    """The faces that the finder found in a shrunken frame."""

    faces: list[Face]
    small_bgr: Image
    frame_shape: tuple[int, ...]
    _cells: Image | None = None

    def looks_like(self, small_bgr: Image) -> bool:
        if self._cells is None:
            self._cells = _cell_means(self.small_bgr)
        return cv2.norm(_cell_means(small_bgr), self._cells, cv2.NORM_INF) <= _STILL_LEVELS


class Earlier(NamedTuple):
    """A recent search, offered in place of a new one."""

    search: Search
    only_if_still: bool


class Tracker:
    """One camera's last search, for as long as it may be trusted."""

    def __init__(self) -> None:
        self._search: Search | None = None
        self._searched_at_s, self._reuses = -math.inf, 0

    def offer(self, now_s: float, *, only_if_still: bool) -> Earlier | None:
        is_fresh = 0 <= now_s - self._searched_at_s <= MAX_SEARCH_AGE_S
        if self._search is None or not is_fresh or self._reuses >= MAX_REUSES:
            return None
        return Earlier(self._search, only_if_still)

    def note(self, search: Search | None, now_s: float) -> bool:
        """Take in the search that a frame was judged by. True if it was an earlier frame's."""
        if search is not None and search is self._search:
            self._reuses += 1
            return True
        self._search, self._searched_at_s, self._reuses = search, now_s, 0
        return False


def _cell_means(picture_bgr: Image) -> Image:
    """Cells of 8 pixels, smaller than any face that the finder sees. Halving is the quick way."""
    for _ in range(3):
        picture_bgr = cv2.resize(picture_bgr, None, fx=0.5, fy=0.5)
    return picture_bgr
