"""Augmented scenes of bona fide faces, real attacks and simulated ones."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.errors import DataError
from sdk.labels import Label
from sdk.preprocess import Crop, Image
from train.camera_effects import saturate, shade
from train.pictures import Picture, Pool
from train.recipes import StudentRecipe
from train.recolouring import borrow_colours, cast_in_material, with_face_of
from train.scenes import Scene, cut, film, room_around
from train.simulated_attacks import (
    simulate_attack,
    simulate_close_print,
    simulate_close_screen,
    simulate_paper_mask,
)
from train.surroundings import draw_fingers, furnish, transplant

_SWAPPED_CHANNELS_SHARE = 0.04
_TRANSPLANTED_SHARE = 0.22
_SCREEN_SHARE = 0.55
_PAPER_MASK_SHARE = 0.06
_OTHER_FACE_SHARE = 0.3
SOURCE_BALANCE = 0.5
_CLOSE_SHARE, _CLOSEST_CONTEXT = 0.18, 1.3


class Examples:
    """`context` is the widest that any model will crop, if that is wider than the recipe's."""

    def __init__(
        self, recipe: StudentRecipe, train: Sequence[Picture], *, context: float = 0.0
    ) -> None:
        self._recipe, self._context = recipe, max(context, recipe.context)
        self._bona_fide, self._attacks = (
            Pool([p for p in train if p.sample.label is label], balance=SOURCE_BALANCE)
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
        return self.scene(rng, live=live).crop(self._recipe.crop)

    def scene(self, rng: Generator, *, live: bool) -> Scene:
        """The framing is drawn before the label, and the camera after it, so neither is a cue.

        Portraits have little room about the face. Were attacks not cut as tightly as they are,
        whatever filled the frame would be learnt as live, a screen held close included.
        """
        transplanted = rng.random() < _TRANSPLANTED_SHARE
        person = self._bona_fide.draw(rng, evenly=transplanted)
        view = self._view(rng, room=np.inf if transplanted else room_around(person))
        show_person = self._transplanted if transplanted else self._person
        if live:
            scene = show_person(person, view, rng)
        elif rng.random() < _SWAPPED_CHANNELS_SHARE:
            # An integrator who passes RGB for BGR must not make attacks easier.
            scene = cut(person if rng.random() < 0.5 else self._attacks.draw(rng), view, rng)
            scene = scene._replace(bgr=cv2.cvtColor(scene.bgr, cv2.COLOR_BGR2RGB))
        elif rng.random() >= self._recipe.simulated_share:
            scene = self._attack(view, rng)
        elif rng.random() < self._recipe.edgeless_share:
            scene = self._edgeless(show_person(person, view, rng), view, rng)
        else:
            scene = self._held_up(person, view, rng)
        return film(scene, rng)

    def as_it_is(self, picture: Picture, rng: Generator) -> Scene:
        """A scene of any picture, with no change that could alter its label."""
        return film(cut(picture, self._view(rng, room=room_around(picture)), rng), rng)

    def _view(self, rng: Generator, *, room: float) -> Crop:
        own = self._recipe.context
        context = 1.15 * self._context
        if rng.random() < _CLOSE_SHARE:
            context = rng.uniform(min(_CLOSEST_CONTEXT, own), own)
        context = float(np.clip(min(context, room), 1, 8))
        side_px = self._recipe.size_px * rng.uniform(0.8, 2.0) * max(1, context / own)
        return Crop(min(1024, round(side_px)), context)

    def _person(self, picture: Picture, view: Crop, rng: Generator) -> Scene:
        """A bona fide scene, often with more behind the person than there was."""
        scene, face = cut(picture, view, rng)
        if rng.random() < self._recipe.furnished_share:
            scene = furnish(scene, face, self._backdrop(view, rng), rng)
        if rng.random() < 0.1:
            reach = rng.uniform((0.6, 0), (1.2, 1)) * (rng.choice((-1, 1)), 1)
            x, y = face.centre + face.size * reach
            thickness = face.size * rng.uniform(0.12, 0.25)
            draw_fingers(scene, [(x, y + n * thickness) for n in range(4)], thickness, rng)
        return Scene(scene, face)

    def _transplanted(self, picture: Picture, view: Crop, rng: Generator) -> Scene:
        """Only replays show varied people, from afar, in vivid places; this shows them live too."""
        backdrop = self._backdrop(view, rng)
        if rng.random() < 0.4:
            wall = np.full_like(backdrop, rng.uniform(60, 250) * rng.uniform(0.45, 1, 3))
            backdrop = shade(wall, rng, rng.uniform(0.05, 0.5))
        placed = placed_in(view, picture.box, rng)
        scene = transplant(picture.frame_bgr(), picture.box, backdrop, placed)
        if rng.random() < 0.5:
            scene = furnish(scene, placed, self._backdrop(view, rng), rng)
        return Scene(saturate(scene, rng.uniform(0.8, 1.4)), placed)

    def _backdrop(self, view: Crop, rng: Generator) -> Image:
        if self._things and rng.random() < 0.6:
            return cv2.resize(self._things.draw(rng).frame_bgr(), (view.size_px, view.size_px))
        return cv2.flip(cut(self._bona_fide.draw(rng), view, rng, wander=2.0).bgr, 0)

    def _attack(self, view: Crop, rng: Generator) -> Scene:
        picture = self._attacks.draw(rng)
        scene = cut(picture, view, rng)
        if picture.sample.columns.get("framing") == "cutout":
            # Its black background would otherwise be the cue.
            figure = cv2.medianBlur(cv2.cvtColor(scene.bgr, cv2.COLOR_BGR2GRAY), 5) > 8
            statue = cast_in_material(scene.bgr, rng) if rng.random() < 0.5 else scene.bgr
            backdrop = self._backdrop(view, rng)
            if rng.random() < 0.4:
                backdrop = shade(np.full_like(backdrop, rng.uniform(20, 240)), rng, 0.3)
            return scene._replace(bgr=np.where(figure[..., None], statue, backdrop))
        if rng.random() < _OTHER_FACE_SHARE * self._recipe.simulated_share:
            return with_face_of(scene, cut(self._bona_fide.draw(rng, evenly=True), view, rng))
        return scene

    def _edgeless(self, shown: Scene, view: Crop, rng: Generator) -> Scene:
        if rng.random() < 0.2:
            return shown._replace(bgr=simulate_close_print(shown.bgr, rng))
        real = self._attacks.draw(rng)
        borrows = rng.random() < 0.5 and real.sample.columns.get("framing") != "cutout"
        if borrows:
            shown = borrow_colours(shown, cut(real, view, rng), rng.uniform(0.7, 1))
        return shown._replace(bgr=simulate_close_screen(shown.bgr, rng, backlit=not borrows))

    def _held_up(self, shown: Picture, view: Crop, rng: Generator) -> Scene:
        portrait, face = shown.frame_bgr(), shown.box
        if rng.random() < _PAPER_MASK_SHARE:
            wearer, worn_at = cut(self._bona_fide.draw(rng), view, rng)
            return Scene(simulate_paper_mask(portrait, face, wearer, worn_at, rng), worn_at)
        room = cut(self._bona_fide.draw(rng), view, rng, wander=1.0).bgr
        if rng.random() < 0.2:
            room = self._backdrop(view, rng)
        placed, screen = placed_in(view, face, rng), rng.random() < _SCREEN_SHARE
        return Scene(simulate_attack(portrait, face, room, placed, rng, screen=screen), placed)


def placed_in(view: Crop, face: Box, rng: Generator) -> Box:
    """A box of the face's shape, near the middle of the view."""
    scale = view.size_px / view.context / face.size
    x, y = view.size_px * rng.normal(0.5, 0.05, 2)
    return Box.around(x, y, max(2, face.w * scale), max(2, face.h * scale))
