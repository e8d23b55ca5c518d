"""A window that shows frames, where there is a display."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import cv2

from sdk.preprocess import Image

_TITLE = "fas-edge"
_QUIT_KEYS = (ord("q"), ord("Q"), 27)
_LARGEST_PX = 900
_log = logging.getLogger(__name__)


class Preview:
    def __init__(self, *, paced: bool) -> None:
        self._paced, self._started_s = paced, time.monotonic()
        self._was_visible = False

    def show(self, frame_bgr: Image, time_s: float) -> bool:
        """Show a frame, at its own time if paced. False once the user has closed the window."""
        scale = min(1.0, _LARGEST_PX / max(frame_bgr.shape[:2]))
        cv2.imshow(_TITLE, cv2.resize(frame_bgr, None, fx=scale, fy=scale))
        early_s = min(1.0, self._started_s + time_s - time.monotonic()) if self._paced else 0.0
        if cv2.waitKey(max(1, round(1000 * early_s))) in _QUIT_KEYS:
            return False
        try:
            visible = cv2.getWindowProperty(_TITLE, cv2.WND_PROP_VISIBLE) > 0
        except cv2.error:
            visible = False
        # Some toolkits never report a window as visible, so only a change counts as closing.
        closed, self._was_visible = self._was_visible and not visible, visible
        return not closed


@contextmanager
def open_preview(*, paced: bool) -> Iterator[Preview | None]:
    if not _can_open_windows():
        yield None
        return
    cv2.namedWindow(_TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
    try:
        yield Preview(paced=paced)
    finally:
        cv2.destroyAllWindows()


def _can_open_windows() -> bool:
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        return False
    # Qt aborts the whole process on a stale DISPLAY, so another process tries first.
    trial = [sys.executable, "-c", "import cv2; cv2.namedWindow('trial')"]
    works = subprocess.run(trial, capture_output=True, check=False).returncode == 0
    if not works:
        _log.warning("OpenCV cannot open a window on this display; running without a preview.")
    return works
