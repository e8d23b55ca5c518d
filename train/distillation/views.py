"""A fixed set of augmented scenes, which teachers and student both see."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sdk.preprocess import Crop, Image
from train.examples import Examples
from train.pictures import Picture
from train.scenes import Scene

_MAX_REMEMBERED_BYTES = 3 * 2**30
_STREAM = 7


class Views:
    """A view is the same whatever the run's seed, so that runs can share their lessons.

    `labels` is 1 for bona fide, 0 for an attack and NaN for an unlabelled frame. The hard
    views come last, so that adding some leaves the others' lessons good.
    """

    def __init__(
        self,
        examples: Examples,
        unlabelled: Sequence[Picture],
        crop: Crop,
        *,
        count: int,
        unlabelled_share: float,
        hard: Examples,
        hard_count: int,
    ) -> None:
        self._examples, self._unlabelled, self._crop = examples, unlabelled, crop
        self._remembered: dict[int, Image] = {}
        self._hard, self._first_hard = hard, count
        self.labels = (np.arange(count + hard_count) % 2 == 0).astype(np.float32)
        if unlabelled:
            self.labels[round(count * (1 - unlabelled_share)) : count] = np.nan

    def __len__(self) -> int:
        return len(self.labels)

    def scene(self, index: int) -> Scene:
        rng, label = np.random.default_rng([index, _STREAM]), self.labels[index]
        if np.isnan(label):
            scene = self._examples.as_it_is(self._unlabelled[index % len(self._unlabelled)], rng)
        else:
            examples = self._examples if index < self._first_hard else self._hard
            scene = examples.scene(rng, live=bool(label))
        if len(self._remembered) * 3 * self._crop.size_px**2 < _MAX_REMEMBERED_BYTES:
            self._remembered[index] = scene.crop(self._crop)
        return scene

    def for_student(self, index: int) -> Image:
        view = self._remembered.get(index)
        return self.scene(index).crop(self._crop) if view is None else view
