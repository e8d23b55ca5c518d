"""Holding a model to the logits of the one that it started as."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from sdk.backends.onnx import OnnxModel
from train.liveness_task import LivenessTask
from train.task import Batch


class OriginLogits:
    """The session opens on first use, as it could not be sent to a loader's worker."""

    def __init__(self, graph: bytes) -> None:
        self._graph = graph

    @cached_property
    def _model(self) -> OnnxModel:
        return OnnxModel(self._graph)

    def __call__(self, crops_bgrx: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.concatenate([self._model(crop[None])[0] for crop in crops_bgrx])


class ImitationTask:
    def __init__(self, plain: LivenessTask, origin_logits: OriginLogits) -> None:
        self._plain, self._origin_logits = plain, origin_logits

    def batch(self, rng: Generator) -> Batch:
        crops = np.asarray(self._plain.batch(rng)[0])
        return crops, self._origin_logits(crops)

    def loss(self, outputs: Tensor, targets: Sequence[Tensor]) -> Tensor:
        return functional.mse_loss(outputs, targets[0])

    def validate(self, model: nn.Module) -> dict[str, float]:
        return self._plain.validate(model)
