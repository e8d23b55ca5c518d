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


def step_back(frame_bgr: Image, face: Box, stretch: float) -> tuple[Image, Box]:
    """A wider frame, with no seam: all beyond the head and shoulders is stretched outwards."""
    scale, maps, centre = min(1.0, 80 / face.size), [], []
    for middle, length in zip(face.centre, frame_bgr.shape[1::-1], strict=True):
        knots = np.clip([0, middle - face.size, middle + face.size, length], 0, length)
        spread = scale * np.cumsum([0, *(np.diff(knots) * (stretch, 1, stretch))])
        maps.append(np.interp(np.arange(round(spread[-1])), spread, knots).astype(np.float32))
        centre.append(float(np.interp(middle, knots, spread)))
    columns, rows = np.meshgrid(*maps)
    wider = cv2.remap(frame_bgr, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return wider, Box.around(centre[0], centre[1], scale * face.w, scale * face.h)


def draw_fingers(
    scene: Image, tips: list[tuple[float, float]], thickness: float, rng: Generator
) -> None:
    skin = np.array([0.55, 0.68, 0.95]) * rng.uniform(45, 230) * rng.uniform(0.92, 1.08, 3)
    for tip in tips:
        shape = tip, (thickness * rng.uniform(1.3, 3), thickness), rng.normal(0, 20)
        cv2.ellipse(scene, shape, (skin * rng.uniform(0.8, 1)).tolist(), -1, cv2.LINE_AA)


def raise_hand(scene: Image, face: Box, rng: Generator) -> Image:
    """A hand and forearm in the face's own skin, beside the head or at the chin."""
    x, y, w, h = Box.around(*face.centre, face.w / 2, face.h / 2).intersection(
        Box(0, 0, *scene.shape[1::-1])
    )
    if not w * h:
        return scene
    skin = np.percentile(scene[y : y + h, x : x + w], 65, axis=(0, 1)) * rng.uniform(0.85, 1.2)
    side, at_chin = rng.choice((-1, 1)), rng.random() < 0.3
    reach = rng.uniform((0, 0.75), (0.4, 1.1)) if at_chin else rng.uniform((0.8, 0), (1.3, 1.1))
    palm, size = face.centre + face.size * reach * (side, 1), face.size * rng.uniform(0.8, 1.25)
    lean, spread, drawn = rng.normal(0, 0.3), rng.uniform(0, 0.25), scene.copy()

    def limb(start: Image, angle: float, length: float, thickness: float) -> None:
        end = start + size * length * np.array([np.sin(angle), -np.cos(angle)])
        # Darker at its edges, so that it looks round.
        for width, light in ((1, 0.62), (0.8, 0.85), (0.45, 1)):
            ends = (point.round().astype(int).tolist() for point in (start, end))
            breadth = max(1, round(size * thickness * width))
            cv2.line(drawn, next(ends), next(ends), (skin * light).tolist(), breadth, cv2.LINE_AA)

    limb(palm, np.pi + rng.normal(-0.25 * side, 0.25), 2.5, 0.4)
    across = size * np.array([np.cos(lean), np.sin(lean)])
    for finger in (-1.5, 1.5, -0.5, 0.5):
        length = rng.uniform(0.65, 0.8) if rng.random() < 0.6 else 0.3
        limb(palm + 0.13 * finger * across, lean + spread * finger, length, 0.14)
    limb(palm, lean - side * rng.uniform(0.6, 1.3), rng.uniform(0.3, 0.55), 0.16)
    limb(palm, lean + np.pi, 0.1, 0.52)
    cover = cv2.blur(np.asarray(cv2.absdiff(drawn, scene).any(2), np.float32), (3, 3))
    return cv2.blendLinear(cv2.GaussianBlur(drawn, (0, 0), size / 50), scene, cover, 1 - cover)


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
