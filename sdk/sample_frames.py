"""The frames that stand for a picture or video file."""

from __future__ import annotations

from pathlib import Path

from sdk.camera import Camera
from sdk.media import is_video, read_image
from sdk.preprocess import Image


def frames_of(path: Path, most: int) -> list[Image]:
    """A still, or up to `most` frames spread evenly over a video."""
    if not is_video(path):
        return [read_image(path)]
    # Containers misreport their length, so thin the frames out as they arrive.
    kept: list[Image] = []
    interval = 1
    with Camera(path) as video:
        for index, frame_bgr in enumerate(video):
            if index % interval == 0:
                kept.append(frame_bgr)
            if len(kept) == 2 * most:
                kept, interval = kept[::2], interval * 2
    count = min(most, len(kept))
    return [kept[index * len(kept) // count] for index in range(count)]
