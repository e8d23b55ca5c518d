"""Scenes in which the easy cues mislead.

In the plain examples, hands, haze and edges mostly come with attacks, and clear colour mostly with
people. Here people gesture in dim, hazy rooms at the side of the frame, and screens are clear.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box, Face
from sdk.preprocess import Crop, crop_region
from train.camera_effects import film_poorly, light_face
from train.examples import SOURCE_BALANCE, Examples, placed_in
from train.pictures import Picture, Pool
from train.recipes import StudentRecipe
from train.scenes import Scene, cut, room_around
from train.simulated_attacks import simulate_clear_screen
from train.surroundings import raise_hand, step_back, transplant

_HAND_SHARE, _LAMP_SHARE, _OFF_CENTRE_SHARE = 0.35, 0.18, 0.35
_POOR_CAMERA_SHARE = 0.45
_LIFTED_SHARE, _CLEAR_SCREEN_SHARE = 0.25, 0.6
_STEPPED_BACK_SHARE, _LEAST_ROOM_TO_STRETCH = 0.4, 1.9


class HardExamples(Examples):
    def __init__(self, recipe: StudentRecipe, train: Sequence[Picture], *, context: float) -> None:
        super().__init__(recipe, train, context=context)
        self._bona_fide, self._attacks = (
            _FartherOff(pool.pictures, balance=SOURCE_BALANCE)
            for pool in (self._bona_fide, self._attacks)
        )

    def scene(self, rng: Generator, *, live: bool) -> Scene:
        scene = super().scene(rng, live=live)
        if rng.random() < _OFF_CENTRE_SHARE:
            scene = _off_centre(scene, self._recipe.context, rng)
        if rng.random() < _POOR_CAMERA_SHARE:
            scene = scene._replace(bgr=film_poorly(scene.bgr, rng))
        return scene

    def _person(self, picture: Picture, view: Crop, rng: Generator) -> Scene:
        return _at_home(super()._person(picture, view, rng), rng)

    def _transplanted(self, picture: Picture, view: Crop, rng: Generator) -> Scene:
        return _at_home(super()._transplanted(picture, view, rng), rng)

    def _attack(self, view: Crop, rng: Generator) -> Scene:
        """Some replayed people are lifted off their screens, so that only their own look tells."""
        picture = self._attacks.draw(rng)
        if rng.random() >= _LIFTED_SHARE or picture.sample.columns.get("framing") == "cutout":
            return super()._attack(view, rng)
        backdrop = simulate_clear_screen(self._backdrop(view, rng), rng)
        if rng.random() < 0.3:
            backdrop = cv2.flip(cut(picture, Crop(view.size_px, 1.5), rng, wander=1.0).bgr, 0)
        placed = placed_in(view, picture.box, rng)
        return Scene(transplant(picture.frame_bgr(), picture.box, backdrop, placed), placed)

    def _edgeless(self, shown: Scene, view: Crop, rng: Generator) -> Scene:
        if rng.random() < _CLEAR_SCREEN_SHARE:
            return shown._replace(bgr=simulate_clear_screen(shown.bgr, rng))
        return super()._edgeless(shown, view, rng)


class _FartherOff(Pool):
    """People sit nearer to a webcam than replayed faces seem to, which must not become a cue."""

    def draw(self, rng: Generator, *, evenly: bool = False) -> Picture:
        picture = super().draw(rng, evenly=evenly)
        if rng.random() >= _STEPPED_BACK_SHARE or room_around(picture) < _LEAST_ROOM_TO_STRETCH:
            return picture
        frame_bgr, face = step_back(picture.frame_bgr(), picture.box, rng.uniform(1.7, 3.2))
        return replace(picture, faces=(Face(face),), kept=frame_bgr)


def _at_home(scene: Scene, rng: Generator) -> Scene:
    frame_bgr, face = scene
    if rng.random() < _HAND_SHARE:
        frame_bgr = raise_hand(frame_bgr, face, rng)
    if rng.random() < _LAMP_SHARE:
        frame_bgr = light_face(frame_bgr, face, rng)
    return Scene(frame_bgr, face)


def _off_centre(scene: Scene, context: float, rng: Generator) -> Scene:
    """The scene as a frame that ends just past the face, so that the crop must slide."""
    frame_bgr, face = scene
    context = min(context * rng.uniform(1, 1.15), len(frame_bgr) / face.size)
    slack = max(0.0, (context - 1.1) / 2) * face.size
    x, y = face.centre + slack * rng.uniform((-1, -0.7), (1, 1))
    left, top, side, _ = crop_region(frame_bgr.shape, Box.around(x, y, face.w, face.h), context)
    return Scene(
        np.ascontiguousarray(frame_bgr[top : top + side, left : left + side]),
        face._replace(x=face.x - left, y=face.y - top),
    )
