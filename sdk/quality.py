"""Quality gates: whether a face is fit to judge, and if not, what to tell the person."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2

from sdk.box import Box, Face
from sdk.preprocess import Image
from sdk.result import Reason
from sdk.settings import Gates

_PATCH_PX = 48
_BLACK_LEVEL = 20
_IN_FRONT_SHARE = 0.25


class Exposure(NamedTuple):
    """Measures of a face patch, in grey levels but for the ratio `sharpness`."""

    highlight: float
    shadow: float
    sharpness: float
    colour: float


def face_patch(frame_bgr: Image, box: Box) -> Image:
    x, y, w, h = box
    return cv2.resize(frame_bgr[y : y + h, x : x + w], (_PATCH_PX, _PATCH_PX))


def measure(patch_bgr: Image) -> Exposure:
    grey = cv2.cvtColor(patch_bgr, cv2.COLOR_BGR2GRAY)
    mean, spread = (value.item() for value in cv2.meanStdDev(grey))
    detail = cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item()
    colour = cv2.norm(patch_bgr, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), cv2.NORM_L1)
    # Highlights, unlike the mean, show a well-lit face to be well lit whatever its skin.
    return Exposure(
        mean + 2 * spread, mean - spread, detail / (spread + 1), colour / patch_bgr.size
    )


def empty_scene(frame_bgr: Image, gates: Gates) -> Reason:
    """Why no face was found."""
    thumbnail = cv2.resize(frame_bgr, (32, 24), interpolation=cv2.INTER_NEAREST)
    if thumbnail.max() < _BLACK_LEVEL:
        return Reason.BLACK_FEED
    return _bad_light(measure(thumbnail), gates) or Reason.NO_FACE


def obstacle(
    faces: Sequence[Face], patch_bgr: Image, frame_shape: tuple[int, ...], gates: Gates
) -> Reason | None:
    """What keeps the first and largest of `faces` from being judged, if anything."""
    face, size = faces[0], faces[0].box.size
    for other in faces[1:]:
        # A small face is harmless far behind the user, but not in front of a large print.
        if other.box.size >= gates.second_face_ratio * size or _overlaps(other.box, face.box):
            return Reason.SEVERAL_FACES
    if size < gates.min_face_px:
        return Reason.TOO_SMALL
    if size > gates.max_face_share * min(frame_shape[:2]):
        return Reason.TOO_CLOSE
    if face.visible < gates.min_visible:
        return Reason.CLIPPED
    exposure = measure(patch_bgr)
    if bad_light := _bad_light(exposure, gates):
        return bad_light
    if exposure.colour < gates.min_colour:
        return Reason.NO_COLOUR
    if exposure.sharpness < gates.min_sharpness:
        return Reason.BLURRED
    return Reason.TURNED_AWAY if face.turn > gates.max_turn else None


def _overlaps(small: Box, large: Box) -> bool:
    return small.intersection(large).area >= _IN_FRONT_SHARE * small.area


def _bad_light(exposure: Exposure, gates: Gates) -> Reason | None:
    if exposure.highlight < gates.min_highlight:
        return Reason.TOO_DARK
    return Reason.TOO_BRIGHT if exposure.shadow > gates.max_shadow else None
