"""Frames from a webcam, a file, a network stream or a GStreamer pipeline."""

from __future__ import annotations

import os
from collections.abc import Iterator

from sdk.capture.address import parse_address
from sdk.capture.live_feed import LiveFeed
from sdk.capture.video_file import VideoFile
from sdk.frames import Frame
from sdk.preprocess import Image
from sdk.validation import require_timeout


class Camera:
    """An iterable of BGR frames. A file gives every frame; a live source gives its newest.

        with Camera(0) as camera:
            result = detector.verify(camera)

    Args:
        source: A camera number or device path, a video file, a URL such as `rtsp://...`,
            `csi://N`, or a GStreamer pipeline.
        timeout_s: How long a live source may give nothing before reading raises `CameraError`;
            `None` waits for ever. It keeps reconnecting either way, so a later read may succeed.

    Raises:
        CameraError: The source cannot be opened.
    """

    def __init__(
        self, source: int | str | os.PathLike[str] = 0, *, timeout_s: float | None = 15.0
    ) -> None:
        patience_s, address = require_timeout(timeout_s), parse_address(source)
        self.name, self.is_live = address.name, address.is_live
        self._source: LiveFeed | VideoFile = (
            LiveFeed(address, patience_s=patience_s) if address.is_live else VideoFile(address)
        )

    @property
    def fps(self) -> float:
        """The rate that the source states, or 30 when it states none that makes sense."""
        return self._source.fps

    @property
    def ended(self) -> bool:
        """Whether the file has run out or the camera has been closed."""
        return self._source.ended

    def read(self, timeout_s: float | None = None) -> Frame | None:
        """The next frame with its capture time; `None` at the end, or after `timeout_s`."""
        return self._source.read(require_timeout(timeout_s))

    def close(self) -> None:
        self._source.close()

    def __iter__(self) -> Iterator[Image]:
        while not self.ended:
            if frame := self.read():
                yield frame.bgr

    def __enter__(self) -> Camera:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        # The reading thread would otherwise hold the device for the life of the process.
        if hasattr(self, "_source"):
            self.close()

    def __repr__(self) -> str:
        return f"Camera({self.name!r})"
