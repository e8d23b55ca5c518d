"""Door frames, shelves and hands about a person, so that not every edge reads as a screen's."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Image


def furnish(scene: Image, face: Box, other_room: Image, rng: Generator) -> Image:
    """Put straight-edged things behind the person. Unlike a screen, none cuts across the body."""
    height, width = scene.shape[:2]
    furnished = scene.copy()
    other_room = cv2.resize(other_room, (width, height))
    tilt = rng.normal(0, 6)
    for _ in range(rng.integers(1, 5)):
        extent = face.size * np.exp(rng.uniform(np.log(0.3), np.log(3), 2))
        if rng.random() < 0.45:
            extent = rng.permutation([face.size * rng.uniform(0.02, 0.3), 3 * max(width, height)])
        place = rng.uniform(0, width), rng.uniform(0, 0.8 * height)
        corners = cv2.boxPoints((place, extent.tolist(), tilt + rng.normal(0, 2))).astype(np.int32)
        colour = (rng.uniform(10, 250) * rng.uniform(0.8, 1.1, 3)).tolist()
        if rng.random() < 0.5:
            cv2.fillConvexPoly(furnished, corners, colour, cv2.LINE_AA)
        else:
            inside = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), corners, (255,))
            cv2.copyTo(other_room, inside, furnished)
            if rng.random() < 0.5:
                cv2.polylines(
                    furnished, [corners], True, colour, int(rng.integers(1, 4)), cv2.LINE_AA
                )
    person = _silhouette((height, width), face)
    return cv2.blendLinear(scene, furnished, person, 1 - person)


def transplant(portrait_bgr: Image, face: Box, backdrop_bgr: Image, placed: Box) -> Image:
    """The person of a close portrait, further off and in front of something else."""
    scale = placed.size / face.size
    shift = np.array(placed.centre) - scale * np.array(face.centre)
    move = np.column_stack([scale * np.eye(2), shift])
    height, width = backdrop_bgr.shape[:2]
    moved = cv2.warpAffine(portrait_bgr, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
    person = _silhouette((height, width), placed)
    return cv2.blendLinear(moved, backdrop_bgr, person, 1 - person)


def draw_fingers(
    scene: Image, tips: list[tuple[float, float]], thickness: float, rng: Generator
) -> None:
    skin = np.array([0.55, 0.68, 0.95]) * rng.uniform(45, 230) * rng.uniform(0.92, 1.08, 3)
    for tip in tips:
        shape = tip, (thickness * rng.uniform(1.3, 3), thickness), rng.normal(0, 20)
        cv2.ellipse(scene, shape, (skin * rng.uniform(0.8, 1)).tolist(), -1, cv2.LINE_AA)


def _silhouette(shape: tuple[int, int], face: Box) -> Image:
    """A rough head and shoulders, from 0 to 1."""
    mask = np.zeros(shape, np.uint8)
    (x, y), size = face.centre, face.size
    cv2.ellipse(mask, ((x, y - 0.1 * size), (1.25 * size, 1.6 * size), 0), (255,), -1)
    half = [(0.4, 0.4), (0.55, 0.75), (1.15, 1.0), (1.45, 1.8), (1.5, 9)]
    outline = [*half, *((-across, down) for across, down in reversed(half))]
    cv2.fillPoly(mask, [(np.array(outline) * size + (x, y)).astype(np.int32)], (255,))
    feather = 2 * round(size / 24) + 1
    return cv2.blur(mask, (feather, feather)).astype(np.float32) / 255
