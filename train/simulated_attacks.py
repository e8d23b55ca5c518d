"""Simulated screens and prints, so that the faces seen as bona fide are seen as attacks too."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from sdk.box import Box
from sdk.preprocess import Image
from train.camera_effects import saturate, shade, smooth_field, tone
from train.surroundings import draw_fingers

Colour = tuple[int, ...]


def simulate_attack(
    portrait_bgr: Image, face: Box, room_bgr: Image, placed: Box, rng: Generator, *, screen: bool
) -> Image:
    """`room_bgr` with a screen or print of the portrait held up in it, the face at `placed`."""
    photo, face = _framed(portrait_bgr, face, placed.size, rng)
    if screen:
        medium, outline, face = _on_screen(photo, face, rng)
        # The camera exposes for the bright screen, which dims the room.
        room_bgr = tone(room_bgr, gain=rng.uniform(0.15, 1) if rng.random() < 0.5 else 1.0)
    else:
        medium, outline, face = _on_paper(photo, face, rng)
    if rng.random() < 0.4:
        room_bgr = cv2.GaussianBlur(room_bgr, (5, 5), rng.uniform(0.6, 2))
    return _hold_up(medium, outline, face, room_bgr, placed, rng)


def simulate_paper_mask(
    portrait_bgr: Image, face: Box, wearer_bgr: Image, worn_at: Box, rng: Generator
) -> Image:
    """A printed face, cut out and worn over another."""
    photo, face = _framed(portrait_bgr, face, max(8, worn_at.size * rng.uniform(1, 1.15)), rng)
    paper, _, face = _on_paper(photo, face, rng)
    outline = _cut_out(paper, face, rng.uniform(1.1, 1.45))
    return _hold_up(paper, outline, face, wearer_bgr, worn_at, rng)


def simulate_close_screen(scene_bgr: Image, rng: Generator, *, backlit: bool = True) -> Image:
    """A screen so near that no edge shows, which leaves its softness, haze and reflections."""
    shown = _softened(_backlit(scene_bgr, rng) if backlit else scene_bgr, rng)
    return _with_glare(shown, rng) if backlit or rng.random() < 0.5 else shown


def simulate_clear_screen(scene_bgr: Image, rng: Generator) -> Image:
    """A good screen with no edge in view: loud colour, cold burnt whites, and waxy skin."""
    waxy = cv2.medianBlur(scene_bgr, 3 if len(scene_bgr) < 200 else 5)
    outlines = rng.uniform(0, 1.2)
    blurred = cv2.GaussianBlur(waxy, (0, 0), len(waxy) / 100)
    shown = cv2.addWeighted(waxy, 1 + outlines, blurred, -outlines, 0)
    shown = saturate(shown, rng.uniform(1.1, 1.8))
    shown = tone(shown, gain=rng.uniform(1.15, 1.7), gamma=rng.uniform(0.9, 1.5))
    white = rng.uniform(0.75, 1) * np.array([1, rng.uniform(0.86, 1), rng.uniform(0.76, 0.98)])
    shown = tone(shown, gain=white, black=rng.uniform(0, 0.08))
    shown = cv2.add(shown, (rng.uniform(0, 25), 0, rng.uniform(0, 8), 0))
    return _with_moire(shown, rng) if rng.random() < 0.2 else shown


def simulate_close_print(scene_bgr: Image, rng: Generator) -> Image:
    """A print so near that no edge shows, which leaves its narrow gamut, ink and sheen."""
    return _with_glare(_printed(_softened(scene_bgr, rng), rng), rng)


def _softened(scene_bgr: Image, rng: Generator) -> Image:
    return cv2.GaussianBlur(scene_bgr, (0, 0), rng.uniform(0.5, 1.6) * len(scene_bgr) / 128)


def _backlit(photo: Image, rng: Generator) -> Image:
    cast = np.exp(rng.normal((0.07, 0, -0.02), 0.07))
    photo = tone(
        saturate(photo, rng.uniform(0.6, 1.6)),
        gain=cast * rng.uniform(0.7, 1.6),
        gamma=float(np.exp(rng.normal(0.05, 0.28))),
        black=rng.uniform(0, 0.2),
    )
    return _with_moire(photo, rng) if rng.random() < 0.4 else photo


def _framed(portrait: Image, face: Box, size_px: float, rng: Generator) -> tuple[Image, Box]:
    """The part of the portrait that the attacker shows, scaled to a face of `size_px`."""
    centre_x, centre_y = face.centre
    wide = rng.random() < 0.35
    left, right = face.size * (rng.uniform(1, 2.4, 2) if wide else rng.uniform(0.55, 1.2, 2))
    up, down = face.size * (rng.uniform(0.7, 1.4, 2) if wide else rng.uniform(0.8, 2.1, 2))
    wanted = Box(
        round(centre_x - left), round(centre_y - up), round(left + right), round(up + down)
    )
    x, y, w, h = wanted.intersection(Box(0, 0, portrait.shape[1], portrait.shape[0]))
    scale = size_px / face.size
    shape = max(8, round(w * scale)), max(8, round(h * scale))
    photo = cv2.resize(portrait[y : y + h, x : x + w], shape)
    return photo, Box.around(
        (centre_x - x) * scale, (centre_y - y) * scale, face.w * scale, face.h * scale
    )


def _on_screen(photo: Image, face: Box, rng: Generator) -> tuple[Image, Image, Box]:
    if rng.random() < 0.45:
        photo, face = _with_app_bars(photo, face, rng)
    photo = _backlit(photo, rng)
    if rng.random() < 0.7:
        photo = cv2.GaussianBlur(photo, (5, 5), rng.uniform(0.4, 1.4))
    case = _grey(rng, 0, 45) if rng.random() < 0.88 else _grey(rng, 120, 240)
    radius = round(face.size * rng.uniform(0, 0.25))
    lit = _rounded(photo.shape, radius)
    photo = cv2.copyTo(photo, lit, np.full_like(photo, case))
    side = max(1, round(face.size * rng.uniform(0.02, 0.16)))
    end = side * (1 if rng.random() < 0.6 else 3)
    device, face = _bordered(photo, face, end, side, case)
    if rng.random() < 0.4:
        cv2.circle(device, (device.shape[1] // 2, end + 3), int(rng.integers(2, 5)), case, -1)
    if rng.random() < 0.4:
        rim = (0, 0, device.shape[1], device.shape[0])
        cv2.rectangle(device, rim, _grey(rng, 50, 200), int(rng.integers(1, 4)))
    if rng.random() < 0.6:
        device = _with_glare(device, rng)
    return device, _rounded(device.shape, radius + side), face


def _on_paper(photo: Image, face: Box, rng: Generator) -> tuple[Image, Image, Box]:
    if rng.random() < 0.6:
        rows, columns = (round(face.size * rng.uniform(0.04, 0.6)) for _ in range(2))
        photo, face = _bordered(photo, face, rows, columns, (255, 255, 255))
    photo = _printed(photo, rng)
    if rng.random() < 0.25:
        photo = _with_glare(photo, rng)
    outline = np.full(photo.shape[:2], 255, np.uint8)
    if rng.random() < 0.08:
        outline = _cut_out(photo, face, rng.uniform(1.3, 1.9))
    if rng.random() < 0.4:
        photo, outline = _bent(photo, outline, face.size * rng.normal(0, 0.12))
    return photo, outline, face


def _printed(photo: Image, rng: Generator) -> Image:
    photo = saturate(photo, 0.0 if rng.random() < 0.12 else rng.uniform(0.45, 1.2))
    if rng.random() < 0.25:
        photo = _with_halftone(photo, rng)
    photo = tone(
        cv2.GaussianBlur(photo, (5, 5), rng.uniform(0.3, 1.1)),
        gain=rng.uniform(0.55, 1) * np.exp(rng.normal(0, 0.05, 3)),
        gamma=float(np.exp(rng.normal(0, 0.25))),
        black=rng.uniform(0.04, 0.28),
    )
    return shade(photo, rng, rng.uniform(0.05, 0.45))


def _with_halftone(photo: Image, rng: Generator) -> Image:
    """Each ink's dots on a grid at its own angle, as a camera half resolves them."""
    rows, columns = (np.arange(length, dtype=np.float32) for length in photo.shape[:2])
    pitch, screens = 2 * np.pi / rng.uniform(2.2, 4), []
    for angle in rng.uniform(0, np.pi) + np.radians([0, 75, 15]):
        along, across = float(pitch * np.cos(angle)), float(pitch * np.sin(angle))
        one = np.cos(along * columns + across * rows[:, None])
        screens.append(128 + 63 * (one + np.cos(across * columns - along * rows[:, None])))
    dots = cv2.compare(photo, np.dstack(screens).astype(np.uint8), cv2.CMP_GT)
    strength = rng.uniform(0.04, 0.2)
    return cv2.addWeighted(photo, 1 - strength, dots, strength, 0)


