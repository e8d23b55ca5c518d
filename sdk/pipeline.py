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


class Glimpse(NamedTuple):
    """The shrunken frame, and the face's rows and columns in it.

    Its pixels do not depend on the box, whose tremor would make a frozen picture look fresh.
    """

    small_bgr: Image
    face: tuple[slice, slice]

    @classmethod
    def of(cls, small_bgr: Image, box: Box, frame_shape: tuple[int, ...]) -> Glimpse:
        down, across = len(small_bgr) / frame_shape[0], small_bgr.shape[1] / frame_shape[1]
        rows = slice(int(box.y * down), math.ceil((box.y + box.h) * down))
        return cls(
            small_bgr, (rows, slice(int(box.x * across), math.ceil((box.x + box.w) * across)))
        )


class Observation(NamedTuple):
    """What one frame showed. It has a `score` and a `glimpse` exactly when it has no `obstacle`."""

    obstacle: Reason | None
    box: Box | None = None
    patch_bgr: Image | None = None
    score: float | None = None
    glimpse: Glimpse | None = None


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

    def find(self, frame_bgr: Image) -> list[Face]:
        return self._find(frame_bgr, self._own_finder.shrink(frame_bgr), None)

    def _find(self, frame_bgr: Image, small_bgr: Image, boxes: Boxes | None) -> list[Face]:
        if boxes is None:
            if self._callers_finder is None:
                return self._own_finder.search(small_bgr, frame_bgr.shape)
            boxes = self._callers_finder(frame_bgr)
        return largest_first(require_faces(boxes, frame_bgr.shape), frame_bgr.shape)

    def score(self, frame_bgr: Image, box: Box) -> float:
        logit = self.model(model_input(crop_face(frame_bgr, box, self._crop)))[0].item()
        if not math.isfinite(logit):
            raise BackendError(f"The {self.model.name} model gave {logit}; export it again.")
        return probability(logit)

    def observe(
        self, frame_bgr: Image, boxes: Boxes | None = None, *, gated: bool = True
    ) -> Observation:
        small_bgr = self._own_finder.shrink(require_frame(frame_bgr))
        faces = self._find(frame_bgr, small_bgr, boxes)
        if not faces:
            return Observation(quality.empty_scene(frame_bgr, self._gates))
        box = faces[0].box
        patch_bgr = quality.face_patch(frame_bgr, box)
        obstacle = quality.obstacle(faces, patch_bgr, frame_bgr.shape, self._gates)
        if obstacle and gated:
            return Observation(obstacle, box, patch_bgr)
        glimpse = Glimpse.of(small_bgr, box, frame_bgr.shape)
        return Observation(None, box, patch_bgr, self.score(frame_bgr, box), glimpse)


def probability(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700.0)))
