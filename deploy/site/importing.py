"""Writing a dataset in a published layout as our CSV."""

from __future__ import annotations

import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
from tqdm import tqdm

from deploy.site import layouts
from sdk.dataset import Sample, read_dataset, refuse_leaks
from sdk.errors import DataError, InputError, needs_extra
from sdk.table import path_cell, write_table
from sdk.video_writer import video_writer

PLAIN = "plain"
_3DMAD_FPS = 30.0
# Six of sixteen subjects, as 3DMAD's leave-one-out protocol has it.
_DEV_SHARE_OF_A_FOLD = 0.375
_log = logging.getLogger(__name__)


class Layout(NamedTuple):
    read: Callable[[Path, str], Iterable[Sample]]
    example: str
    has_protocols: bool = False


LAYOUTS = {
    "oulu-npu": Layout(layouts.oulu_npu, "Train_files/1_1_01_1.avi", has_protocols=True),
    "casia-mfsd": Layout(layouts.casia_mfsd, "train_release/1/HR_1.avi"),
    "replay-attack": Layout(layouts.replay_attack, "devel/real/client003_*.mov", True),
    "celeba-spoof": Layout(layouts.celeba_spoof, "metas/intra_test/train_label.json", True),
    "msu-ussa": Layout(layouts.msu_ussa, "LiveSubjectsImages/109.jpg"),
    "3dmad": Layout(layouts.three_dmad, "session01/Data/04_01_05.hdf5"),
    "wffd-v": Layout(layouts.wffd_v, "Wax/Train/SEQUENCE/FRAME.jpg"),
}
_UNPUBLISHED = ("wffd", "hkbu-mars")
_PLAIN_ROUTE = (
    "sort the files into [SPLIT/]bona_fide/GROUP/ and [SPLIT/]attack/SPECIES/GROUP/, "
    "which every command reads"
)


def read_layout(name: str, root: Path, *, protocol: str, live_label: int | None) -> list[Sample]:
    name = name.lower().replace("_", "-").replace("casia-fasd", "casia-mfsd")
    if name in _UNPUBLISHED:
        raise DataError(f"How {name} labels its files is not published; {_PLAIN_ROUTE}.")
    layout = LAYOUTS.get(name)
    if layout is None and name != PLAIN:
        raise InputError(f"Unknown dataset {name!r}; choose from {', '.join([*LAYOUTS, PLAIN])}.")
    if protocol and not (layout and layout.has_protocols):
        raise InputError(f"There are no protocols for {name}; drop --protocol.")
    if layout is None:
        return read_dataset(root, live_label=live_label)
    if not root.is_dir():
        raise DataError(f"{root} is not a folder; name the one that {name} was unpacked into.")
    samples = [
        replace(sample, columns={"source": name, **sample.columns})
        for sample in layout.read(root, protocol)
    ]
    if not samples:
        raise DataError(
            f"Nothing under {root} looks like {name}, which has files such as {layout.example}; "
            f"check the folder, or {_PLAIN_ROUTE}."
        )
    return _split_shared_groups(samples)


def present(samples: Sequence[Sample], *, skip_missing: bool) -> list[Sample]:
    missing = {sample.path for sample in samples if not sample.path.is_file()}
    if missing and (not skip_missing or len(missing) == len(samples)):
        raise DataError(
            f"{len(missing)} of {len(samples)} listed files are missing, such as {min(missing)}; "
            "unpack the rest, or pass --skip-missing."
        )
    if missing:
        _log.warning("Left out %d missing files.", len(missing))
    return [sample for sample in samples if sample.path not in missing]


def with_fold(samples: Sequence[Sample], fold: str) -> list[Sample]:
    """Test on the Kth of N sets of groups, for `fold` K/N, and share the rest out."""
    if any(sample.split for sample in samples):
        raise DataError("This dataset has splits of its own; drop --fold.")
    groups = sorted(set(map(_unit, samples)))
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", fold)
    index, count = map(int, match.groups()) if match else (0, 0)
    if not (1 <= index <= count and 2 <= count <= len(groups)):
        raise InputError(
            f"--fold is {fold!r}; write K/N, such as 1/5, with N from 2 to {len(groups)}."
        )
    tested = set(groups[index - 1 :: count])
    samples = [replace(s, split="test" if _unit(s) in tested else "train") for s in samples]
    return with_dev(samples, _DEV_SHARE_OF_A_FOLD)


def with_dev(samples: Sequence[Sample], share: float) -> list[Sample]:
    """Move this share of the training groups to dev, the same ones on every machine."""
    if {"", "dev"} & {sample.split for sample in samples}:
        raise DataError("--dev-share needs a train split and no dev split; drop it, or use --fold.")
    groups = {_unit(sample) for sample in samples if sample.split == "train"}
    shuffled = sorted(groups, key=lambda g: hashlib.sha256(g.encode(errors="replace")).digest())
    moved = set(shuffled[: max(1, round(share * len(groups)))])
    return [replace(s, split="dev") if _unit(s) in moved else s for s in samples]


def write_dataset(samples: Sequence[Sample], output: Path) -> None:
    refuse_leaks(list(samples), output)
    if samples[0].path.suffix.lower() == ".hdf5":
        videos = output.with_name("3dmad-videos")
        samples = [_as_video(s, videos) for s in tqdm(samples, "Converting", disable=None)]
    header = dict.fromkeys(["path", "label", "species", "group", "split", *samples[0].columns])
    rows = (
        {**s.columns, "path": path_cell(s.path, output), "label": s.label.value}
        | {"species": s.species, "group": s.group, "split": s.split}
        for s in samples
    )
    write_table(output, list(header), rows)


def _unit(sample: Sample) -> str:
    return sample.group.casefold() or str(sample.path)


def _split_shared_groups(samples: list[Sample]) -> list[Sample]:
    """A published protocol may split by device or attack, and so have a person on both sides."""
    splits = defaultdict(set)
    for sample in samples:
        splits[sample.group].add(sample.split)
    shared = {group for group, names in splits.items() if len(names) > 1}
    if shared:
        _log.warning(
            "This protocol has %d people in more than one split, which flatters its results. "
            "Each is listed as a separate group in each split.",
            len(shared),
        )
    return [replace(s, group=f"{s.group}-{s.split}") if s.group in shared else s for s in samples]


def _as_video(sample: Sample, folder: Path) -> Sample:
    """3DMAD keeps its colour frames in HDF5, as (frames, RGB, height, width)."""
    with needs_extra("datasets"):
        import h5py  # type: ignore[import-untyped, unused-ignore]

    video = folder / f"{sample.path.stem}.mkv"
    if not video.exists():
        with video_writer(video, _3DMAD_FPS, lossless=True) as write:
            try:
                with h5py.File(sample.path, "r") as recording:
                    for planes_rgb in recording["Color_Data"]:
                        write(cv2.cvtColor(planes_rgb.transpose(1, 2, 0), cv2.COLOR_RGB2BGR))
            except (OSError, KeyError, ValueError, cv2.error) as error:
                raise DataError(
                    f"{sample.path} has no readable Color_Data; unpack it again."
                ) from error
    return replace(sample, path=video)
