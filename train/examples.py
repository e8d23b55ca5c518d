"""Augmented crops of bona fide faces, real attacks and simulated ones."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.errors import DataError
from sdk.labels import Label
from sdk.preprocess import Crop, Image, crop_face, crop_region
from train.camera_effects import photograph, saturate, shade
from train.pictures import Picture, Pool
from train.recipes import StudentRecipe
from train.simulated_attacks import simulate_attack, simulate_close_screen, simulate_paper_mask
from train.surroundings import draw_fingers, furnish, transplant

_SWAPPED_CHANNELS_SHARE = 0.04
_TRANSPLANTED_SHARE = 0.22
_SCREEN_SHARE = 0.55
_PAPER_MASK_SHARE = 0.06
_SOURCE_BALANCE = 0.5
_CLOSEST_CONTEXT = 1.5


class Examples:
    def __init__(self, recipe: StudentRecipe, train: Sequence[Picture]) -> None:
        self._recipe = recipe
        self._bona_fide, self._attacks = (
            Pool([p for p in train if p.sample.label is label], balance=_SOURCE_BALANCE)
            for label in (Label.BONA_FIDE, Label.ATTACK)
        )
        self._things = Pool([p for p in train if p.sample.label is Label.NO_FACE])
        if not (self._bona_fide and self._attacks):
            raise DataError(
                f"Training found {len(self._bona_fide)} bona fide and {len(self._attacks)} attack "
                "faces; it needs both kinds."
            )

    def draw(self, rng: Generator, *, live: bool) -> Image:
        """One augmented crop, at the model's size."""
        return cv2.resize(self.scene(rng, live=live), (self._recipe.size_px,) * 2)

    def scene(self, rng: Generator, *, live: bool) -> Image:
        """A square of some size. Everything after the choice of subject is blind to the label."""
        size_px = self._recipe.size_px
        view = Crop(min(1024, round(size_px * rng.uniform(0.8, 2.0))), self._context(rng))
        if live:
            scene = self._person(view, rng)
        elif rng.random() < _SWAPPED_CHANNELS_SHARE:
            # An integrator who passes RGB for BGR must not make attacks easier.
            pool = self._bona_fide if rng.random() < 0.5 else self._attacks
            scene = cv2.cvtColor(_view(pool.draw(rng), view, rng)[0], cv2.COLOR_BGR2RGB)
        elif rng.random() < self._recipe.simulated_share:
            scene = self._simulated(view, rng)
        else:
            scene = self._attack(view, rng)
        if rng.random() < 0.5:
            scene = cv2.flip(scene, 1)
        if rng.random() < 0.5:
            turn = cv2.getRotationMatrix2D((view.size_px / 2,) * 2, rng.normal(0, 6), 1.05)
            scene = cv2.warpAffine(scene, turn, scene.shape[:2], borderMode=cv2.BORDER_REFLECT)
        return photograph(scene, rng)

    def _context(self, rng: Generator) -> float:
        """Often less than the model's own, as when a face is close, so distance is no cue."""
        context = self._recipe.context
        if rng.random() < 0.25:
            return rng.uniform(min(_CLOSEST_CONTEXT, context), context)
        return context * rng.uniform(0.85, 1.15)

    def _person(self, view: Crop, rng: Generator) -> Image:
        """A bona fide scene, often with more behind the person than there was."""
        [own_rng] = rng.spawn(1)
        if own_rng.random() < _TRANSPLANTED_SHARE:
            return self._transplanted(view, own_rng)
        scene, face = _view(self._bona_fide.draw(rng), view, rng)
        if rng.random() < self._recipe.furnished_share:
            scene = furnish(scene, face, self._backdrop(view, rng), rng)
        if rng.random() < 0.1:
            x, y = face.centre + face.size * rng.uniform((0.6, 0), (1.2, 1)) * (
                rng.choice((-1, 1)),
                1,
            )
            thickness = face.size * rng.uniform(0.12, 0.25)
            draw_fingers(scene, [(x, y + n * thickness) for n in range(4)], thickness, rng)
        return scene

    def _transplanted(self, view: Crop, rng: Generator) -> Image:
        """Only replays show varied people, from afar, in vivid places; this shows them live too."""
        picture = self._bona_fide.pictures[int(rng.integers(len(self._bona_fide)))]
        backdrop = self._backdrop(view, rng)
        if rng.random() < 0.4:
            wall = np.full_like(backdrop, rng.uniform(60, 250) * rng.uniform(0.45, 1, 3))
            backdrop = shade(wall, rng, rng.uniform(0.05, 0.5))
        side = view.size_px / view.context
        x, y = view.size_px * rng.normal((0.5, 0.5), 0.08)
        scene = transplant(picture.frame_bgr(), picture.box, backdrop, Box.around(x, y, side, side))
        if rng.random() < 0.5:
            scene = furnish(scene, Box.around(x, y, side, side), self._backdrop(view, rng), rng)
        return saturate(scene, rng.uniform(0.8, 1.4))

    def _backdrop(self, view: Crop, rng: Generator) -> Image:
        if self._things and rng.random() < 0.6:
            return cv2.resize(self._things.draw(rng).frame_bgr(), (view.size_px, view.size_px))
        return cv2.flip(_view(self._bona_fide.draw(rng), view, rng, wander=2.0)[0], 0)

    def _attack(self, view: Crop, rng: Generator) -> Image:
        picture = self._attacks.draw(rng)
        scene, _ = _view(picture, view, rng)
        if picture.sample.columns.get("framing") == "cutout":
            # Its black background would otherwise be the cue.
            figure = cv2.medianBlur(cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY), 5) > 8
            scene = np.where(figure[..., None], scene, self._backdrop(view, rng))
        return scene

    def _simulated(self, view: Crop, rng: Generator) -> Image:
        if rng.random() < self._recipe.edgeless_share:
            return simulate_close_screen(self._person(view, rng), rng)
        shown = self._bona_fide.draw(rng)
        portrait, face = shown.frame_bgr(), shown.box
        if rng.random() < _PAPER_MASK_SHARE:
            wearer, worn_at = _view(self._bona_fide.draw(rng), view, rng)
            return simulate_paper_mask(portrait, face, wearer, worn_at, rng)
        room, _ = _view(self._bona_fide.draw(rng), view, rng, wander=1.0)
        if rng.random() < 0.2:
            room = self._backdrop(view, rng)
        # A portrait with little around its face is seen that closely as an attack too.
        context = min(view.context, min(portrait.shape[:2]) / face.size * rng.uniform(1, 1.4))
        side = view.size_px / context
        centre = view.size_px * rng.normal(0.5, 0.06, 2)
        placed = Box.around(centre[0], centre[1], side, side)
        screen = rng.random() < _SCREEN_SHARE
        return simulate_attack(portrait, face, room, placed, rng, screen=screen)


def _view(
    picture: Picture, view: Crop, rng: Generator, *, wander: float | None = None
) -> tuple[Image, Box]:
    """The crop about a point near the face, and where the face is in it."""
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
    return crop_face(frame_bgr, aim, view), seen
