"""Scenes with no label, between and beyond the training pictures.

A student that agrees with its teachers only on a few rooms is free to differ in any other. These
hold it to them more widely (Beyer et al., Knowledge distillation: a good teacher is patient and
consistent).
"""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Crop
from train.camera_effects import smooth_field
from train.pictures import Picture
from train.scenes import Scene, film

_KEPT_ABOUT_FACE = 0.75


def blend(scene: Scene, other: Scene, rng: Generator) -> Scene:
    """The other scene shows faintly through this one, or takes over patches around its face."""
    frame_bgr, face = scene
    other_bgr = cv2.resize(other.bgr, frame_bgr.shape[1::-1])
    if rng.random() < 0.5:
        share = rng.uniform(0, 0.5)
        return Scene(cv2.addWeighted(frame_bgr, 1 - share, other_bgr, share, 0), face)
    field = smooth_field(rng, frame_bgr.shape, cells=int(rng.integers(2, 5)))[..., 0]
    patches = np.clip((field.astype(np.float32) - 128) / rng.uniform(8, 60) + 0.5, 0, 1)
    head, (x, y) = np.zeros_like(patches), face.centre
    axes = round(_KEPT_ABOUT_FACE * face.w), round(_KEPT_ABOUT_FACE * face.h)
    cv2.ellipse(head, (round(x), round(y)), axes, 0, 0, 360, (1,), cv2.FILLED)
    patches *= 1 - cv2.blur(head, (9, 9))
    return Scene(cv2.blendLinear(frame_bgr, other_bgr, 1 - patches, patches), face)


def stray(picture: Picture, crop: Crop, rng: Generator) -> Scene:
    """Any square of a picture, as though a face were in its middle."""
    frame_bgr, side_px = picture.frame_bgr(), round(1.4 * crop.size_px)
    side = max(1, int(min(frame_bgr.shape[:2]) * rng.uniform(0.3, 1)))
    top, left = (rng.integers(length - side + 1) for length in frame_bgr.shape[:2])
    square = cv2.resize(frame_bgr[top : top + side, left : left + side], (side_px, side_px))
    size = side_px / crop.context
    return film(Scene(square, Box.around(side_px / 2, side_px / 2, 0.8 * size, size)), rng)