def _cut_out(photo: Image, face: Box, reach: float) -> Image:
    oval = face.centre, (0.9 * reach * face.w, 1.15 * reach * face.h), 0
    return cv2.ellipse(np.zeros(photo.shape[:2], np.uint8), oval, (255,), -1)


def _bent(photo: Image, outline: Image, sag_px: float) -> tuple[Image, Image]:
    """Paper that curls, so that its top and bottom edges are arcs."""
    columns, rows = np.meshgrid(*(np.arange(n, dtype=np.float32) for n in outline.shape[::-1]))
    across = 2 * columns / outline.shape[1] - 1
    down = 2 * rows / outline.shape[0] - 1
    rows += abs(sag_px) * down * (across**2 if sag_px > 0 else 1 - across**2)
    curled = cv2.remap(photo, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return curled, cv2.remap(outline, columns, rows, cv2.INTER_LINEAR)


def _with_app_bars(photo: Image, face: Box, rng: Generator) -> tuple[Image, Box]:
    """A gallery's or browser's bars about the photo, with marks for their text and icons."""
    background = _grey(rng, 0, 30) if rng.random() < 0.6 else _grey(rng, 215, 255)
    bar = round(face.size * rng.uniform(0.15, 0.9))
    margin = round(face.size * rng.uniform(0, 0.4)) if rng.random() < 0.3 else 0
    page, face = _bordered(photo, face, bar, margin, background)
    ink = tuple(255 - level for level in background)
    for _ in range(rng.integers(0, 5)):
        text = "".join(map(chr, rng.integers(48, 123, rng.integers(1, 12))))
        row = int(rng.integers(0, bar + 1) + rng.choice((0, page.shape[0] - bar)))
        start = int(rng.integers(0, page.shape[1])), row
        cv2.putText(page, text, start, cv2.FONT_HERSHEY_SIMPLEX, face.size / 250, ink)
    return page, face


def _with_moire(photo: Image, rng: Generator) -> Image:
    rows, columns = (np.arange(length, dtype=np.float32) for length in photo.shape[:2])
    down, across = (float(value) for value in rng.normal(0, 0.8, 2))
    bend = float(rng.normal(0, 0.003))
    phase = (down * rows)[:, None] + across * columns + bend * np.outer(rows, columns)
    stripes = cv2.cvtColor((128 + 127 * np.sin(phase)).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    strength = rng.uniform(0.015, 0.08)
    return cv2.addWeighted(photo, 1, stripes, strength, -128 * strength)


def _with_glare(surface: Image, rng: Generator) -> Image:
    glare = tone(
        smooth_field(rng, surface.shape, cells=int(rng.integers(2, 6))),
        gain=rng.uniform(0.1, 0.5) * np.exp(rng.normal(0, 0.1, 3)),
        gamma=rng.uniform(1, 4),
    )
    if rng.random() < 0.35:
        height, width = surface.shape[:2]
        lamp = np.zeros_like(glare)
        place = rng.uniform(0, width), rng.uniform(0, height)
        axes = width * rng.uniform(0.03, 0.5), width * rng.uniform(0.02, 0.2)
        cv2.ellipse(lamp, (place, axes, rng.uniform(0, 180)), _grey(rng, 30, 200), -1)
        glare = cv2.add(glare, cv2.blur(lamp, (5, 5)))
    return cv2.add(surface, glare)


def _hold_up(
    medium: Image, outline: Image, face: Box, room: Image, placed: Box, rng: Generator
) -> Image:
    """Tilt the medium, put it in front of the room, and grip it."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 6), 1)
    tilt = np.vstack([turn, [*(rng.normal(0, 0.045, 2) / face.size), 1]])
    homography = _shift(*placed.centre) @ tilt @ np.linalg.inv(_shift(*face.centre))
    shape = room.shape[1], room.shape[0]
    height, width = medium.shape[:2]
    seen = cv2.warpPerspective(medium, homography, shape, borderMode=cv2.BORDER_REPLICATE)
    cover = cv2.warpPerspective(outline, homography, shape).astype(np.float32) / 255
    scene = cv2.blendLinear(seen, room, cover, 1 - cover)
    if rng.random() < 0.55:
        edge, first = rng.choice((0, width)), rng.uniform(0.3, 0.8) * height
        thickness = face.size * rng.uniform(0.16, 0.34)
        tips = [homography @ (edge, first + n * thickness, 1) for n in range(rng.integers(1, 5))]
        draw_fingers(scene, [(x / depth, y / depth) for x, y, depth in tips], thickness, rng)
    return scene


def _shift(x: float, y: float) -> Image:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])


def _grey(rng: Generator, low: int, high: int) -> Colour:
    return (int(rng.integers(low, high + 1)),) * 3


def _bordered(
    photo: Image, face: Box, rows: int, columns: int, colour: Colour
) -> tuple[Image, Box]:
    grown = cv2.copyMakeBorder(
        photo, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=colour
    )
    return grown, face._replace(x=face.x + columns, y=face.y + rows)


def _rounded(shape: tuple[int, ...], radius: int) -> Image:
    """A mask that fills `shape` but for its corners."""
    height, width = shape[:2]
    radius = min(radius, (min(height, width) - 1) // 2)
    mask = np.zeros((height, width), np.uint8)
    mask[radius : height - radius] = mask[:, radius : width - radius] = 255
    for x in (radius, width - 1 - radius):
        for y in (radius, height - 1 - radius):
            cv2.circle(mask, (x, y), radius, (255,), -1)
    return mask
