"""Inputs to compare an engine with its model on. A bundle stores no frames."""

from __future__ import annotations

import cv2
import numpy as np

from sdk.box import Box
from sdk.bundle import Bundle
from sdk.faces import FaceFinder
from sdk.media import DEMO_FOLDER, read_image
from sdk.preprocess import Image, crop_face, model_input

_COUNT = 128


def make_probes(bundle: Bundle) -> list[Image]:
    """Blends of the demo's portrait and simulated replay, whose scores run from low to high."""
    finder, rng, faces = FaceFinder(bundle), np.random.default_rng(0), []
    for name in ("astronaut.jpg", "simulated_replay.jpg"):
        frame_bgr = read_image(DEMO_FOLDER / name)
        height, width = frame_bgr.shape[:2]
        middle = Box.around(width / 2, height / 2, height / 3, height / 3)
        faces.append((frame_bgr, next((face.box for face in finder(frame_bgr)), middle)))
    probes = []
    for share in np.linspace(-0.25, 1.25, _COUNT).clip(0, 1):
        live, replay = (crop_face(frame, _nudged(box, rng), bundle.crop) for frame, box in faces)
        probes.append(model_input(_refilmed((1 - share) * live + share * replay, rng)))
    return probes


def _nudged(box: Box, rng: np.random.Generator) -> Box:
    x, y = box.centre + box.size * rng.uniform(-0.1, 0.1, 2)
    side = box.size * rng.uniform(0.6, 1.3)
    return Box.around(x, y, side, side)


def _refilmed(picture: Image, rng: np.random.Generator) -> Image:
    """As another camera might see it: mirrored, softer, lit otherwise and noisier."""
    picture = cv2.GaussianBlur(picture[:, :: rng.choice([-1, 1])], (0, 0), rng.uniform(0.1, 1))
    gain = rng.uniform(0.6, 1.2) * rng.uniform(0.9, 1.1, 3)
    noisy = picture * gain + rng.normal(0, rng.uniform(0, 4), picture.shape)
    return noisy.clip(0, 255).astype(np.uint8)
