"""How frames become model inputs. Training, quantising and the runtime all call these."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from sdk.box import Box

Image: TypeAlias = NDArray[Any]

FINDER_STRIDE_PX = 16
MAX_FINDER_ASPECT = 4.0


@dataclass(frozen=True)
class Crop:
    """The liveness model's view: a square `context` times the face's size, at `size_px`."""

    size_px: int
    context: float

    def __post_init__(self) -> None:
        if not (16 <= self.size_px <= 1024 and 0.5 <= self.context <= 8):
            raise ValueError(f"{self} needs 16 to 1024 pixels and a context of 0.5 to 8")


def crop_region(frame_shape: tuple[int, ...], box: Box, context: float) -> Box:
    """The square about the face, shrunk and slid until it lies inside the frame.

    Padding is avoided because a model learns it as a cue: it looks like the edge of a screen.
    """
    height, width = frame_shape[:2]
    side = max(1, min(round(box.size * context), width, height))
    centre_x, centre_y = box.centre
    left = min(max(0, round(centre_x - side / 2)), width - side)
    top = min(max(0, round(centre_y - side / 2)), height - side)
    return Box(left, top, side, side)


def crop_face(frame_bgr: Image, box: Box, crop: Crop) -> Image:
    """The (size, size, 3) picture that the liveness model judges."""
    x, y, w, h = crop_region(frame_bgr.shape, box, crop.context)
    return cv2.resize(frame_bgr[y : y + h, x : x + w], (crop.size_px, crop.size_px))


@lru_cache(maxsize=16)
def finder_size(width: float, height: float, area_px: int) -> tuple[int, int]:
    """Whole cells of about `area_px` in the frame's shape, so every frame costs the same."""
    aspect = min(max(width / height, 1 / MAX_FINDER_ASPECT), MAX_FINDER_ASPECT)
    cells = area_px / FINDER_STRIDE_PX**2
    columns, rows = round(math.sqrt(cells * aspect)), round(math.sqrt(cells / aspect))
    return max(1, columns) * FINDER_STRIDE_PX, max(1, rows) * FINDER_STRIDE_PX


def shrink_for_finder(frame_bgr: Image, area_px: int) -> Image:
    """The whole frame, at the size that the finder searches."""
    height, width = frame_bgr.shape[:2]
    return cv2.resize(frame_bgr, finder_size(width, height, area_px))


def model_input(picture_bgr: Image) -> NDArray[np.uint8]:
    """A (1, height, width, 4) BGRX batch. Models ignore the fourth byte.

    onnxruntime's fast integer convolution needs channels in fours.
    """
    return np.asarray(cv2.cvtColor(picture_bgr, cv2.COLOR_BGR2BGRA), np.uint8)[None]
