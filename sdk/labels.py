"""The words that people use for labels and splits."""

from __future__ import annotations

import re
from enum import Enum

from sdk.errors import DataError


class Label(str, Enum):
    BONA_FIDE = "bona_fide"
    ATTACK = "attack"
    NO_FACE = "no_face"


_LABEL_WORDS = {
    **dict.fromkeys(("bonafide", "live", "real", "genuine", "realaccess"), Label.BONA_FIDE),
    **dict.fromkeys(("attack", "attacks", "spoof", "spoofed", "fake"), Label.ATTACK),
    "noface": Label.NO_FACE,
}
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class AmbiguousLabelError(DataError):
    """A label is 0 or 1, and nobody has said which of them means live."""


def label_named(word: str) -> Label | None:
    return _LABEL_WORDS.get(re.sub(r"[\s_-]", "", word.lower()))


def split_named(word: str) -> str | None:
    return _SPLIT_WORDS.get(word.lower())


def is_binary(word: str) -> bool:
    return re.fullmatch(r"[01]([.,]0+)?", word) is not None


def parse_label(word: str, place: str, live_label: int | None = None) -> Label:
    """`live_label` says which of a bare 0 and 1 means live."""
    label = label_named(word)
    if label is not None:
        return label
    if not is_binary(word):
        raise DataError(f"{place}: unknown label {word!r}; write bona_fide, attack or no_face.")
    if live_label is None:
        raise AmbiguousLabelError(
            f"{place}: the label {word} is ambiguous, as datasets differ on which number "
            "means live; write bona_fide or attack."
        )
    return Label.BONA_FIDE if int(word[0]) == live_label else Label.ATTACK


def parse_split(word: str, place: str) -> str:
    """`train`, `dev` or `test`; empty when the row names no split."""
    split = split_named(word) if word else ""
    if split is None:
        raise DataError(f"{place}: unknown split {word!r}; write train, dev or test.")
    return split
