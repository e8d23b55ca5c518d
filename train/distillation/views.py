"""A fixed set of augmented scenes, which teachers and student both see."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from train.distillation.blends import blend, stray
from train.distillation.teaching import Teaching
from train.examples import Examples
from train.hard_examples import HardExamples
from train.pictures import Picture, Pool
from train.recipes import StudentRecipe
from train.scenes import Scene

_STREAM = 7
_STRAY_SHARE, _STRAY_SOURCE_BALANCE = 0.25, 0.3


class Views:
    """A view is the same whatever the run's seed, so that runs can share their lessons.

    `labels` is 1 for bona fide, 0 for an attack and NaN where only the teachers can say. Plain
    views come first, then hard ones, then blends. `context` is the widest teacher's.
    """

    def __init__(
        self,
        recipe: StudentRecipe,
        teaching: Teaching,
        train: Sequence[Picture],
        unlabelled: Sequence[Picture],
        *,
        context: float,
    ) -> None:
        self._plain = Examples(recipe, train, context=context)
        self._hard = HardExamples(recipe, train, context=context)
        self._unlabelled, self._crop = unlabelled, recipe.crop
        self._anything = Pool([*train, *unlabelled], balance=_STRAY_SOURCE_BALANCE)
        self._first_hard, self._first_blend = teaching.views, teaching.views + teaching.hard_views
        count = self._first_blend + teaching.blended_views
        self.labels = (np.arange(count) % 2 == 0).astype(np.float32)
        self.labels[self._first_blend :] = np.nan
        if unlabelled:
            first = round(teaching.views * (1 - teaching.unlabelled_share))
            self.labels[first : teaching.views] = np.nan

    def __len__(self) -> int:
        return len(self.labels)

    def scene(self, index: int) -> Scene:
        rng, label = np.random.default_rng([index, _STREAM]), self.labels[index]
        if index >= self._first_blend:
            if rng.random() < _STRAY_SHARE:
                return stray(self._anything.draw(rng), self._crop, rng)
            return blend(self._any_labelled(rng), self._any_labelled(rng), rng)
        if np.isnan(label):
            return self._plain.as_it_is(self._unlabelled[index % len(self._unlabelled)], rng)
        examples = self._plain if index < self._first_hard else self._hard
        return examples.scene(rng, live=bool(label))

    def _any_labelled(self, rng: Generator) -> Scene:
        examples = (
            self._plain if rng.random() < self._first_hard / self._first_blend else self._hard
        )
        return examples.scene(rng, live=rng.random() < 0.5)
