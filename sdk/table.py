"""Reading CSV files as spreadsheets save them, and writing ones that are safe to open there."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from numpy.typing import NDArray

from sdk.atomic import replacing
from sdk.errors import DataError

MAX_TABLE_BYTES = 512 * 2**20
MAX_COLUMNS = 256
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20
# Few enough rows that they are freed before the garbage collector would visit them.
_BATCH_ROWS = 256
_MOST_POOLED = 50_000
_FORMULA = re.compile(r"'*\s*[=+\-@]")


@dataclass(frozen=True)
class Row:
    """One row's cells by lower-case column name, and its place for error messages."""

    place: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        text = self[column]
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise DataError(f"{self.place}: {column} is {text!r}; write a plain number.")
        return value


@dataclass(frozen=True)
class Table:
    """Cells by lower-case column name. It is kept in columns, so that a million rows are quick."""

    path: Path
    columns: dict[str, list[str]]
    row_numbers: array[int]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __iter__(self) -> Iterator[Row]:
        return map(self.row, range(len(self)))

    def row(self, index: int) -> Row:
        cells = {name: column[index] for name, column in self.columns.items()}
        return Row(f"{self.path}, row {self.row_numbers[index]}", cells)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A whole column of numbers, with NaN for a blank cell."""
        cells = self.columns[column]
        joined = "".join(cells)
        if "," in joined and "." in joined:
            row = self.row(next(index for index, cell in enumerate(cells) if "," in cell))
            raise DataError(
                f"{row.place}: {column} is {row[column]!r}, in a column that also has decimal "
                "points; write one decimal mark throughout, and no thousands separator."
            )
        plain = [cell.replace(",", ".") for cell in cells] if "," in joined else cells
        try:
            values = np.array(plain if all(plain) else [c or "nan" for c in plain], np.float64)
        except ValueError:
            values = np.full(len(cells), math.nan)
        for index in np.flatnonzero(~np.isfinite(values)).tolist():
            if cells[index]:
                self.row(index).number(column)  # Raises at the first bad cell, naming its row.
        return values


class _Pool(dict[str, str]):
    """One copy of each value in a repetitive column, which halves a large table's memory."""

    def __missing__(self, cell: str) -> str:
        return self.setdefault(cell, cell.strip())

    def stripped(self, cells: Iterable[str]) -> Iterator[str]:
        return map(self.__getitem__ if len(self) < _MOST_POOLED else str.strip, cells)


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The rows under the first line that names every `required` column."""
    text = _read_text(path)
    try:
        delimiter, number, header = _find_header(text, path, required)
        rows = islice(_split(text, delimiter), number, None)
        table = Table(path, {name: [] for name in header if name}, array("q"))
        pools = {name: _Pool() for name in table.columns}
        cell_of = {name: itemgetter(header.index(name)) for name in table.columns}
        while batch := list(islice(rows, _BATCH_ROWS)):
            numbers: Sequence[int] = range(number + 1, number + 1 + len(batch))
            number += len(batch)
            if not _is_regular(batch, header, required[0]):
                numbers, batch = _tidied(numbers, batch, header, path, delimiter)
            table.row_numbers.extend(numbers)
            for name, column in table.columns.items():
                column.extend(pools[name].stripped(map(cell_of[name], batch)))
    except csv.Error as error:
        raise DataError(f"{path} is not a valid CSV ({error}); save it again as CSV.") from error
    if "'" in text:
        for column in table.columns.values():
            column[:] = map(_unguarded, column)
    return table


def write_table(path: Path, header: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which reading removes."""
    # Without the byte order mark, Excel takes UTF-8 for its local code page.
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        # Unquoted text could start a new cell in a spreadsheet that splits at semicolons.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_guarded, header))
        writer.writerows([_guarded(row.get(name, "")) for name in header] for row in rows)


def path_cell(path: Path, table: Path) -> str:
    """How a table names a file: from its own folder where it can, so that both can be moved."""
    path, folder = Path(os.path.abspath(path)), os.path.abspath(table.parent)
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", _unguarded(cell.strip()).lower())


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise DataError(f"{path} is over {MAX_TABLE_BYTES >> 20} MB; split it.")
        raw = path.read_bytes()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}; check the path.") from error
    decoded = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise DataError(f"{path} is not a text file; save it as CSV (UTF-8).")
    return str(decoded)


def _split(text: str, delimiter: str) -> Iterator[list[str]]:
    # StringIO would take four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_header(text: str, path: Path, required: Sequence[str]) -> tuple[str, int, list[str]]:
    opening = text[:65536]
    for delimiter in _DELIMITERS:
        for number, cells in enumerate(islice(_split(opening, delimiter), _MAX_TITLE_ROWS), 1):
            header = list(map(column_name, cells))
            if set(required) <= set(header):
                while not header[-1]:
                    header.pop()
                if len(header) > MAX_COLUMNS:
                    raise DataError(f"{path} has over {MAX_COLUMNS} columns; remove some.")
                for name in header:
                    if name and header.count(name) > 1:
                        raise DataError(f"{path} has two columns named {name!r}; rename one.")
                return delimiter, number, header
    raise DataError(f"{path} has no header row that names {' and '.join(required)}; add one.")


def _is_regular(batch: list[list[str]], header: list[str], key: str) -> bool:
    """Whether every row is as wide as the header, and none can be blank or a repeated header."""
    if set(map(len, batch)) != {len(header)}:
        return False
    keys = set(map(itemgetter(header.index(key)), batch))
    return not any(cell.strip().lower() in ("", key) for cell in keys)


def _tidied(
    numbers: Sequence[int], batch: list[list[str]], header: list[str], path: Path, delimiter: str
) -> tuple[list[int], list[list[str]]]:
    kept, width = {}, len(header)
    for number, raw in zip(numbers, batch, strict=True):
        cells = [cell.strip() for cell in raw]
        if any(cells[width:]):
            raise DataError(
                f"{path}, row {number} has more cells than the header; quote any cell that holds "
                f"{delimiter!r}."
            )
        cells = cells[:width] + [""] * (width - len(cells))
        if any(cells) and not all(map(str.__eq__, map(column_name, cells), header)):
            kept[number] = cells
    return list(kept), list(kept.values())
