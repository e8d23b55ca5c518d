"""Training frames for the finder: several pictures in one, so that it learns second faces."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Image
from train.camera_effects import photograph, saturate
from train.pictures import Pool

_SMALLEST_FACE_PX = 11


class PastedFace(NamedTuple):
    """Centre and size in the collage. A tiny or half-hidden face is not `required`."""

    x: float
    y: float
    w: float
    h: float
    turn: float
    required: bool


class Collage:
    def __init__(self, faces: Pool, face_free: Pool) -> None:
        self._faces, self._face_free = faces, face_free

    def compose(self, width: int, height: int, rng: Generator) -> tuple[Image, list[PastedFace]]:
        whole = Box(0, 0, width, height)
        canvas = self._clutter(width, height, rng)
        faces: list[PastedFace] = []
        if rng.random() < 0.68:
            faces = self._paste_person(canvas, whole, rng)
        for _ in range(rng.choice(3, p=(0.5, 0.35, 0.15))):
            w, h = (round(length * rng.uniform(0.2, 0.6)) for length in (width, height))
            patch = Box(int(rng.integers(width - w)), int(rng.integers(height - h)), w, h)
            faces = [seen for face in faces if (seen := _showing(face, 1 - _inside(face, patch)))]
            # Patches hold clutter as often as people, so their edges are no cue.
            if rng.random() < 0.5:
                faces += self._paste_person(canvas, patch, rng)
            else:
                canvas[patch.y : patch.y + h, patch.x : patch.x + w] = self._clutter(w, h, rng)
        if rng.random() < 0.07:
            canvas = saturate(canvas, 0)
        return (photograph(canvas, rng) if rng.random() < 0.75 else canvas), faces

    def _clutter(self, width: int, height: int, rng: Generator) -> Image:
        if rng.random() < 0.12:
            # Upside-down people have a face's colours without its layout: hard negatives.
            picture = self._faces.draw(rng).frame_bgr()
            angle = rng.normal(180, 20)
        else:
            picture = self._face_free.draw(rng).frame_bgr()
            angle = rng.normal(0, 10) if rng.random() < 0.6 else rng.uniform(0, 360)
        rows, columns = picture.shape[:2]
        scale = math.sqrt(width * height / (rows * columns)) * math.exp(rng.uniform(-0.3, 1.1))
        anchor = rng.uniform(0.3, 0.7, 2) * (columns, rows)
        move = _placement(anchor, (width / 2, height / 2), scale, angle, rng, stretch=0.2)
        clutter = cv2.warpAffine(picture, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
        if rng.random() < 0.3:
            clutter = cv2.transform(clutter, np.eye(3)[rng.permutation(3)])
        return clutter

    def _paste_person(self, canvas: Image, patch: Box, rng: Generator) -> list[PastedFace]:
        picture = self._faces.draw(rng)
        frame_bgr, main = picture.frame_bgr(), picture.box
        rows, columns = frame_bgr.shape[:2]
        if rng.random() < 0.45:
            scale = max(patch.w / columns, patch.h / rows) * math.exp(rng.uniform(-0.1, 0.15))
        else:
            largest = max(_SMALLEST_FACE_PX, 0.85 * min(patch.w, patch.h))
            scale = (
                math.exp(rng.uniform(math.log(_SMALLEST_FACE_PX), math.log(largest))) / main.size
            )
        extent = np.array([patch.w, patch.h])
        margin = np.minimum(0.35 * scale * np.array([main.w, main.h]), extent / 2)
        if rng.random() < 0.5:
            centre = extent / 2 + (main.centre - np.array([columns, rows]) / 2) * scale
            centre = np.clip(centre + rng.normal(0, 0.04, 2) * extent, margin, extent - margin)
        else:
            centre = rng.uniform(margin, extent - margin)
        move = _placement(main.centre, centre, scale, rng.normal(0, 9), rng, stretch=0.06)
        window = canvas[patch.y : patch.y + patch.h, patch.x : patch.x + patch.w]
        window[:] = cv2.warpAffine(
            frame_bgr, move, (patch.w, patch.h), window.copy(), borderMode=cv2.BORDER_TRANSPARENT
        )
        faces = []
        for box, turn, _ in picture.faces:
            x, y = move @ (*box.centre, 1) + (patch.x, patch.y)
            w, h = np.hypot(*move[:, :2]) * (box.w, box.h)
            face = PastedFace(x, y, w, h, turn, required=math.sqrt(w * h) >= _SMALLEST_FACE_PX - 1)
            if seen := _showing(face, _inside(face, patch)):
                faces.append(seen)
        return faces


def _placement(
    anchor: Image | tuple[float, float],
    target: Image | tuple[float, float],
    scale: float,
    angle: float,
    rng: Generator,
    *,
    stretch: float,
) -> Image:
    """An affine map that takes `anchor` to `target`, mirrored half of the time."""
    widen = math.exp(rng.normal(0, stretch))
    turn = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2]
    linear = turn * (widen if rng.random() < 0.5 else -widen, 1)
    return np.column_stack([linear, np.asarray(target) - linear @ anchor])


def _inside(face: PastedFace, patch: Box) -> float:
    box = Box.around(*face[:4])
    return box.intersection(patch).area / max(1, box.area)


def _showing(face: PastedFace, share: float) -> PastedFace | None:
    """The face's label when only `share` of it can be seen."""
    return None if share < 0.15 else face._replace(required=face.required and share > 0.65)
