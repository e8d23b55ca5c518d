"""Moving colours and faces between scenes, so that neither tells who is in the picture."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Image
from train.camera_effects import saturate, tone
from train.scenes import Scene

_MOST_CONTRAST_CHANGE = 1.6
# Blue, green and red gains of gilt, bronze, verdigris, terracotta and sandstone.
_MATERIALS = ((0.3, 0.8, 1.1), (0.45, 0.6, 0.7), (0.6, 0.7, 0.55), (0.5, 0.65, 1), (0.8, 0.92, 1))


def borrow_colours(scene: Scene, donor: Scene, amount: float) -> Scene:
    """The scene with its face's mean and contrast moved towards those of the donor's."""
    (own_mean, own_spread), (mean, spread) = (_face_levels(each) for each in (scene, donor))
    contrast = np.clip(spread / own_spread, 1 / _MOST_CONTRAST_CHANGE, _MOST_CONTRAST_CHANGE)
    levels = np.arange(256)[:, None]
    curve = levels + amount * ((levels - own_mean) * contrast + mean - levels)
    return scene._replace(bgr=cv2.LUT(scene.bgr, curve.clip(0, 255).astype(np.uint8)[:, None]))


def with_face_of(scene: Scene, other: Scene) -> Scene:
    """The scene showing another's face, in its own light."""
    other = borrow_colours(other, scene, 0.8)
    scale = scene.face.size / other.face.size
    shift = np.array(scene.face.centre) - scale * np.array(other.face.centre)
    shape = scene.bgr.shape[1::-1]
    move = np.column_stack([scale * np.eye(2), shift])
    moved = cv2.warpAffine(other.bgr, move, shape, borderMode=cv2.BORDER_REPLICATE)
    oval = scene.face.centre, (scene.face.w, scene.face.h), 0
    mask = cv2.ellipse(np.zeros(scene.bgr.shape[:2], np.uint8), oval, (255,), -1)
    feather = 2 * round(scene.face.size / 10) + 1
    cover = cv2.blur(mask, (feather, feather)).astype(np.float32) / 255
    return scene._replace(bgr=cv2.blendLinear(moved, scene.bgr, cover, 1 - cover))


def cast_in_material(figure_bgr: Image, rng: Generator) -> Image:
    """A sculpture in another metal or stone."""
    material = np.array(_MATERIALS[rng.integers(len(_MATERIALS))]) * rng.uniform(0.8, 1.3)
    return tone(saturate(figure_bgr, 0.3), gain=material, gamma=rng.uniform(0.8, 1.6))


def _face_levels(scene: Scene) -> tuple[Image, Image]:
    x, y, w, h = scene.face.intersection(Box(0, 0, *scene.bgr.shape[1::-1]))
    mean, spread = cv2.meanStdDev(scene.bgr[y : y + h, x : x + w] if w * h else scene.bgr)
    return mean.ravel(), spread.ravel() + 1
