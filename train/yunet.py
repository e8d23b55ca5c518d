"""Marking every face of a picture with YuNet, to teach the finder."""

from __future__ import annotations

import cv2

from sdk.box import Box, Face
from sdk.dataset import Sample
from sdk.errors import InputError
from sdk.preprocess import Image

_MIN_CONFIDENCE = 0.7
_SEARCH_SIDE_PX = 480


class YuNetMarker:
    """Gives the data's own box, then every other face: unmarked ones would be taught as clutter."""

    def __init__(self, model_path: str) -> None:
        try:
            self._yunet = cv2.FaceDetectorYN.create(model_path, "", (32, 32), _MIN_CONFIDENCE)
        except cv2.error as error:
            raise InputError(
                f"Cannot load YuNet from {model_path}; set yunet in the recipe to its ONNX file."
            ) from error

    def __call__(self, sample: Sample, frame_bgr: Image) -> list[Face]:
        scale = min(1.0, _SEARCH_SIDE_PX / max(frame_bgr.shape[:2]))
        small = cv2.resize(frame_bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        self._yunet.setInputSize((small.shape[1], small.shape[0]))
        _, rows = self._yunet.detect(small)
        found = [] if rows is None else [_face(row.tolist(), scale) for row in rows]
        found.sort(key=lambda face: -face.box.area)
        given = sample.box
        if given is None:
            return found
        main = next((face for face in found if face.box.iou(given) > 0.5), Face(given))
        return [Face(given, main.turn), *(face for face in found if face.box.iou(given) < 0.2)]


def _face(row: list[float], scale: float) -> Face:
    """A row holds the box, then x and y of both eyes, the nose and the mouth's corners."""
    x, _, w, _ = row[:4]
    nose_x = row[8]
    return Face(Box(*(round(value / scale) for value in row[:4])), abs(nose_x - x - w / 2) / w)
