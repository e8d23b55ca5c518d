"""Labelled rows, from a dataset or from a CSV of scores, and choosing among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdk.dataset import Sample, leak_error, read_dataset, species_of
from sdk.errors import DataError
from sdk.labels import Label, parse_label, parse_split
from sdk.media import is_video
from sdk.table import Table, column_name, read_table
from sdk.trials import Attempts, numbered

BONA_FIDE = ""
MAX_SPECIES = 100
_MOST_VALUES_NAMED = 12


@dataclass(frozen=True)
class Sheet:
    """One attempt to a row. `columns` holds text, with label, species and split in our own words.

    A dataset's sheet has `samples`, and its scores are NaN, for undecided, until it is scored.
    """

    columns: Mapping[str, NDArray[np.object_]]
    scores: NDArray[np.float64]
    samples: Sequence[Sample] = ()

    def __len__(self) -> int:
        return self.scores.size

    def __getitem__(self, column: str) -> NDArray[np.object_]:
        return self.columns[column] if column in self.columns else np.full(len(self), "", object)

    def take(self, chosen: NDArray[Any]) -> Sheet:
        """The rows that a mask or a list of indices picks."""
        rows = np.arange(len(self))[chosen]
        samples = [self.samples[row] for row in rows] if self.samples else ()
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return Sheet(columns, self.scores[rows], samples)

    def keep(self, mask: NDArray[np.bool_]) -> Sheet:
        return self if mask.all() else self.take(mask)

    def with_scores(self, scores: Iterable[float], reasons: Sequence[str]) -> Sheet:
        columns = {**self.columns, "reason": np.array(reasons, object)}
        return replace(self, columns=columns, scores=np.fromiter(scores, np.float64))

    def require(self, column: str) -> str:
        """The name of a column that a user asked for."""
        if column_name(column) not in self.columns:
            raise DataError(f"The data has no column {column!r}, only {', '.join(self.columns)}.")
        return column_name(column)

    def rows_by(self, column: str) -> dict[str, NDArray[np.intp]]:
        """The rows that hold each value of a column, whatever its letter case."""
        names, codes = _folded(self[column])
        order = np.argsort(codes, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(codes))[:-1]) if names else []
        return {self[column][rows[0]]: rows for rows in parts}

    def by_system(self) -> dict[str, Sheet]:
        """A CSV of scores may hold those of several systems."""
        if self.samples or "system" not in self.columns:
            return {"": self}
        parts = sorted(self.rows_by("system").items(), key=lambda part: part[1][0])
        return {name: self.take(rows) for name, rows in parts}

    @cached_property
    def filmed(self) -> NDArray[np.bool_]:
        return np.array([is_video(sample.path) for sample in self.samples], bool)

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """Each row's group as a number. A row without one stands alone, or with its file."""
        names, codes = _folded(self["group"])
        if names[:1] != [""]:
            return codes
        paths, by_path = numbered(self["path"].tolist())
        alone = np.arange(len(self)) if paths[0] == "" else by_path
        return np.where(codes == 0, len(names) + alone, codes)

    @cached_property
    def kinds(self) -> dict[str, Attempts]:
        """The attempts of each species, and under `BONA_FIDE` the others."""
        return {
            name: Attempts(self.scores[rows], self.groups[rows])
            for name, rows in self.rows_by("species").items()
        }

    @property
    def bona_fide(self) -> Attempts:
        return self.kinds.get(BONA_FIDE, Attempts(np.empty(0), np.empty(0, np.intp)))

    @property
    def attacks(self) -> dict[str, Attempts]:
        return {name: attempts for name, attempts in self.kinds.items() if name != BONA_FIDE}

    @property
    def pooled_attacks(self) -> Attempts:
        is_attack = self["species"] != BONA_FIDE
        return Attempts(self.scores[is_attack], self.groups[is_attack])


def read_sheet(data: Path, *, rescore: bool, live_label: int | None) -> Sheet:
    """A CSV's own scores if it has them and `rescore` is off; otherwise its files, unscored."""
    table = read_table(data, ("label",)) if data.is_file() and not rescore else None
    if table is not None and not {"score", "path"} & set(table.columns):
        raise DataError(f"{data} has no column named score or path; name one of them so.")
    if table is not None and "score" in table.columns:
        sheet = _from_scores(table, live_label)
    else:
        sheet = sheet_of(read_dataset(data, live_label=live_label), data)
    sheet = sheet.keep(sheet["label"] != Label.NO_FACE.value)
    if not len(sheet):
        raise DataError(f"{data} holds no bona fide or attack rows; add some.")
    if (count := len(set(sheet["species"].tolist()) - {BONA_FIDE})) > MAX_SPECIES:
        raise DataError(
            f"{data} names {count} species, and the limit is {MAX_SPECIES}; a species is a kind "
            "of attack, such as print, and each instrument belongs in the group column."
        )
    return sheet


