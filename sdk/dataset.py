"""The one reader of labelled data: a CSV, or `bona_fide/` and `attack/<species>/` folders."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sdk.box import Box
from sdk.errors import DataError
from sdk.labels import Label, is_binary, label_named, parse_label, parse_split, split_named
from sdk.media import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_under
from sdk.table import Row, read_table

UNNAMED_SPECIES = "unspecified"


@dataclass(frozen=True)
class Sample:
    """One labelled picture or video. `group` is the person or instrument that it shows."""

    path: Path
    label: Label
    species: str = ""
    group: str = ""
    split: str = ""
    box: Box | None = None
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)

    def fingerprint(self) -> str:
        """Names the group without revealing it. An ungrouped file is known by its content."""
        if self.group:
            identity = self.group.casefold().encode()
        else:
            with self.path.open("rb") as file:
                identity = file.read(2**20)
        return hashlib.sha256(identity).hexdigest()[:12]


def read_dataset(location: str | Path, *, live_label: int | None = None) -> list[Sample]:
    """Every sample of a CSV or a folder. `live_label` says which of a bare 0 and 1 means live.

    Raises:
        DataError: Naming the row or file at fault.
    """
    location = Path(location)
    if location.is_dir():
        samples = _from_folders(location, live_label)
    else:
        rows = read_table(location, required=("path", "label"))
        samples = [_from_row(row, location.parent, live_label) for row in rows]
    if not samples:
        raise DataError(
            f"{location} holds no samples; give a CSV with path and label columns, or a folder "
            "with pictures under bona_fide/ and attack/<species>/."
        )
    refuse_leaks(samples, location)
    return samples


def is_labelled(location: Path) -> bool:
    """Whether this is a dataset, as opposed to loose pictures or a video."""
    if location.is_dir():
        return any(
            label_named(entry.name) or split_named(entry.name) for entry in location.iterdir()
        )
    return location.suffix.lower() not in IMAGE_SUFFIXES | VIDEO_SUFFIXES


def select_split(samples: Iterable[Sample], split: str) -> list[Sample]:
    """The samples of one split. Data that names no splits at all is taken whole."""
    samples = list(samples)
    present = {sample.split for sample in samples}
    if present == {""}:
        return samples
    if split not in present:
        raise DataError(
            f"The data has no {split} split, only {', '.join(sorted(present - {''}))}; "
            f"mark some groups as {split}."
        )
    return [sample for sample in samples if sample.split == split]


def _from_row(row: Row, folder: Path, live_label: int | None) -> Sample:
    label = parse_label(row["label"], row.place, live_label)
    path = folder / row["path"].replace("\\", "/")
    if not os.path.isfile(path):  # Path.is_file would raise on an overlong name.
        raise DataError(
            f"{row.place}: there is no file {row['path']!r}; paths start from the CSV's folder."
        )
    box = None
    if any(row[column] for column in "xywh"):
        box = Box(*(round(row.number(column)) for column in "xywh"))
        if min(box.w, box.h) <= 0:
            raise DataError(f"{row.place}: the box has no area; fix w and h, or clear x, y, w, h.")
    split = parse_split(row["split"], row.place)
    return Sample(
        path, label, species_of(label, row["species"]), row["group"], split, box, row.cells
    )


def _from_folders(root: Path, live_label: int | None) -> list[Sample]:
    """Read `[split/]bona_fide/[group/]file` and `[split/]attack/[species/[group/]]file`."""
    samples = []
    for path in files_under(root, IMAGE_SUFFIXES | VIDEO_SUFFIXES):
        folders = [*path.relative_to(root).parts[:-1], "", "", "", ""]
        split = split_named(folders[0]) or ""
        label_folder, *inner = folders[1:] if split else folders
        if not (label_named(label_folder) or is_binary(label_folder)):
            raise DataError(
                f"{path} has no label; move it under bona_fide/ or attack/<species>/, "
                "or name the dataset's CSV instead of its folder."
            )
        label = parse_label(label_folder, str(path), live_label)
        species, group = inner[:2] if label is Label.ATTACK else ("", inner[0])
        samples.append(Sample(path, label, species_of(label, species), group, split))
    return samples


def species_of(label: Label, name: str) -> str:
    return (name.lower() or UNNAMED_SPECIES) if label is Label.ATTACK else ""


def refuse_leaks(samples: list[Sample], location: Path) -> None:
    if len({bool(sample.split) for sample in samples}) > 1:
        stray = next(sample for sample in samples if not sample.split)
        raise DataError(
            f"{location}: {stray.path} has no split though others have; give it train, dev or test."
        )
    first_seen: dict[str | Path, Sample] = {}
    for sample in samples:
        twin = first_seen.setdefault(sample.path, sample)
        if twin.label is not sample.label:
            raise DataError(f"{location}: {sample.path} has two labels; remove the wrong row.")
        mate = first_seen.setdefault(sample.group.casefold(), sample) if sample.group else sample
        for other, name in ((twin, str(sample.path)), (mate, f"group {sample.group!r}")):
            if other.split != sample.split:
                raise leak_error(location, name, other.split, sample.split)


def leak_error(location: Path, name: str, one_split: str, other_split: str) -> DataError:
    return DataError(
        f"{location}: {name} is in both {one_split} and {other_split}, which would flatter the "
        "results; keep it in one split."
    )
