"""Frames with their capture times, from any kind of source."""

from __future__ import annotations

import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from sdk.errors import InputError
from sdk.preprocess import Image


class Frame(NamedTuple):
    """A picture and when it was captured: on `time.monotonic`'s clock, or into a video file."""

    bgr: Image
    timestamp_s: float


class FrameSource(Protocol):
    @property
    def ended(self) -> bool: ...

    def read(self, timeout_s: float | None = None) -> Frame | None:
        """The next frame, or `None` at the end or when none came in time."""


class IterableSource:
    """Plain arrays, stamped as they arrive, or `Frame`s, which keep their own time."""

    def __init__(self, frames: Iterable[Image | Frame]) -> None:
        one_frame = isinstance(frames, Frame) or (
            isinstance(frames, np.ndarray) and frames.ndim < 4
        )
        if one_frame or isinstance(frames, str | Path) or not isinstance(frames, Iterable):
            fix = "use check for one frame" if one_frame else "open a source with Camera(...)"
            raise InputError(
                f"Expected a Camera or many frames, got {type(frames).__name__}; {fix}."
            )
        self._frames = iter(frames)
        self.ended = False

    def read(self, timeout_s: float | None = None) -> Frame | None:
        for item in self._frames:
            return stamped(item)
        self.ended = True
        return None


def stamped(item: Image | Frame) -> Frame:
    return item if isinstance(item, Frame) else Frame(item, time.monotonic())
