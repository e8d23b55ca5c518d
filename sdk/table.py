"""Reading CSV files as spreadsheets save them."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from sdk.errors import DataError

MAX_TABLE_BYTES = 512 * 2**20
_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 20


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


def read_table(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """Yield the rows under the first line that names every `required` column."""
    text = _read_text(path)
    try:
        delimiter, skipped, header = _find_header(text, path, required)
        rows = enumerate(_split(text, delimiter), start=1)
        for number, raw in islice(rows, skipped, None):
            cells = [cell.strip() for cell in raw]
            place = f"{path}, row {number}"
            if any(cells[len(header) :]):
                raise DataError(
                    f"{place} has more cells than the header; quote any cell that holds "
                    f"{delimiter!r}."
                )
            if any(cells) and _names(cells) != header:
                yield Row(place, dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        raise DataError(f"{path} is not a valid CSV ({error}); save it again as CSV.") from error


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
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _find_header(text: str, path: Path, required: Sequence[str]) -> tuple[str, int, list[str]]:
    opening = text[:65536]
    for delimiter in _DELIMITERS:
        for number, cells in enumerate(islice(_split(opening, delimiter), _MAX_TITLE_ROWS), 1):
            header = _names(cells)
            if set(required) <= set(header):
                for name in header:
                    if name and header.count(name) > 1:
                        raise DataError(f"{path} has two columns named {name!r}; rename one.")
                return delimiter, number, header
    raise DataError(f"{path} has no header row with the columns {', '.join(required)}; add one.")
