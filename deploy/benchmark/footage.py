"""Frames to time the detector on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sdk import Camera, Frame, read_image
from sdk.media import DEMO_FOLDER, IMAGE_SUFFIXES
from sdk.preprocess import Image

_FPS = 30
_SWAY_OF_WIDTH, _SWAY_PERIOD_S = 0.015, 2.0


def footage(source: str | None, count: int) -> Iterator[Frame]:
    """Up to `count` frames of a camera, a video or a picture; by default, the demo portrait."""
    if source is None:
        portrait = read_image(DEMO_FOLDER / "astronaut.jpg")
        yield from swaying(cv2.resize(portrait[:320, 10:437], (640, 480)), count)
    elif Path(source).suffix.lower() in IMAGE_SUFFIXES and "://" not in source:
        yield from swaying(read_image(source), count)
    else:
        with Camera(source) as camera:
            for _ in range(count):
                if (frame := camera.read()) is None:
                    return
                yield frame


def swaying(picture_bgr: Image, count: int) -> Iterator[Frame]:
    """A still, moved in a slow circle so that no frame repeats the last."""
    height, width = picture_bgr.shape[:2]
    for index in range(count):
        angle, reach = math.tau * index / _FPS / _SWAY_PERIOD_S, _SWAY_OF_WIDTH * width
        move = np.array([[1, 0, reach * math.cos(angle)], [0, 1, reach * math.sin(angle)]])
        moved = cv2.warpAffine(picture_bgr, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
        yield Frame(moved, index / _FPS)
