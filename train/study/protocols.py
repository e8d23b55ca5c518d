"""Dividing data into folds. No group is ever on both sides, and `test` rows are never taught."""

from __future__ import annotations

import random
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from sdk.dataset import Sample, select_split
from sdk.errors import DataError
from sdk.labels import Label
from train.recipes import Settings

_DEV_SHARE = 0.25


class Protocol(Settings):
    kind: Literal["fixed", "k-fold", "leave-one-out", "cross-dataset"] = "fixed"
    folds: int = Field(default=5, ge=2)
    # Where the protocol draws its own dev and training groups: 0 is a quarter, and the rest.
    dev_groups: int = Field(default=0, ge=0)
    train_groups: int = Field(default=0, ge=0)
    # Which rows of the other dataset a cross-dataset protocol tests on.
    test_rows: Literal["test", "all"] = "test"
    frames_scored: int = Field(default=10, ge=1, le=1000)


class Fold(NamedTuple):
    training: list[Sample]
    dev: list[Sample]
    test: list[Sample]


def make_folds(
    protocol: Protocol, samples: Sequence[Sample], *, seed: int, other: Sequence[Sample] = ()
) -> list[Fold]:
    """The folds of one round. Each seed draws its groups afresh, as the papers' rounds do."""
    rng = random.Random(seed)
    if protocol.kind in ("k-fold", "leave-one-out"):
        folds = _rotated(protocol, [sample for sample in samples if sample.split != "test"], rng)
    else:
        if protocol.kind == "cross-dataset":
            test = list(other) if protocol.test_rows == "all" else select_split(other, "test")
            learnt = {sample.path.resolve() for sample in samples if sample.split != "test"}
            if shared := learnt.intersection(sample.path.resolve() for sample in test):
                raise DataError(f"{min(shared)} is in both datasets; remove it from one.")
        elif samples[0].split:
            test = select_split(samples, "test")
        else:
            raise DataError(
                'The data names no splits; give it train and test, or set kind = "k-fold".'
            )
        training, dev = select_split(samples, "train"), [s for s in samples if s.split == "dev"]
        if not dev:
            training, dev = _with_dev(protocol, training, rng)
        elif protocol.train_groups:
            training = _of(training, _shuffled_groups(training, rng)[: protocol.train_groups])
        folds = [Fold(training, dev, test)]
    for fold in folds:
        _require_both_labels("training", fold.training)
        _require_both_labels("dev", fold.dev)
    _require_both_labels("test", [sample for fold in folds for sample in fold.test])
    return folds


def _rotated(protocol: Protocol, samples: Sequence[Sample], rng: random.Random) -> list[Fold]:
    groups = _shuffled_groups(samples, rng)
    count = protocol.folds if protocol.kind == "k-fold" else len(groups)
    if len(groups) < max(count, 3):
        raise DataError(
            f"Outside its test split the data has {len(groups)} groups, too few for "
            f"{protocol.kind}; it needs {max(count, 3)}."
        )
    folds = []
    for index in range(count):
        held_out = groups[index::count]
        rest = _of(samples, set(groups).difference(held_out))
        folds.append(Fold(*_with_dev(protocol, rest, rng), _of(samples, held_out)))
    return folds


def _with_dev(
    protocol: Protocol, samples: Sequence[Sample], rng: random.Random
) -> tuple[list[Sample], list[Sample]]:
    groups = _shuffled_groups(samples, rng)
    dev = protocol.dev_groups or max(1, round(_DEV_SHARE * len(groups)))
    training = protocol.train_groups or max(1, len(groups) - dev)
    if dev + training > len(groups):
        raise DataError(
            f"{len(groups)} groups cannot give {training} to train on and {dev} for dev; lower "
            "train_groups or dev_groups, or add groups."
        )
    return _of(samples, groups[dev : dev + training]), _of(samples, groups[:dev])


def _shuffled_groups(samples: Sequence[Sample], rng: random.Random) -> list[str]:
    """In random order, but with each kind of group spread evenly, so that any run of them mixes."""
    labels: dict[str, set[str]] = {}
    for sample in samples:
        if not sample.group:
            raise DataError(
                f"{sample.path} has no group, so one person could land on both sides; name the "
                "person or instrument in a group column, or give the data a dev split."
            )
        labels.setdefault(sample.group.casefold(), set()).add(sample.label.value)
    kinds: dict[str, list[str]] = {}
    for group in rng.sample(sorted(labels), len(labels)):
        kinds.setdefault(" ".join(sorted(labels[group])), []).append(group)
    places = {g: n / len(groups) for groups in kinds.values() for n, g in enumerate(groups)}
    return sorted(places, key=places.__getitem__)


def _of(samples: Sequence[Sample], groups: Collection[str]) -> list[Sample]:
    wanted = set(groups)
    return [sample for sample in samples if sample.group.casefold() in wanted]


def _require_both_labels(part: str, samples: Sequence[Sample]) -> None:
    for label in {Label.BONA_FIDE, Label.ATTACK} - {sample.label for sample in samples}:
        raise DataError(
            f"The protocol's {part} part has no {label.value} sample; give it more groups of both "
            "kinds."
        )
