"""Any ONNX classifier as a teacher, given a description of its input and output."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from torch import Tensor

from sdk.backends.onnx import OnnxModel
from sdk.box import Box
from sdk.errors import BackendError, InputError
from sdk.preprocess import Crop, Image
from train.distillation.teachers.answers import GRID, Answers
from train.distillation.teaching import OnnxSettings
from train.scenes import Scene

_LEAST_PROBABILITY = 1e-7


class OnnxTeacher:
    """Its features are what its last matrix product reads, if it has one."""

    groups: Sequence[str] = ()

    def __init__(self, settings: OnnxSettings) -> None:
        self._settings, self.context = settings, settings.context
        try:
            model = onnx.load(Path(settings.model), format="protobuf")
        except (OSError, DecodeError, onnx.checker.ValidationError) as error:
            raise InputError(
                f"Cannot read the teacher {settings.model} ({error}); give an ONNX file."
            ) from error
        del model.graph.output[1:]
        products = [node for node in model.graph.node if node.op_type in ("Gemm", "MatMul")]
        for node in products[-1:]:
            model.graph.output.append(onnx.helper.make_empty_tensor_value_info(node.input[0]))
        graph = model.SerializeToString()
        described = settings.model_dump_json(exclude={"model", "logit_weight", "feature_weight"})
        self.identity = hashlib.sha256(graph).digest() + described.encode()
        self._model = OnnxModel(graph)

    def __reduce__(self) -> tuple[type[OnnxTeacher], tuple[OnnxSettings]]:
        """A session cannot be sent to a worker process, so each opens its own."""
        return OnnxTeacher, (self._settings,)

    def answer(self, seen: Sequence[Tensor]) -> Answers:
        return Answers(*seen)

    def look(self, scenes: Sequence[Scene]) -> Answers:
        try:
            outputs = [self._model(self._input(scene)) for scene in scenes]
        except BackendError as error:
            side = self._settings.size_px
            raise InputError(
                f"The teacher {self._settings.model} does not take a float picture of shape "
                f"(1, 3, {side}, {side}); correct its size_px."
            ) from error
        logits = [[self._live_logit(classes.ravel())] for classes, *_ in outputs]
        features: list[Any] = [read[0].ravel() if read else [] for _, *read in outputs]
        no_cells = torch.empty(len(scenes), GRID**2, 0)
        return Answers(torch.tensor(logits), torch.from_numpy(np.array(features)), no_cells)

    def _input(self, scene: Scene) -> NDArray[np.float32]:
        settings = self._settings
        crop = Crop(settings.size_px, settings.context)
        patch = scene.crop(crop) if settings.shape == "square" else _box_crop(scene, crop)
        levels = patch[..., ::-1] if settings.colours == "rgb" else patch
        normalised = (levels - np.array(settings.mean)) / settings.deviation
        return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)

    def _live_logit(self, classes: NDArray[Any]) -> float:
        live = self._settings.live_class
        if live >= max(2, len(classes)):
            raise InputError(
                f"The teacher {self._settings.model} has no class {live}; correct its live_class."
            )
        is_probability = self._settings.output == "probabilities"
        if len(classes) == 1:
            classes = np.array([1 - classes[0] if is_probability else 0, classes[0]])
        if is_probability:
            classes = np.log(classes.clip(_LEAST_PROBABILITY))
        return float(classes[live] - np.logaddexp.reduce(np.delete(classes, live)))


def _box_crop(scene: Scene, crop: Crop) -> Image:
    """The box grown in its own shape, slid inside the frame, and squashed square."""
    (height, width), face = scene.bgr.shape[:2], scene.face
    zoom = min(crop.context, width / face.w, height / face.h)
    x, y, w, h = Box.around(*face.centre, max(1, zoom * face.w), max(1, zoom * face.h))
    x, y = min(max(0, x), width - w), min(max(0, y), height - h)
    return cv2.resize(scene.bgr[y : y + h, x : x + w], (crop.size_px, crop.size_px))
