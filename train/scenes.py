"""Square frames cut about a face, and the camera that films them."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Crop, Image, crop_face, crop_region
from train.camera_effects import photograph
from train.pictures import Picture

_BOX_SCALE_SPREAD, _BOX_SHIFT_SPREAD = 0.07, 0.06


class Scene(NamedTuple):
    """A frame and its face. Each model takes its own crop of it, as it would of a camera's."""

    bgr: Image
    face: Box

    def crop(self, crop: Crop) -> Image:
        return crop_face(self.bgr, self.face, crop)


def room_around(picture: Picture) -> float:
    """The widest square that the picture holds, in faces."""
    return float(min(picture.frame_bgr().shape[:2]) / picture.box.size)


def cut(picture: Picture, view: Crop, rng: Generator, *, wander: float | None = None) -> Scene:
    """The square about a point near the face."""
    frame_bgr, face = picture.frame_bgr(), picture.box
    wander = wander or (0.1 if rng.random() < 0.7 else 0.35)
    aim_x, aim_y = face.centre + rng.normal(0, wander * face.size, 2)
    aim = Box.around(aim_x, aim_y, face.w, face.h)
    region = crop_region(frame_bgr.shape, aim, view.context)
    if wander < 1 and region.intersection(face).area < 0.9 * face.area:
        aim, region = face, crop_region(frame_bgr.shape, face, view.context)
    scale = view.size_px / region.w
    (x, y), w, h = face.centre, max(2, face.w * scale), max(2, face.h * scale)
    seen = Box.around((x - region.x) * scale, (y - region.y) * scale, w, h)
    return Scene(crop_face(frame_bgr, aim, view), seen)


def film(scene: Scene, rng: Generator) -> Scene:
    """The scene through some other camera, with a box as loose as a finder's."""
    frame_bgr, face = scene
    side, (x, y) = len(frame_bgr), face.centre
    if rng.random() < 0.5:
        frame_bgr, x = cv2.flip(frame_bgr, 1), side - x
    if rng.random() < 0.5:
        turn = cv2.getRotationMatrix2D((x, y), rng.normal(0, 6), 1.04)
        frame_bgr = cv2.warpAffine(frame_bgr, turn, (side, side), borderMode=cv2.BORDER_REFLECT)
    x, y = rng.normal((x, y), _BOX_SHIFT_SPREAD * face.size)
    w, h = np.maximum(2, np.array([face.w, face.h]) * np.exp(rng.normal(0, _BOX_SCALE_SPREAD)))
    return Scene(photograph(frame_bgr, rng), Box.around(x, y, w, h))
