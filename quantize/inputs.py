"""The model inputs that quantising measures, cut from real frames."""

from __future__ import annotations

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from sdk.bundle import Bundle
from sdk.dataset import Sample, is_labelled, read_dataset
from sdk.errors import DataError
from sdk.faces import FaceFinder
from sdk.labels import Label
from sdk.media import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_under
from sdk.preprocess import Image, crop_face, model_input, shrink_for_finder
from sdk.sample_frames import frames_of

_FEWEST_FACES = 4
_FRAMES_PER_VIDEO = 8


class Shot(NamedTuple):
    """One frame as the finder sees it, and as the liveness model does if it has a face."""

    scene: Image
    crop: Image | None
    label: Label | None


def read_shots(bundle: Bundle, data: Path, count: int) -> tuple[list[Shot], list[Shot]]:
    """Up to `count` frames to set the ranges, and as many others to measure the drift."""
    files: list[tuple[Path, Sample | None]]
    if is_labelled(data):
        samples = [sample for sample in read_dataset(data) if sample.split != "test"]
        files = [(sample.path, sample) for sample in samples]
    else:
        paths = files_under(data, IMAGE_SUFFIXES | VIDEO_SUFFIXES) if data.is_dir() else [data]
        files = [(path, None) for path in paths]
    random.Random(0).shuffle(files)
    dev = [(path, sample) for path, sample in files if sample and sample.split == "dev"]
    others = [(path, sample) for path, sample in files if not (sample and sample.split == "dev")]
    if dev and others:
        ranging, checking = _shots(bundle, others, count), _shots(bundle, dev, count)
    else:
        shots = sorted(_shots(bundle, files, 2 * count), key=lambda shot: shot.crop is None)
        ranging, checking = shots[::2], shots[1::2]
    faces = [sum(shot.crop is not None for shot in part) for part in (ranging, checking)]
    if min(faces) < _FEWEST_FACES:
        raise DataError(
            f"Found only {sum(faces)} faces in {data}, outside any test split; give a few hundred "
            "frames from your camera."
        )
    return ranging, checking


def _shots(bundle: Bundle, files: Sequence[tuple[Path, Sample | None]], count: int) -> list[Shot]:
    finder, shots = FaceFinder(bundle), list[Shot]()
    per_video = max(_FRAMES_PER_VIDEO, count // max(1, len(files)))
    for path, sample in tqdm(files[:count], desc="Reading", unit="file", disable=None, leave=False):
        for frame_bgr in frames_of(path, per_video):
            faces = finder(frame_bgr)
            crop = model_input(crop_face(frame_bgr, faces[0].box, bundle.crop)) if faces else None
            scene = model_input(shrink_for_finder(frame_bgr, bundle.finder.area_px))
            shots.append(Shot(scene, crop, sample.label if sample else None))
        if len(shots) >= count:
            break
    return shots[:count]
