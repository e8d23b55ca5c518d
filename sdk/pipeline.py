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
from sdk.tracking import Earlier, Search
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
    """What one frame showed. It has a `score` exactly when it has no `obstacle`.

    With a score comes a `glimpse`, without which a frame cannot count towards a verdict, unless
    an earlier search was taken on trust.
    `search` is where the bundle's finder got the box: from this frame, or from an earlier one.
    """

    obstacle: Reason | None
    box: Box | None = None
    patch_bgr: Image | None = None
    score: float | None = None
    glimpse: Glimpse | None = None
    search: Search | None = None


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

    def observe(
        self,
        frame_bgr: Image,
        boxes: Boxes | None = None,
        earlier: Earlier | None = None,
        *,
        gated: bool = True,
    ) -> Observation:
        """Judge a frame. An `earlier` search stands in for the finder if it still fits."""
        faces, small_bgr, search = self.find(require_frame(frame_bgr), boxes, earlier)
        obstacle, patch_bgr = self.gate(frame_bgr, faces)
        if not faces:
            return Observation(obstacle)
        box = faces[0].box
        if obstacle and gated:
            return Observation(obstacle, box, patch_bgr, None, None, search)
        score = self.score(self.crop(frame_bgr, box))
        glimpse = None if small_bgr is None else Glimpse.of(small_bgr, box, frame_bgr.shape)
        return Observation(None, box, patch_bgr, score, glimpse, search)

    def find(
        self, frame_bgr: Image, boxes: Boxes | None = None, earlier: Earlier | None = None
    ) -> tuple[list[Face], Image | None, Search | None]:
        """The faces, largest first; the shrunken frame; and our own finder's search, if used."""
        finder, shape = self._own_finder, frame_bgr.shape
        if boxes is None:
            if self._callers_finder is None:
                return self._search(frame_bgr, earlier)
            boxes = self._callers_finder(frame_bgr)
        return largest_first(require_faces(boxes, shape), shape), finder.shrink(frame_bgr), None

    def _search(
        self, frame_bgr: Image, earlier: Earlier | None
    ) -> tuple[list[Face], Image | None, Search]:
        finder, shape = self._own_finder, frame_bgr.shape
        if earlier is not None and earlier.search.frame_shape != shape:
            earlier = None
        if earlier is not None and not earlier.only_if_still:
            return earlier.search.faces, None, earlier.search
        small_bgr = finder.shrink(frame_bgr)
        if earlier is not None and earlier.search.looks_like(small_bgr):
            return earlier.search.faces, small_bgr, earlier.search
        search = Search(finder.search(small_bgr, shape), small_bgr, shape)
        return search.faces, small_bgr, search

    def gate(self, frame_bgr: Image, faces: list[Face]) -> tuple[Reason | None, Image | None]:
        """What keeps the largest face from being judged, if anything, and a patch of it."""
        if not faces:
            return quality.empty_scene(frame_bgr, self._gates), None
        patch_bgr = quality.face_patch(frame_bgr, faces[0].box)
        return quality.obstacle(faces, patch_bgr, frame_bgr.shape, self._gates), patch_bgr

    def crop(self, frame_bgr: Image, box: Box) -> NDArray[Any]:
        return model_input(crop_face(frame_bgr, box, self._crop))

    def score(self, crop_bgrx: NDArray[Any]) -> float:
        logit = self.model(crop_bgrx)[0].item()
        if not math.isfinite(logit):
            raise BackendError(f"The {self.model.name} model gave {logit}; export it again.")
        return probability(logit)


def probability(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700.0)))
