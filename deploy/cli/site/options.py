"""Options that the site commands share, and reading what was typed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal, DecimalException
from pathlib import Path
from typing import Annotated, TypeVar

import typer

Read = TypeVar("Read")


def parse_rate(text: str | float) -> float:
    written = str(text).strip().replace(",", ".")
    try:
        rate = float(Decimal(written.removesuffix("%")) / (100 if written.endswith("%") else 1))
    except DecimalException:
        rate = -1
    if not 0 <= rate < 1:
        raise typer.BadParameter(f"{text!r} is no rate below 100%; write it like 0.05 or 5%.")
    return rate


MaxApcer = Annotated[
    float | None,
    typer.Option(parser=parse_rate, metavar="RATE", help="Attacks that may pass, as 0.05 or 5%."),
]
MaxBpcer = Annotated[
    float | None,
    typer.Option(parser=parse_rate, metavar="RATE", help="Bona fide attempts that may fail."),
]
Confidence = Annotated[
    float, typer.Option(parser=parse_rate, metavar="RATE", help="How sure each claim must be.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Keep only matching rows. May be repeated."),
]
LiveLabel = Annotated[
    int | None, typer.Option(min=0, max=1, help="Which of the labels 0 and 1 means live.")
]


def listed(repeated: Iterable[str] | None) -> list[str]:
    """The values of an option that may be repeated or given as a,b."""
    parts = (part.strip() for text in repeated or () for part in text.split(","))
    return list(dict.fromkeys(filter(None, parts)))


def splits_named(repeated: Iterable[str] | None, default: str) -> list[str]:
    from sdk.labels import parse_split

    words = [word.lower() for word in listed(repeated)] or [default]
    return [word if word == "all" else parse_split(word, "--split") for word in words]


def windows_named(typed: list[str] | None) -> list[int]:
    from sdk.settings import MAX_WINDOW

    lengths = listed(typed)
    if not set(lengths) <= set(map(str, range(1, MAX_WINDOW + 1))):
        raise typer.BadParameter(
            f"--window takes whole numbers from 1 to {MAX_WINDOW}, as in 10,5."
        )
    return list(map(int, lengths))


def require_new_file(path: Path | None, suffixes: Sequence[str], data: Path) -> None:
    """Refuse, before any work is done, an output that would replace something else."""
    from sdk import InputError

    if path and path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}; end its name in {suffixes[0]}.")
    if path and path.exists() and data.exists() and path.samefile(data):
        raise InputError(f"{path} is the data being read; write to another file.")


def bundles_and_data(paths: Sequence[Path]) -> tuple[list[Path], Path]:
    from sdk import InputError

    bundles = [path for path in paths if path.suffix.lower() == ".fas"]
    others = [path for path in paths if path not in bundles]
    if len(others) != 1:
        raise InputError(
            f"Found {len(others)} datasets among the arguments; name one CSV or folder, "
            "after any bundle, whose name ends in .fas."
        )
    return bundles, others[0]


def asking_for_live_label(read: Callable[[int | None], Read], live_label: int | None) -> Read:
    """Read labelled data. If its labels are bare numbers, ask whoever is at the terminal."""
    from sdk.labels import AmbiguousLabelError

    try:
        return read(live_label)
    except AmbiguousLabelError as error:
        if not sys.stdin.isatty():
            fix = "or pass --live-label 0 or 1"
            raise AmbiguousLabelError(f"{str(error).removesuffix('.')}, {fix}.") from error
    answer = None
    while answer not in (0, 1):
        answer = typer.prompt("The labels are 0 and 1. Which means live", type=int, err=True)
    return read(answer)
