"""Finding faces."""

from __future__ import annotations

import math
from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from sdk.backends.onnx import OnnxModel
from sdk.box import Box, Face
from sdk.bundle import FINDER, Bundle
from sdk.errors import BackendError
from sdk.preprocess import Image, model_input, shrink_for_finder

# Cells this far below the threshold cannot start a face, but still help to place one.
_SUPPORT_LOGITS = 1.5
_DOUBT_SLOPE, _MOST_DOUBT_LOGITS = 0.9, 1.25
# A smaller face beside the surest can only withhold a verdict, so it is believed more readily.
_SECOND_FACE_DOUBT_LOGITS = 0.8
_SAME_FACE_REACH = 0.4
# The network gives the turn at the scale of its other outputs, with which it shares an INT8 range.
TURN_GAIN = 4.0


class FaceFinder:
    """A bundle's finder. It always runs on the CPU, so every backend judges the same crop."""

    def __init__(self, bundle: Bundle, *, threads: int = 1) -> None:
        self._model = OnnxModel(bundle.members[FINDER], threads=threads)
        self._settings = bundle.finder

    def __call__(self, frame_bgr: Image) -> list[Face]:
        return self.search(self.shrink(frame_bgr), frame_bgr.shape)

    def shrink(self, frame_bgr: Image) -> Image:
        return shrink_for_finder(frame_bgr, self._settings.area_px)

    def search(self, small_bgr: Image, frame_shape: tuple[int, ...]) -> list[Face]:
        logits, geometry = self._model(model_input(small_bgr))
        if not math.isfinite(cv2.norm(logits.ravel()) + cv2.norm(geometry.ravel())):
            raise BackendError("The face finder gave NaN; export the bundle again.")
        return decode_faces(logits, geometry, frame_shape, self._settings.min_confidence)


def decode_faces(
    logits: NDArray[np.float32],
    geometry: NDArray[np.float32],
    frame_shape: tuple[int, ...],
    min_confidence: float,
) -> list[Face]:
    """Faces inside the frame, largest first, from the finder's two outputs.

    Each box is the weighted mean of the cells that saw that face, which steadies it.
    """
    rows, columns = logits.shape[2:]
    needed = math.log(min_confidence / (1 - min_confidence))
    # Plain Python, because a frame has a handful of cells and each numpy call costs more.
    least = needed - _SUPPORT_LOGITS
    cells = [(logit, cell) for cell, logit in enumerate(logits.ravel().tolist()) if logit > least]
    dxs, dys, log_ws, log_hs, turns = geometry.reshape(5, -1).tolist()
    faces: list[list[float]] = []
    for logit, cell in sorted(cells, reverse=True):
        x, y = cell % columns + 0.5 + dxs[cell], cell // columns + 0.5 + dys[cell]
        w, h, weight = math.exp(log_ws[cell]), math.exp(log_hs[cell]), 1 / (1 + math.exp(-logit))
        for face in faces:
            at_x, at_y, mean_w, mean_h, turn, total = face
            if (
                abs(x - at_x) < _SAME_FACE_REACH * mean_w
                and abs(y - at_y) < _SAME_FACE_REACH * mean_h
            ):
                share = weight / (total + weight)
                face[:] = (
                    at_x + share * (x - at_x),
                    at_y + share * (y - at_y),
                    mean_w + share * (w - mean_w),
                    mean_h + share * (h - mean_h),
                    turn + share * (turns[cell] - turn),
                    total + weight,
                )
                break
        else:
            doubt = _doubt_allowed(w, h)
            if faces and w * h < faces[0][2] * faces[0][3]:
                doubt = max(doubt, _SECOND_FACE_DOUBT_LOGITS)
            # Kept even where it lies over a surer face: it may be a large print held behind.
            if logit >= needed - doubt:
                faces.append([x, y, w, h, turns[cell], weight])
    across, down = frame_shape[1] / columns, frame_shape[0] / rows
    found = [
        Face(Box.around(x * across, y * down, w * across, h * down), turn / TURN_GAIN)
        for x, y, w, h, turn, _ in faces
    ]
    return largest_first(found, frame_shape)


def _doubt_allowed(w: float, h: float) -> float:
    """Logits off the threshold for a face of this many cells.

    False alarms are specks of one cell, while real faces score low when they fill the frame.
    """
    return min(_MOST_DOUBT_LOGITS, max(0.0, _DOUBT_SLOPE * math.log(w * h) / 2))


def largest_first(faces: Iterable[Face], frame_shape: tuple[int, ...]) -> list[Face]:
    inside = (face.within(frame_shape) for face in faces)
    return sorted((face for face in inside if face.box.area), key=lambda face: -face.box.area)
