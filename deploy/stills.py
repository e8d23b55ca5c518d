"""Checking many pictures, where one bad file costs only its own result."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sdk import InputError, LivenessDetector, read_image
from sdk.media import IMAGE_SUFFIXES, files_under
from sdk.parallel import map_in_order


def check_stills(detector: LivenessDetector, paths: Iterable[Path]) -> Iterator[dict[str, Any]]:
    """A report for each picture, in order: its path, and its result or an `error`."""
    files = (
        file
        for path in paths
        for file in (path.is_dir() and files_under(path, IMAGE_SUFFIXES)) or [path]
    )
    return map_in_order(partial(_check, detector), files)


def _check(detector: LivenessDetector, path: Path) -> dict[str, Any]:
    try:
        if path.is_dir():
            raise InputError(f"{path} holds no pictures; give JPEG or PNG files.")
        return {"path": str(path), **detector.check(read_image(path)).to_dict()}
    except InputError as error:
        return {"path": str(path), "error": str(error)}
