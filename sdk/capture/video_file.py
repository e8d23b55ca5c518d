"""Reading every frame of a video file."""

from __future__ import annotations

import math
import threading

import cv2

from sdk.capture.address import Address
from sdk.errors import CameraError
from sdk.frames import Frame

_USUAL_FPS = 30.0


def frame_rate(capture: cv2.VideoCapture) -> float:
    """The stated rate, unless it is nonsense: browsers' webm files state 1000."""
    stated = capture.get(cv2.CAP_PROP_FPS)
    return stated if 0.1 <= stated <= 240 else _USUAL_FPS


class VideoFile:
    """Reads to the true end, never trusting the container's frame count."""

    def __init__(self, address: Address) -> None:
        self._capture = cv2.VideoCapture(address.target, address.api)
        # Off by default in some OpenCV releases, which leaves phone videos on their side.
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.fps = frame_rate(self._capture)
        self._lock = threading.Lock()
        self._last_s = -math.inf
        self.ended = False
        self._first = self._decode()
        if self._first is None:
            raise CameraError(f"Cannot play {address.name}; {address.advice}.")

    def read(self, timeout_s: float | None = None) -> Frame | None:
        with self._lock:
            first, self._first = self._first, None
            return first or self._decode()

    def close(self) -> None:
        with self._lock:
            self._first, self.ended = None, True
            self._capture.release()

    def _decode(self) -> Frame | None:
        got_one, frame_bgr = self._capture.read()
        if not got_one:
            self.ended = True
            self._capture.release()
            return None
        stated_s = max(0.0, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        self._last_s = stated_s if stated_s > self._last_s else self._last_s + 1 / self.fps
        return Frame(frame_bgr, self._last_s)
