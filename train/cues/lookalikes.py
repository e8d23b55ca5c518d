"""Things that resemble a cue and are none. An estimator that never meets them marks them."""

from __future__ import annotations

import string
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from sdk.preprocess import Image
from train.camera_effects import saturate, shade, tone

_LETTERS = list(string.ascii_letters + "   ")


def cloth(side: int, rng: Generator) -> Image:
    """Stripes or checks, with folds."""
    folds = [cv2.resize(rng.normal(0, 2, (4, 4)).astype(np.float32), (side, side)) for _ in "yx"]
    rows, columns = np.indices((side, side), np.float32) + rng.uniform(0, 1.5) * np.array(folds)
    angle, period = rng.uniform(0, np.pi), np.exp(rng.uniform(np.log(4), np.log(24)))
    ground, weaves = _colour(rng), []
    for turned in (angle, angle + np.pi / 2)[: rng.integers(1, 3)]:
        threads = np.tile(ground, (256, 1))
        for start in rng.integers(0, 200, rng.integers(1, 4)):
            threads[start : start + rng.integers(30, 128)] = _colour(rng)
        along = (np.cos(turned) * columns + np.sin(turned) * rows) * (256 / period)
        weaves.append(threads.astype(np.uint8).take(along.astype(np.int32) & 255, axis=0))
    return np.asarray(cv2.addWeighted(weaves[0], 0.5, weaves[-1], 0.5, 0))


def captions(side: int, rng: Generator) -> Image:
    return _lettered(flat(side, rng), rng, lines=int(rng.integers(2, 3 + side // 16)))


def flat(side: int, rng: Generator) -> Image:
    return np.asarray(np.tile(_colour(rng).astype(np.uint8), (side, side, 1)))


PAINTERS: tuple[Callable[[int, Generator], Image], ...] = cloth, cloth, captions, flat


def cluttered(picture_bgr: Image, rng: Generator, *, size: float = 1.0) -> Image:
    """A square picture with opaque things in it."""
    picture_bgr, side = picture_bgr.copy(), len(picture_bgr)
    for _ in range(rng.integers(1, 3)):
        thing = PAINTERS[rng.integers(len(PAINTERS))](side, rng)
        if rng.random() < 0.3:
            thing = np.ascontiguousarray(np.rot90(picture_bgr, int(rng.integers(1, 4))))
        thing = shade(thing, rng, rng.uniform(0, 0.5))
        cv2.copyTo(cv2.GaussianBlur(thing, (3, 3), 0.6), outline(side, rng, size=size), picture_bgr)
    return _lettered(picture_bgr, rng, lines=1) if rng.random() < 0.2 else picture_bgr


def relit(picture_bgr: Image, rng: Generator) -> Image:
    """With a patch of brighter light. This multiplies what is there, where a reflection adds."""
    side = len(picture_bgr)
    spread = 2 * round(side * rng.uniform(0.03, 0.15)) + 1
    lit = cv2.blur(outline(side, rng), (spread, spread)) / np.float32(255)
    gain = rng.uniform(1.1, 1.7) * np.exp(rng.normal(0, 0.08, 3))
    mixed = cv2.blendLinear(tone(picture_bgr, gain=gain), picture_bgr, lit, 1 - lit)
    return shade(mixed, rng, rng.uniform(0, 0.7))


def regraded(picture_bgr: Image, rng: Generator) -> Image:
    """As vivid, dim, soft or overexposed as a screen's picture may be."""
    if rng.random() < 0.2:
        picture_bgr = picture_bgr.take(rng.permutation(3), axis=2)
    picture_bgr = tone(
        saturate(picture_bgr, rng.uniform(0.6, 1.9)),
        gain=np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.12, 3)),
        gamma=float(np.exp(rng.normal(0, 0.25))),
        black=rng.uniform(-0.1, 0.08),
    )
    return cv2.GaussianBlur(picture_bgr, (5, 5), 0.2 + rng.exponential(0.35))


def recorded(picture_bgr: Image, rng: Generator) -> Image:
    """With a sensor's grain, which may be coarse, coloured or streaked, and JPEG's blocks."""
    height, width = picture_bgr.shape[:2]
    rows, columns = (np.array([height, width]) / rng.uniform(1, 2.5, 2)).astype(int)
    grain = rng.standard_normal((rows, columns, 3), np.float32)
    grain += rng.uniform(0, 2) * grain[..., :1]
    grain = cv2.resize(grain, (width, height)) * min(5.0, rng.exponential(1.2))
    grainy = cv2.add(picture_bgr, grain, dtype=cv2.CV_8U)
    _, encoded = cv2.imencode(".jpg", grainy, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 99))])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def _colour(rng: Generator) -> Image:
    """Often saturated, and often nearly grey."""
    levels = rng.beta(0.6, 0.6, 3)
    return np.asarray(255 * (levels if rng.random() < 0.6 else 0.85 * levels[0] + 0.15 * levels))


def outline(side: int, rng: Generator, *, size: float = 1.0) -> Image:
    """A mask of one bar, panel or oval, roughly upright."""
    mask = np.zeros((side, side), np.uint8)
    extent = size * side * np.exp(rng.uniform(np.log([0.4, 0.08]), np.log([1.5, 0.9])))
    tilt = float(90 * rng.integers(2) + rng.normal(0, 12))
    shape = (side * rng.uniform(0.05, 0.95, 2)).tolist(), extent.tolist(), tilt
    if rng.random() < 0.4:
        return cv2.ellipse(mask, shape, (255,), -1)
    return cv2.fillConvexPoly(mask, cv2.boxPoints(shape).astype(np.int32), (255,))


def _lettered(picture_bgr: Image, rng: Generator, *, lines: int) -> Image:
    side, ink, scale = len(picture_bgr), _colour(rng).tolist(), rng.uniform(0.25, 0.8)
    for _ in range(lines):
        place = int(rng.integers(-side // 2, side // 2)), int(rng.integers(side))
        text, weight = "".join(rng.choice(_LETTERS, side // 4)), int(rng.integers(1, 3))
        cv2.putText(
            picture_bgr, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, ink, weight, cv2.LINE_AA
        )
    return picture_bgr
