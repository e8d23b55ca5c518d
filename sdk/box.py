"""Face rectangles."""

from __future__ import annotations

import math
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle in whole pixels, so that `frame[y : y + h, x : x + w]` is the face."""

    x: int
    y: int
    w: int
    h: int

    @classmethod
    def around(cls, centre_x: float, centre_y: float, w: float, h: float) -> Box:
        return cls(round(centre_x - w / 2), round(centre_y - h / 2), round(w), round(h))

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def area(self) -> int:
        return self.w * self.h

    @property
    def size(self) -> float:
        """The side of a square of the same area."""
        return math.sqrt(self.w * self.h)

    def intersection(self, other: Box) -> Box:
        """The part inside `other`, which has no area when the two do not meet."""
        left, top = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.w, other.x + other.w)
        bottom = min(self.y + self.h, other.y + other.h)
        return Box(left, top, max(0, right - left), max(0, bottom - top))

    def iou(self, other: Box) -> float:
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0


class Face(NamedTuple):
    """A face in a frame.

    `turn` is the nose's distance from the box's midline, in box widths: near 0 for a face that
    looks at the camera, about 0.5 in profile, and NaN when unknown. `visible` is the share of
    the face that lies inside the frame.
    """

    box: Box
    turn: float = math.nan
    visible: float = 1.0

    def within(self, frame_shape: tuple[int, ...]) -> Face:
        """The same face with its box cut to the frame."""
        x, y, w, h = self.box
        if 0 <= x < x + w <= frame_shape[1] and 0 <= y < y + h <= frame_shape[0]:
            return self
        inside = self.box.intersection(Box(0, 0, frame_shape[1], frame_shape[0]))
        return Face(inside, self.turn, self.visible * inside.area / max(1, self.box.area))
