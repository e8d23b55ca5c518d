"""The papers' training pictures. Neither names its augmentation: ours is a flip and box jitter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
from numpy.random import Generator

from sdk.box import Box
from sdk.errors import DataError
from sdk.labels import Label
from sdk.preprocess import Crop, Image, crop_face, crop_region
from train.pictures import Picture, Pool

_SHIFT, _ZOOM = 0.06, 0.1


class View(NamedTuple):
    """A crop, and the region of the picture's frame that it shows."""

    picture: Picture
    region: Box
    crop_bgr: Image

    @property
    def face(self) -> Box:
        """The face's box, in the crop's pixels."""
        scale, (x, y, w, h) = len(self.crop_bgr) / self.region.w, self.picture.box
        placed = x - self.region.x, y - self.region.y, w, h
        return Box(*(round(scale * length) for length in placed))


def view_of(picture: Picture, crop: Crop, box: Box | None = None) -> View:
    frame_bgr, box = picture.frame_bgr(), box or picture.box
    region = crop_region(frame_bgr.shape, box, crop.context)
    return View(picture, region, crop_face(frame_bgr, box, crop))


class JitteredExamples:
    def __init__(self, crop: Crop, train: Sequence[Picture]) -> None:
        self._crop = crop
        self.bona_fide, self.attacks = (
            Pool([picture for picture in train if picture.sample.label is label])
            for label in (Label.BONA_FIDE, Label.ATTACK)
        )
        if not (self.bona_fide and self.attacks):
            raise DataError(
                f"The training split has {len(self.bona_fide)} bona fide faces and "
                f"{len(self.attacks)} attacks; add the missing kind."
            )

    def view(self, rng: Generator, *, live: bool) -> View:
        picture = (self.bona_fide if live else self.attacks).draw(rng)
        face, zoom = picture.box, rng.uniform(1 - _ZOOM, 1 + _ZOOM)
        x, y = face.centre + rng.uniform(-_SHIFT, _SHIFT, 2) * face.size
        return view_of(picture, self._crop, Box.around(x, y, zoom * face.w, zoom * face.h))

    def draw(self, rng: Generator, *, live: bool) -> Image:
        crop_bgr = self.view(rng, live=live).crop_bgr
        return cv2.flip(crop_bgr, 1) if rng.random() < 0.5 else crop_bgr
