"""Pictures with a known cue: a pasted face, an added moiré pattern, an added reflection."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Image
from train.camera_effects import smooth_field
from train.jitter import View

# A pattern of this mean magnitude, in grey levels, is 1 on a moiré map.
FULL_MOIRE_LEVELS = 20.0
_GAMMA = 2.2


def paste_face(*, attack: View, live: View, rng: Generator) -> tuple[Image, Image]:
    """The live crop with the attack's face over its own, and a map of 1 inside the paste.

    Our reading: a hard-edged rectangle of 1.0 to 1.6 times the face's box.
    """
    growth = rng.uniform(1.0, 1.6)
    cut, covered = (_face_window(view, growth) for view in (attack, live))
    composite, inside = live.crop_bgr.copy(), np.zeros(live.crop_bgr.shape[:2], np.float32)
    inside[covered] = 1
    composite[covered] = cv2.resize(attack.crop_bgr[cut], inside[covered].shape[::-1])
    return composite, inside


def _face_window(view: View, growth: float) -> tuple[slice, slice]:
    face, side = view.face, len(view.crop_bgr)
    grown = Box.around(*face.centre, growth * face.w + 2, growth * face.h + 2)
    x, y, w, h = grown.intersection(Box(0, 0, side, side))
    return slice(y, y + h), slice(x, x + w)


def add_moire(picture_bgr: Image, rng: Generator) -> tuple[Image, Image]:
    """The picture under the interference of two gratings of similar frequency, and its map.

    Our reading: the map is the pattern's magnitude, since a signed one would average away.
    """
    rows, columns = np.indices(picture_bgr.shape[:2], np.float32)[..., None]
    frequency, angle = rng.uniform(0.8, 2.8), rng.uniform(0, np.pi)
    pattern = smooth_field(rng, picture_bgr.shape) * np.float32(rng.uniform(10, 60) / 255)
    for _ in range(2):
        turned, step = angle + rng.normal(0, 0.12), frequency * rng.uniform(0.88, 1.12)
        across, down, bend = np.array(
            [step * np.cos(turned), step * np.sin(turned), rng.normal(0, 0.001)], np.float32
        )
        # A screen's red, green and blue stripes lie side by side, which colours the fringes.
        phases = (rng.uniform(0, 7) + rng.uniform(0, 2) * np.arange(3)).astype(np.float32)
        pattern *= np.cos(across * columns + down * rows + bend * rows * columns + phases)
    patterned = np.clip(picture_bgr + pattern + 0.5, 0, 255).astype(np.uint8)
    return patterned, moire_magnitude(cv2.absdiff(patterned, picture_bgr))


def moire_magnitude(difference_levels: Image) -> Image:
    return np.asarray(np.abs(difference_levels).mean(2, np.float32) / FULL_MOIRE_LEVELS)


def add_reflection(picture_bgr: Image, mirrored_bgr: Image, rng: Generator) -> tuple[Image, Image]:
    """The picture behind glass that mirrors a room and lamps, and the grey layer this adds."""
    mirrored = cv2.GaussianBlur(mirrored_bgr, (0, 0), rng.uniform(0.5, 3)).astype(np.float32) / 255
    # Glass returns a few percent of the light, so only a scene's bright parts show.
    light = (mirrored**_GAMMA - rng.uniform(0, 0.4)).clip(0) * rng.uniform(0.1, 0.9)
    light *= smooth_field(rng, picture_bgr.shape) / 255
    lamps, side = np.zeros_like(light), len(light)
    for _ in range(rng.integers(0, 3)):
        axes = side * rng.uniform(0.05, 0.7), side * rng.uniform(0.01, 0.12)
        shape = tuple(rng.uniform(0, side, 2)), axes, rng.uniform(0, 180)
        cv2.ellipse(lamps, shape, (rng.uniform(0.05, 0.5),) * 3, -1)
    light += cv2.GaussianBlur(lamps, (0, 0), rng.uniform(0.4, 1.5))
    behind = picture_bgr.astype(np.float32) / 255
    seen = (behind**_GAMMA + light).clip(0, 1) ** (1 / _GAMMA)
    return (255 * seen + 0.5).astype(np.uint8), (seen - behind).mean(2).clip(0)
