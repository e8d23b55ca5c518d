"""Writing a video file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from sdk.atomic import replacing
from sdk.errors import CameraError, InputError
from sdk.preprocess import Image

_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
# FFV1 is half the size, but too slow to keep up with a camera on a small board.
_LOSSLESS_CODEC = "HFYU"


@contextmanager
def video_writer(
    path: Path, fps: float, *, lossless: bool = False
) -> Iterator[Callable[[Image], None]]:
    """Yield a function that appends a frame. What was written survives a camera's failure.

    A `lossless` video, named .mkv or .avi, gives back the very pixels that went in.
    """
    codec = _LOSSLESS_CODEC if lossless else _CODECS.get(path.suffix.lower())
    if codec is None:
        raise InputError(f"Cannot write a video as {path}; end its name in {', '.join(_CODECS)}.")
    writer, size, failure = cv2.VideoWriter(), (0, 0), None

    def write(frame_bgr: Image) -> None:
        nonlocal size
        height, width = frame_bgr.shape[:2]
        if not writer.isOpened():
            size = width, height
            fourcc = cv2.VideoWriter.fourcc(*codec)
            if not writer.open(str(draft.resolve()), cv2.CAP_FFMPEG, fourcc, fps, size):
                raise InputError(f"OpenCV cannot encode {path} at {width}x{height}; try .avi.")
        # A camera may come back at another size, and OpenCV would drop such frames silently.
        writer.write(frame_bgr if (width, height) == size else cv2.resize(frame_bgr, size))

    with replacing(path) as draft:
        try:
            yield write
        except CameraError as error:
            failure = error
        finally:
            writer.release()
        if size == (0, 0):
            raise failure or InputError(f"No frame arrived, so {path} was not written.")
    if failure:
        raise failure
