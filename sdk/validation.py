"""Checks on what callers pass in."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from sdk.box import Box, Face
from sdk.errors import InputError
from sdk.preprocess import Image

MAX_FRAME_PIXELS = 2**28
MAX_THREADS = 256
_EXPECTED = "a frame must be a uint8 numpy array of shape (height, width, 3), in BGR order"


def require_frame(frame: object) -> Image:
    if not isinstance(frame, np.ndarray):
        fix = "convert it to one"
        if frame is None:
            fix = "the read that gave it has failed, so check the path or camera"
        elif isinstance(frame, str | Path):
            fix = "load it with sdk.read_image"
        raise InputError(f"Got {type(frame).__name__}, but {_EXPECTED}; {fix}.")
    if frame.dtype != np.uint8:
        raise InputError(f"Got {frame.dtype}, but {_EXPECTED}; scale it to 0-255 and cast it.")
    if frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
        raise InputError(
            f"Got shape {frame.shape}, but {_EXPECTED}; pass one colour frame, channels last, "
            "without alpha."
        )
    if frame.size > 3 * MAX_FRAME_PIXELS:
        raise InputError(f"Got shape {frame.shape}, over {MAX_FRAME_PIXELS} pixels; resize it.")
    return frame


def require_face(box: Any, frame_shape: tuple[int, ...]) -> Face:
    """A caller's x, y, w, h as a face inside the frame."""
    try:
        x, y, w, h = (round(float(value)) for value in box)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"A box is four finite numbers, x, y, w, h; got {box!r}.") from error
    face = Face(Box(x, y, w, h)).within(frame_shape)
    if min(face.box.w, face.box.h) < 2:
        raise InputError(
            f"The box {(x, y, w, h)} covers next to none of the {frame_shape[1]}x{frame_shape[0]} "
            "frame; give x, y, width and height in pixels."
        )
    return face


def require_faces(boxes: Any, frame_shape: tuple[int, ...]) -> list[Face]:
    if not isinstance(boxes, Iterable):
        raise InputError(f"Boxes are a list of (x, y, w, h), empty for no face; got {boxes!r}.")
    return [require_face(box, frame_shape) for box in boxes]


def require_threads(threads: object) -> None:
    if not (isinstance(threads, int) and 1 <= threads <= MAX_THREADS):
        raise InputError(f"threads is {threads!r}; give a whole number from 1 to {MAX_THREADS}.")


def require_timeout(timeout_s: object) -> float:
    """Seconds to wait; `None` is for ever."""
    if timeout_s is None:
        return math.inf
    if not (isinstance(timeout_s, Real) and float(timeout_s) > 0):
        raise InputError(f"The timeout is {timeout_s!r}; give a number of seconds above 0.")
    return float(timeout_s)
