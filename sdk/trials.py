"""Scores with their groups, and the independent trials that they amount to."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdk.errors import CalibrationError


class Attempts(NamedTuple):
    """The attempts of one kind. NaN stands for undecided, and groups are whole numbers from 0."""

    scores: NDArray[np.float64]
    groups: NDArray[np.intp]

    @classmethod
    def checked(cls, name: str, scores: Any, groups: Any = None) -> Attempts:
        """From a caller's lists or arrays. Without `groups`, each score is its own group."""
        try:
            values = np.asarray(_listed(scores), np.float64)
        except (TypeError, ValueError) as error:
            raise CalibrationError(f"The {name} scores are not a list of numbers.") from error
        if values.ndim != 1 or not values.size:
            raise CalibrationError(
                f"The {name} scores have the shape {values.shape}; give a flat list of one or more."
            )
        if np.isinf(values).any():
            raise CalibrationError(f"A {name} score is infinite; give None for an undecided one.")
        if groups is None:
            return cls(values, np.arange(values.size))
        names = np.asarray(_listed(groups), object)
        if names.shape != values.shape:
            raise CalibrationError(
                f"There are {values.size} {name} scores but {names.size} groups; "
                "give one group for each score."
            )
        return cls(values, numbered(list(map(str, names.tolist())))[1])

    def decided(self) -> Attempts:
        scored = ~np.isnan(self.scores)
        return Attempts(self.scores[scored], self.groups[scored])

    def one_per_group(self) -> NDArray[np.float64]:
        """The score of one attempt drawn at random from each group."""
        present = np.bincount(self.groups) > 0
        if present.sum() == self.scores.size:
            return self.scores
        ranks = np.unique(self.scores, return_inverse=True)[1]
        order = np.argsort(ranks.astype(np.int64) * present.size + self.groups)
        # Seeded by the ranking: a rerun, a re-sorted file or rounded scores draw the same
        # attempts, and yet no one draw, lucky or unlucky, is shared by every dataset.
        rng = np.random.default_rng(zlib.crc32(self.groups[order].astype("<i8").tobytes()))
        shuffled = rng.permutation(order)
        drawn = np.empty(present.size)
        drawn[self.groups[shuffled]] = self.scores[shuffled]
        return drawn[present]


def numbered(names: list[str]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct names, sorted, and each entry's place among them."""
    arrivals: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(arrivals.__getitem__, names), np.intp, len(names))
    distinct = sorted(arrivals)
    return distinct, np.argsort([arrivals[name] for name in distinct])[codes]


def _listed(values: Any) -> Any:
    is_lazy = isinstance(values, Iterable) and not hasattr(values, "__getitem__")
    return list(values) if is_lazy else values
