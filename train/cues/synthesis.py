"""Pictures with a known cue: a pasted face, an added moiré pattern, an added reflection."""

from __future__ import annotations

import math

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Image
from train.camera_effects import smooth_field
from train.cues.lookalikes import outline
from train.jitter import View

# A pattern of this mean magnitude, in grey levels, is 1 on a moiré map.
FULL_MOIRE_LEVELS = 20.0
# A reflection that adds this many grey levels is 1 on a reflection map.
FULL_REFLECTION_LEVELS = 64.0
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


def add_screen_moire(picture_bgr: Image, rng: Generator) -> tuple[Image, Image]:
    """The picture with the aliases of a screen's sub-pixels on a Bayer sensor, and their map.

    Beyond the paper. Unlike its gratings, these scale with the picture's light and are coloured
    by demosaicing.
    """
    side = len(picture_bgr)
    sensor_px = 2 * round(side * rng.uniform(0.35, 0.7))
    y, x = np.indices((sensor_px, sensor_px), np.float32) - sensor_px / 2
    # Fringes are broad where the screen's pitch nears that of the photosites, or of one colour's.
    cycles_per_px = float(rng.choice((0.5, 1.0, rng.uniform(0.3, 1))) + rng.normal(0, 0.06))
    angle, *slant, barrel = rng.normal(0, (0.12, 4e-4, 4e-4, 3e-6)).tolist()
    radians = (
        2 * np.pi * cycles_per_px / (1 + slant[0] * x + slant[1] * y + barrel * (x * x + y * y))
    )
    across, down = (
        radians * (math.cos(turned) * x + math.sin(turned) * y) + rng.uniform(0, 7)
        for turned in (angle, angle + np.pi / 2)
    )
    if rng.random() < 0.5:
        across, down = down, across
    filters = np.tile(np.array([[0, 1], [1, 2]], np.float32), (sensor_px // 2, sensor_px // 2))
    # The coloured stripes run one way, and the dark gaps between rows the other.
    light = np.cos(across + 2 * np.pi / 3 * filters) * rng.uniform(0.4, 1)
    light += np.cos(down) * rng.uniform(0, 1)
    mosaic = (2**15 + 2**13 * light).astype(np.uint16)
    aliases = cv2.cvtColor(mosaic, cv2.COLOR_BayerRG2BGR).astype(np.float32) / 2**13 - 4
    focus = 0.4 + smooth_field(rng, picture_bgr.shape) / np.float32(255)
    contrast = cv2.resize(aliases, (side, side)) * focus * rng.uniform(0.1, 0.35)
    patterned = np.clip(picture_bgr * (1 + contrast) + 0.5, 0, 255).astype(np.uint8)
    return patterned, moire_magnitude(cv2.absdiff(patterned, picture_bgr))


def moire_magnitude(difference_levels: Image) -> Image:
    return _grey(np.abs(difference_levels)) / FULL_MOIRE_LEVELS


def _grey(levels: Image) -> Image:
    return np.asarray(levels.astype(np.float32) @ np.full(3, 1 / 3, np.float32))


def add_reflection(picture_bgr: Image, mirrored_bgr: Image, rng: Generator) -> tuple[Image, Image]:
    """The picture behind glass that mirrors lit things, and the map of the grey layer this adds."""
    side, room = len(picture_bgr), (mirrored_bgr / np.float32(255)) ** _GAMMA
    light, sources = np.zeros_like(room), (_window, _display, _display, _lamp, _lamp, _bright_parts)
    for _ in range(rng.integers(1, 4)):
        source = sources[rng.integers(len(sources))](room, rng)
        tint = np.exp(rng.normal(0, 0.25, 3)).astype(np.float32)
        light += tint * cv2.GaussianBlur(source, (0, 0), side * rng.uniform(0.002, 0.011))
    behind = picture_bgr / np.float32(255)
    seen = (255 * (behind**_GAMMA + light).clip(0, 1) ** (1 / _GAMMA) + 0.5).astype(np.uint8)
    return seen, _grey(cv2.subtract(seen, picture_bgr)) / FULL_REFLECTION_LEVELS


def _window(room: Image, rng: Generator) -> Image:
    """A window, with something in it and perhaps bars across it."""
    side = len(room)
    pane = outline(side, rng, size=0.8)
    for _ in range(rng.integers(0, 3)):
        cv2.copyTo(pane // int(rng.integers(2, 6)), outline(side, rng), pane)
    shown = 1 + rng.uniform(0, 1) * (room / max(float(room.mean()), 0.05) - 1).clip(-1, 1)
    strength = math.exp(rng.uniform(math.log(0.02), math.log(0.25)))
    return np.asarray(pane[..., None] * shown * (strength / 255))


def _display(room: Image, rng: Generator) -> Image:
    """The camera's own screen, which a replay faces: level bands, some thin and bright."""
    side = len(room)
    width, height = (side * rng.uniform((0.3, 0.08), (1.2, 0.6))).astype(int) + 1
    bands = np.full((height, width), rng.uniform(0, 0.6), np.float32)
    bands *= cv2.resize(rng.uniform(0.4, 1, (4, 6)).astype(np.float32), (width, height))
    for top in (0, *rng.integers(0, height, rng.integers(0, 3))):
        bands[top : top + 1 + int(side * rng.uniform(0.01, 0.09))] = rng.uniform(0.4, 1)
    place = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 7), 1)
    place[:, 2] += side * rng.uniform(0.1, 0.9, 2) - (width / 2, height / 2)
    strength = math.exp(rng.uniform(math.log(0.04), math.log(0.25)))
    return np.dstack([cv2.warpAffine(bands * strength, place, (side, side))] * 3)


def _lamp(room: Image, rng: Generator) -> Image:
    """A bulb or a tube, in its halo."""
    side = len(room)
    length, width = side * rng.uniform((0, 0.01), (0.6, 0.05))
    axes = (length if rng.random() < 0.6 else 0) + width, width
    core = np.zeros((side, side), np.float32)
    cv2.ellipse(core, (rng.uniform(0, side, 2).tolist(), axes, rng.uniform(0, 180)), (1,), -1)
    spread = 2 * round(side * rng.uniform(0.03, 0.12)) + 1
    halo = cv2.blur(cv2.blur(core, (spread, spread)), (spread, spread))
    glow = core * rng.uniform(0.1, 0.9) + halo * (rng.uniform(0, 0.35) / max(halo.max(), 1e-3))
    return np.dstack([glow] * 3).astype(np.float32)


def _bright_parts(room: Image, rng: Generator) -> Image:
    """Glass returns a few percent of the light, so only a scene's bright parts show."""
    floor = float(room.mean() + rng.uniform(0, 1.5) * room.std())
    return np.asarray(
        (room - floor).clip(0) * (rng.uniform(0.05, 0.3) / max(room.max() - floor, 0.1))
    )
