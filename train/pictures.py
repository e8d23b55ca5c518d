"""The frames of a dataset with their faces, ready to be drawn at random."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from sdk.box import Box, Face
from sdk.bundle import Bundle
from sdk.dataset import Sample
from sdk.errors import DataError
from sdk.faces import FaceFinder
from sdk.labels import Label
from sdk.media import is_video, read_image
from sdk.preprocess import Image
from sdk.sample_frames import frames_of

_MAX_DECODED_BYTES = 3 * 2**30
_log = logging.getLogger(__name__)

FaceMarker: TypeAlias = Callable[[Sample, Image], Sequence[Face]]


@dataclass(frozen=True)
class Picture:
    """One frame and its faces, the main one first."""

    sample: Sample
    faces: tuple[Face, ...]
    # Decoded pixels while memory allows; then JPEG for a video's frame, None for a still.
    kept: Image | None

    @property
    def box(self) -> Box:
        return self.faces[0].box

    def frame_bgr(self) -> Image:
        if self.kept is None:
            return read_image(self.sample.path)
        if self.kept.ndim == 3:
            return self.kept
        return np.asarray(cv2.imdecode(self.kept, cv2.IMREAD_COLOR))


def load_pictures(
    samples: Sequence[Sample], mark_faces: FaceMarker, *, frames_per_video: int
) -> list[Picture]:
    """Read every sample once, so that a bad file stops the run at its start."""
    pictures, decoded_bytes, faceless = [], 0, 0
    for sample in tqdm(samples, desc="Reading", unit="file", disable=None, leave=False):
        for frame_bgr in frames_of(sample.path, frames_per_video):
            faces: tuple[Face, ...] = ()
            if sample.label is not Label.NO_FACE:
                faces = tuple(f.within(frame_bgr.shape) for f in mark_faces(sample, frame_bgr))
                if not faces:
                    faceless += 1
                    continue
                if not faces[0].box.area:
                    raise DataError(f"The box of {sample.path} lies outside it; fix x, y, w, h.")
            decoded_bytes += frame_bgr.nbytes
            kept: Image | None = None
            if decoded_bytes <= _MAX_DECODED_BYTES:
                kept = frame_bgr
            elif is_video(sample.path):
                kept = cv2.imencode(".jpg", frame_bgr, [cv2.IMWRITE_JPEG_QUALITY, 98])[1].ravel()
            pictures.append(Picture(sample, faces, kept))
    if faceless:
        _log.warning("Left out %d frames in which no face was found.", faceless)
    return pictures


class Shelf:
    """Remembers the pictures that it has read, so that the runs of a grid read each file once."""

    def __init__(self, mark_faces: FaceMarker | None = None) -> None:
        self._mark_faces = mark_faces or self._given_or_found
        self._read: dict[tuple[Sample, int], list[Picture]] = {}

    def pictures(self, samples: Sequence[Sample], *, frames_per_video: int) -> list[Picture]:
        keys = {s: (s, frames_per_video if is_video(s.path) else 1) for s in samples}
        unread = [sample for sample, key in keys.items() if key not in self._read]
        fresh = load_pictures(unread, self._mark_faces, frames_per_video=frames_per_video)
        self._read |= {keys[sample]: [] for sample in unread}
        for picture in fresh:
            self._read[keys[picture.sample]].append(picture)
        return [picture for sample in samples for picture in self._read[keys[sample]]]

    @cached_property
    def _starter_finder(self) -> FaceFinder:
        return FaceFinder(Bundle.load())

    def _given_or_found(self, sample: Sample, frame_bgr: Image) -> list[Face]:
        if sample.box and not is_video(sample.path):
            return [Face(sample.box)]
        return self._starter_finder(frame_bgr)


class Pool:
    """Draws pictures. A `balance` of 0 makes them equally likely; 1 does so for their sources."""

    def __init__(self, pictures: Sequence[Picture], *, balance: float = 0.0) -> None:
        self.pictures = pictures
        sources = [p.sample.columns.get("source") or p.sample.group for p in pictures]
        sizes = Counter(sources)
        self._cumulative = np.cumsum([sizes[source] ** -balance for source in sources])

    def __len__(self) -> int:
        return len(self.pictures)

    def draw(self, rng: Generator, *, evenly: bool = False) -> Picture:
        """`evenly` sets the balance aside, so large sources, with the most people, weigh more."""
        if evenly:
            return self.pictures[int(rng.integers(len(self)))]
        return self.pictures[
            int(self._cumulative.searchsorted(rng.random() * self._cumulative[-1]))
        ]
