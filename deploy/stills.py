"""Checking many pictures, where one bad file costs only its own result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from sdk import InputError, LivenessDetector, read_image
from sdk.media import IMAGE_SUFFIXES, files_under
from sdk.parallel import map_in_order

_MOST_FILES_AT_ONCE, _FEWEST_LOTS = 16, 64


def check_stills(detector: LivenessDetector, paths: Iterable[Path]) -> Iterator[dict[str, Any]]:
    """A report for each picture, in order: its path, and its result or an `error`."""
    files = [
        file
        for path in paths
        for file in (path.is_dir() and files_under(path, IMAGE_SUFFIXES)) or [path]
    ]
    # In lots, because waking a thread for each file slows the others.
    size = min(_MOST_FILES_AT_ONCE, 1 + len(files) // _FEWEST_LOTS)
    lots = (files[start : start + size] for start in range(0, len(files), size))
    return chain.from_iterable(map_in_order(lambda lot: [_check(detector, f) for f in lot], lots))


def _check(detector: LivenessDetector, path: Path) -> dict[str, Any]:
    try:
        if path.is_dir():
            raise InputError(f"{path} holds no pictures; give JPEG or PNG files.")
        return {"path": str(path), **detector.check(read_image(path)).to_dict()}
    except InputError as error:
        return {"path": str(path), "error": str(error)}
