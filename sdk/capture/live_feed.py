"""Keeping up with a live camera: the newest frame only, and reconnection."""

from __future__ import annotations

import atexit
import logging
import threading
import time

import cv2

from sdk.capture.address import Address
from sdk.capture.video_file import frame_rate
from sdk.errors import CameraError
from sdk.frames import Frame

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.25, 4.0
_NETWORK_OPEN_MS, _NETWORK_READ_MS = 10_000, 4_000
_JOIN_S = 1.0
_log = logging.getLogger(__name__)


class LiveFeed:
    """A thread owns the capture, so a driver that hangs cannot hang the caller."""

    def __init__(self, address: Address, *, patience_s: float) -> None:
        self._address, self._patience_s = address, patience_s
        self._changed = threading.Condition()
        self._stop = threading.Event()
        self._newest: Frame | None = None
        self._heard_at_s: float | None = None
        self.fps = 0.0
        self._thread = threading.Thread(target=self._run, name="fas-edge camera", daemon=True)
        self._thread.start()
        # A thread that is inside OpenCV when the interpreter exits aborts the process.
        atexit.register(self.close)
        if not self._wait(patience_s):
            self.close()
            raise CameraError(f"Cannot open {address.name}; {address.advice}.")

    @property
    def ended(self) -> bool:
        return self._stop.is_set()

    def read(self, timeout_s: float | None = None) -> Frame | None:
        with self._changed:
            if self._wait(min(self._patience_s, timeout_s or self._patience_s)):
                frame, self._newest = self._newest, None
                return frame
        silence_s = time.monotonic() - (self._heard_at_s or 0.0)
        if not self.ended and silence_s >= self._patience_s:
            raise CameraError(
                f"No frame from {self._address.name} for {silence_s:.0f} s; {self._address.advice}."
            )
        return None

    def close(self) -> None:
        atexit.unregister(self.close)
        self._end()
        # The garbage collector may close a forgotten camera from this very thread.
        if threading.current_thread() is not self._thread:
            self._thread.join(_JOIN_S)

    def _wait(self, seconds: float) -> bool:
        with self._changed:
            limit_s = min(seconds, threading.TIMEOUT_MAX)
            self._changed.wait_for(lambda: self._newest is not None or self.ended, limit_s)
            return self._newest is not None and not self.ended

    def _end(self) -> None:
        with self._changed:
            self._stop.set()
            self._changed.notify_all()

    def _run(self) -> None:
        delay_s = _FIRST_RETRY_S
        while not self.ended:
            heard_before_s = self._heard_at_s
            try:
                self._relay()
            except cv2.error:
                # Its text can quote the address, password and all.
                _log.debug("OpenCV failed on %s.", self._address.name)
            if self._heard_at_s is None:
                # It never worked, which is more likely a typo than an outage.
                self._end()
            elif self._heard_at_s != heard_before_s and not self.ended:
                _log.warning("Lost %s; reconnecting.", self._address.name)
                delay_s = _FIRST_RETRY_S
            self._stop.wait(delay_s)
            delay_s = min(2 * delay_s, _LONGEST_RETRY_S)

    def _relay(self) -> None:
        """Connect once, and pass frames on until that connection fails."""
        options = []
        if self._address.api == cv2.CAP_FFMPEG:
            options += [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _NETWORK_OPEN_MS]
            options += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _NETWORK_READ_MS]
            # Each extra decoding thread holds one more frame back.
            options += [cv2.CAP_PROP_N_THREADS, 1]
        capture = cv2.VideoCapture(self._address.target, self._address.api, options)
        try:
            self.fps = frame_rate(capture)
            while not self.ended:
                got_one, frame_bgr = capture.read()
                if not got_one:
                    return
                with self._changed:
                    self._heard_at_s = time.monotonic()
                    self._newest = Frame(frame_bgr, self._heard_at_s)
                    self._changed.notify_all()
        finally:
            capture.release()