def sheet_of(samples: Sequence[Sample], data: Path) -> Sheet:
    columns = {
        "path": [s.columns.get("path") or s.path.relative_to(data).as_posix() for s in samples],
        "label": [sample.label.value for sample in samples],
        **{name: [getattr(s, name) for s in samples] for name in ("species", "group", "split")},
    }
    for name in samples[0].columns:
        columns.setdefault(name, [sample.columns[name] for sample in samples])
    return Sheet(_arrays(columns), np.full(len(samples), np.nan), samples)


def select(sheet: Sheet, *, splits: Sequence[str], where: Sequence[str]) -> Sheet:
    """The rows in `splits` that match every `COLUMN=VALUE[,VALUE...]`. Unsplit data is all kept."""
    present = set(sheet["split"].tolist())
    if present != {""} and "all" not in splits:
        for split in splits:
            if split not in present:
                raise DataError(
                    f"The data has no {split} split, only {', '.join(sorted(present - {''}))}; "
                    f"mark some groups as {split}, or choose another with --split."
                )
        sheet = sheet.keep(_among(sheet["split"], splits))
    wanted: dict[str, list[str]] = {}
    for condition in where:
        name, equals, values = condition.partition("=")
        if not equals:
            raise DataError(f"--where {condition} has no '='; write it like framing=scene.")
        wanted.setdefault(sheet.require(name), []).extend([values, *values.split(",")])
    for name, allowed in wanted.items():
        matches = _among(sheet[name], allowed)
        if not matches.any():
            known = ", ".join(map(repr, sorted(set(sheet[name]))[:_MOST_VALUES_NAMED]))
            raise DataError(f"No chosen row has {name}={allowed[0]}; its values include {known}.")
        sheet = sheet.keep(matches)
    return sheet


def _from_scores(table: Table, live_label: int | None) -> Sheet:
    def translated(column: str, parse: Callable[[str, str], str]) -> NDArray[np.object_]:
        if column not in table.columns:
            return np.full(len(table), parse("", ""), object)
        words, codes = numbered(table.columns[column])
        first_rows = np.empty(len(words), np.intp)
        first_rows[codes[::-1]] = np.arange(len(table))[::-1]
        meanings = np.empty(len(words), object)
        for code in np.argsort(first_rows):
            meanings[code] = parse(words[code], table.row(first_rows[code]).place)
        return meanings[codes]

    labels = translated("label", lambda word, place: parse_label(word, place, live_label).value)
    species = translated("species", lambda word, _: species_of(Label.ATTACK, word))
    species[labels != Label.ATTACK.value] = BONA_FIDE
    ours = {"label": labels, "species": species, "split": translated("split", parse_split)}
    others = {name: c for name, c in table.columns.items() if name not in {*ours, "score"}}
    sheet = Sheet({**ours, **_arrays(others)}, table.numbers("score"))
    if len(set(sheet["split"].tolist())) > 1:
        _refuse_leaks(sheet, table)
    return sheet


def _refuse_leaks(sheet: Sheet, table: Table) -> None:
    splits = sheet["split"]
    for row in np.flatnonzero(splits == "")[:1]:
        raise DataError(
            f"{table.row(row).place} has no split though others have; give it train, dev or test."
        )
    split_of_group = np.empty(sheet.groups.max() + 1, object)
    split_of_group[sheet.groups] = splits
    for row in np.flatnonzero(split_of_group[sheet.groups] != splits)[:1]:
        name = f"group {sheet['group'][row] or sheet['path'][row]!r}"
        raise leak_error(table.path, name, splits[row], split_of_group[sheet.groups[row]])


def _arrays(columns: Mapping[str, list[str]]) -> dict[str, NDArray[np.object_]]:
    return {name: np.fromiter(cells, object, len(cells)) for name, cells in columns.items()}


def _folded(cells: NDArray[np.object_]) -> tuple[list[str], NDArray[np.intp]]:
    """`numbered`, blind to letter case."""
    names, codes = numbered(cells.tolist())
    folded = list(map(str.casefold, names))
    if folded == names:
        return names, codes
    distinct, places = numbered(folded)
    return distinct, places[codes]


def _among(cells: NDArray[np.object_], values: Sequence[str]) -> NDArray[np.bool_]:
    names, codes = _folded(cells)
    allowed = {value.strip().casefold() for value in values}
    return np.array([name in allowed for name in names], bool)[codes]
