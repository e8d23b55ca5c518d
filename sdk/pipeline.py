"""One frame's path: find, gate, crop, score. It keeps no state, so threads can share it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

from sdk import quality
from sdk.box import Box, Face
from sdk.bundle import Bundle
from sdk.errors import BackendError
from sdk.faces import FaceFinder, largest_first
from sdk.preprocess import Image, crop_face, model_input
from sdk.result import Reason
from sdk.settings import Gates
from sdk.validation import require_faces, require_frame

Boxes: TypeAlias = Iterable[Iterable[float]]
Finder: TypeAlias = Callable[[Image], Boxes]


class Model(Protocol):
    """What a backend offers: a (1, size, size, 4) uint8 crop in, a logit out."""

    name: str

    def __call__(self, batch: NDArray[Any]) -> list[NDArray[Any]]: ...

    def close(self) -> None: ...


class Observation(NamedTuple):
    """What one frame showed. It has a `score` exactly when it has no `obstacle`."""

    obstacle: Reason | None
    box: Box | None = None
    patch_bgr: Image | None = None
    score: float | None = None


class Pipeline:
    def __init__(
        self,
        bundle: Bundle,
        model: Model,
        *,
        gates: Gates,
        finder: Finder | None = None,
        threads: int = 1,
    ) -> None:
        self.model, self._crop, self._gates = model, bundle.crop, gates
        self._own_finder, self._callers_finder = FaceFinder(bundle, threads=threads), finder

    def find(self, frame_bgr: Image, boxes: Boxes | None = None) -> list[Face]:
        if boxes is None:
            if self._callers_finder is None:
                return self._own_finder(frame_bgr)
            boxes = self._callers_finder(frame_bgr)
        return largest_first(require_faces(boxes, frame_bgr.shape), frame_bgr.shape)

    def score(self, frame_bgr: Image, box: Box) -> float:
        logit = self.model(model_input(crop_face(frame_bgr, box, self._crop)))[0].item()
        if not math.isfinite(logit):
            raise BackendError(f"The {self.model.name} model gave {logit}; export it again.")
        return probability(logit)

    def observe(self, frame_bgr: Image, boxes: Boxes | None = None) -> Observation:
        faces = self.find(require_frame(frame_bgr), boxes)
        if not faces:
            return Observation(quality.empty_scene(frame_bgr, self._gates))
        box = faces[0].box
        patch_bgr = quality.face_patch(frame_bgr, box)
        obstacle = quality.obstacle(faces, patch_bgr, frame_bgr.shape, self._gates)
        return Observation(
            obstacle, box, patch_bgr, None if obstacle else self.score(frame_bgr, box)
        )


def probability(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700.0)))
