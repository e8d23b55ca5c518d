"""Finding and reading picture and video files."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np

from sdk.errors import InputError
from sdk.preprocess import Image

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".avif", ".heic"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".3gp", ".mts"}
)
MAX_IMAGE_BYTES = 256 * 2**20
DEMO_FOLDER = Path(__file__).with_name("demo")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Matching files at any depth, sorted, without hidden ones such as macOS's `._` twins."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def read_image(path: str | Path) -> Image:
    """A picture file as an upright 8-bit BGR frame.

    Raises:
        InputError: The file is missing, too large or not a picture.
    """
    path = Path(path)
    if is_video(path):
        raise InputError(f"{path} is a video, not a picture; use `fas-edge run` or `Camera`.")
    try:
        with path.open("rb") as file:
            encoded = file.read(min(path.stat().st_size, MAX_IMAGE_BYTES + 1))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}; check the path.") from error
    if len(encoded) > MAX_IMAGE_BYTES:
        raise InputError(f"{path} is over {MAX_IMAGE_BYTES >> 20} MB; save it smaller.")
    unreadable = f"{path} is damaged, too large or not a picture; save it again as JPEG or PNG."
    try:
        frame_bgr = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error as error:
        raise InputError(unreadable) from error
    if frame_bgr is None:
        raise InputError(unreadable)
    return frame_bgr
