"""Depth targets: 1 at the face's nearest point, falling to 0 at its farthest, and 0 around it."""

from __future__ import annotations

import cv2
import numpy as np

from sdk.errors import InputError
from sdk.preprocess import Image
from train.jitter import View

_INPUT_PX = 192
# MediaPipe shows its landmark model a square of this many times the face's longer side.
_CONTEXT = 1.5
_FEWEST_LANDMARKS = 10


class LandmarkDepth:
    """Our reading: the surface through fitted 3D landmarks, where others use PRNet.

    The model is MediaPipe's face_landmark.tflite, or a TFLite or ONNX file like it: 192-pixel RGB
    in [0, 1] to x, y, z triples in pixels, z growing with distance, and perhaps a presence logit.
    """

    def __init__(self, path: str) -> None:
        try:
            self._network = cv2.dnn.readNet(path)
            probe = self._outputs(np.zeros((_INPUT_PX, _INPUT_PX, 3), np.uint8))[-1]
            is_usable = probe.size % 3 == 0 and probe.size >= 3 * _FEWEST_LANDMARKS
        except cv2.error:
            is_usable = False
        if not is_usable:
            raise InputError(
                f"{path} is not a 3D landmark model that OpenCV can run; set landmark_model to "
                "MediaPipe's face_landmark.tflite."
            )

    def __call__(self, view: View, side: int) -> Image:
        """All NaN when the model sees no face."""
        face = view.face
        zoom = _INPUT_PX / (_CONTEXT * max(face.w, face.h, 1))
        shift = _INPUT_PX / 2 - zoom * np.array(face.centre)
        move = np.column_stack([zoom * np.eye(2), shift])
        shown = cv2.warpAffine(
            view.crop_bgr, move, (_INPUT_PX, _INPUT_PX), borderMode=cv2.BORDER_REPLICATE
        )
        *others, landmarks = self._outputs(shown)
        if any(output.size == 1 and output.item() < 0 for output in others):
            return np.full((side, side), np.nan)
        landmarks = landmarks.reshape(-1, 3)
        places = (landmarks[:, :2] - shift) / zoom * side / len(view.crop_bgr) - 0.5
        return surface_through(places, -landmarks[:, 2], side)

    def _outputs(self, picture_bgr: Image) -> list[Image]:
        self._network.setInput(cv2.dnn.blobFromImage(picture_bgr, 1 / 255, swapRB=True))
        outputs = self._network.forward(self._network.getUnconnectedOutLayersNames())
        return sorted(outputs, key=np.size)


def surface_through(places: Image, heights: Image, side: int) -> Image:
    """Heights weighted by inverse distance within the points' hull, scaled to [0, 1]."""
    hull = cv2.convexHull(np.round(places).astype(np.int32))
    rows, columns = cv2.fillConvexPoly(np.zeros((side, side), np.uint8), hull, (1,)).nonzero()
    x, y = places.astype(np.float32).T
    across, down = columns.astype(np.float32)[:, None] - x, rows.astype(np.float32)[:, None] - y
    weights = 1 / np.square(across * across + down * down + 0.5)
    surface = np.zeros((side, side))
    surface[rows, columns] = weights @ (heights - heights.min()) / weights.sum(1)
    return np.asarray(surface / max(surface.max(), 1e-6))


def dome_depth(view: View, side: int) -> Image:
    """A stand-in that knows only the box: half an ellipsoid, the same for every face."""
    face = view.face
    pixels = (np.arange(side) + 0.5) * len(view.crop_bgr) / side
    across, down = (pixels - face.centre[0]) / face.w, (pixels - face.centre[1]) / face.h
    return np.asarray(np.sqrt((1 - 4 * across**2 - 4 * down[:, None] ** 2).clip(0)))
