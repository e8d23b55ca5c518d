"""What cameras and rooms do to a picture. Applied to both classes, so none of it is a cue."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from sdk.box import Box
from sdk.preprocess import Image

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


def tone(picture: Image, *, gain: ArrayLike, gamma: float = 1.0, black: float = 0.0) -> Image:
    """black + (1 − black) · gain · level^gamma, with one gain or one for each channel."""
    curve = black + (1 - black) * np.broadcast_to(gain, 3) * _LEVELS**gamma
    return cv2.LUT(picture, np.clip(curve * 255 + 0.5, 0, 255).astype(np.uint8)[:, None])


def saturate(picture: Image, amount: float) -> Image:
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return cv2.addWeighted(picture, amount, grey, 1 - amount, 0)


def smooth_field(rng: Generator, shape: tuple[int, ...], *, cells: int = 3) -> Image:
    """Random bytes that vary slowly across a picture, equal in the three channels."""
    coarse = np.repeat(rng.integers(0, 256, (cells, cells, 1), np.uint8), 3, axis=2)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def shade(picture: Image, rng: Generator, depth: float) -> Image:
    """Uneven light, which darkens by at most `depth`."""
    field = cv2.convertScaleAbs(smooth_field(rng, picture.shape), None, depth, 255 * (1 - depth))
    return cv2.multiply(picture, field, scale=1 / (255 * (1 - depth / 2)))


def photograph(picture: Image, rng: Generator) -> Image:
    """The picture as some other camera, in some other light, might have taken it."""
    if rng.random() < 0.3:
        picture = shade(picture, rng, rng.uniform(0.2, 0.7))
    if rng.random() < 0.85:
        exposure = rng.uniform(0.25, 0.7) if rng.random() < 0.15 else rng.uniform(0.75, 1.3)
        picture = tone(
            picture,
            gain=exposure * np.exp(rng.normal(0, 0.06, 3)),
            gamma=float(np.exp(rng.normal(0, 0.22))),
            black=rng.uniform(-0.08, 0.2) if rng.random() < 0.35 else 0.0,
        )
    if rng.random() < 0.6:
        picture = saturate(picture, rng.uniform(0.45, 1.45))
    focus = rng.random()
    if focus < 0.45:
        blurred = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.4, 1.4))
        picture = blurred if focus < 0.3 else cv2.addWeighted(picture, 1.7, blurred, -0.7, 0)
    if rng.random() < 0.35:
        picture = _with_grain(picture, rng, most=0.09)
    if rng.random() < 0.35:
        _, encoded = cv2.imencode(
            ".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 92))]
        )
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture


def film_poorly(picture: Image, rng: Generator) -> Image:
    """A smudged lens, a wrong white balance, and a sensor that smooths its own noise."""
    side = len(picture)
    if rng.random() < 0.5:
        bright = tone(cv2.resize(picture, (24, 24), interpolation=cv2.INTER_AREA), gain=1, gamma=3)
        glow = cv2.GaussianBlur(bright, (0, 0), rng.uniform(0.8, 5))
        glow = cv2.resize(glow, picture.shape[1::-1])
        picture = cv2.addWeighted(picture, rng.uniform(0.8, 1), glow, rng.uniform(0.15, 0.7), 0)
    if rng.random() < 0.6:
        cast = np.exp(rng.normal(0, 0.07, 3) + rng.normal(0, 0.1) * np.array([-1, 0, 1]))
        gain = cast * rng.uniform(0.65, 1.15)
        picture = tone(picture, gain=gain, gamma=rng.uniform(0.75, 1.1), black=rng.uniform(0, 0.2))
    if rng.random() < 0.3:
        coarse = max(8, round(side * rng.uniform(0.3, 0.7)))
        small = cv2.resize(picture, (coarse, coarse), interpolation=cv2.INTER_AREA)
        small = _with_grain(small, rng, most=0.08)
        picture = cv2.resize(small, picture.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return picture


def light_face(picture: Image, face: Box, rng: Generator) -> Image:
    """A lamp or a monitor that lights the person, and leaves the room dim."""
    rows, columns = (np.linspace(0, length, 16, dtype=np.float32) for length in picture.shape[:2])
    x, y = face.centre + face.size * rng.normal((0, 0.2), 0.3)
    reach = face.size * rng.uniform(0.6, 1.4)
    beam = np.exp(-((columns - x) ** 2 + (rows[:, None] - y) ** 2 / 2) / (2 * reach**2))
    room, lamp = rng.uniform(0.3, 0.8), rng.uniform(1, 1.6) * np.exp(rng.normal(0, 0.06, 3))
    gain = (room + beam[..., None] * (lamp - room)).astype(np.float32)
    return cv2.multiply(picture, cv2.resize(gain, picture.shape[1::-1]), dtype=cv2.CV_8U)


def _with_grain(picture: Image, rng: Generator, *, most: float) -> Image:
    grain = np.frombuffer(rng.bytes(picture.size), np.uint8).reshape(picture.shape)
    strength = rng.uniform(0.01, most)
    return cv2.addWeighted(picture, 1, grain, strength, -127.5 * strength)
