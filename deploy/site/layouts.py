"""The published layouts of public datasets. docs/datasets.md says where each was read."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from sdk.dataset import Sample
from sdk.errors import DataError
from sdk.labels import Label, split_named
from sdk.media import IMAGE_SUFFIXES, files_under

_OULU_SPECIES = {"1": "", "2": "print", "3": "print", "4": "replay", "5": "replay"}
_CASIA_VIDEOS = {
    name: (species, quality)
    for species, names in {
        "": ("1", "2", "hr_1"),
        "warped print": ("3", "4", "hr_2"),
        "cut print": ("5", "6", "hr_3"),
        "replay": ("7", "8", "hr_4"),
    }.items()
    for name, quality in zip(names, ("normal", "low", "high"), strict=True)
}
_CELEBA_SPECIES = (
    "", "photo", "poster", "a4", "face mask", "upper body mask", "region mask", "pc", "pad",
    "phone", "3d mask",
)  # fmt: skip
_CELEBA_LIGHT = ("", "normal", "strong", "back", "dark")
_CELEBA_PLACE = ("", "indoor", "outdoor")


def oulu_npu(root: Path, protocol: str) -> Iterator[Sample]:
    """Videos are named phone_session_user_file. A protocol is 1 or 2, or 3.1 to 4.6."""
    videos = {}
    for path, match in _matching(root, {".avi"}, r"(\d)_(\d)_(\d\d)_([1-5])\.avi"):
        phone, session, user, kind = match.groups()
        split = "train" if int(user) <= 20 else "dev" if int(user) <= 35 else "test"
        videos[path.stem] = _sample(
            path, _OULU_SPECIES[kind], f"oulu-{user}", split, phone=phone, session=session
        )
    if not (protocol and videos):
        yield from videos.values()
        return
    if not re.fullmatch(r"[12]|[34]\.[1-6]", protocol):
        raise DataError(f"OULU-NPU has no protocol {protocol!r}; give 1, 2, or 3.1 to 4.6.")
    fold = protocol[1:].replace(".", "_")
    for part in ("Train", "Dev", "Test"):
        listing = _one(root, f"Protocol_{protocol[0]}/{part}{fold}.txt")
        for line in _lines(listing):
            name = line.partition(",")[2].strip()
            if name not in videos:
                raise DataError(f"{listing} lists {line!r}, which is missing; unpack every video.")
            yield videos[name]


def casia_mfsd(root: Path, _protocol: str) -> Iterator[Sample]:
    pattern = r"(train|test)_release/(\d+)/([1-8]|hr_[1-4])\.avi"
    for path, match in _matching(root, {".avi"}, pattern):
        split, subject, name = match.groups()
        species, quality = _CASIA_VIDEOS[name]
        # The two releases number their different people from 1 alike.
        yield _sample(path, species, f"casia-{split}-{subject}", split, quality=quality)


def replay_attack(root: Path, protocol: str) -> Iterator[Sample]:
    """A protocol, such as print or video, keeps the attacks on its lists and every real access."""
    listed = {
        Path(line).stem.lower()
        for part in (("train", "devel", "test") if protocol else ())
        for line in _lines(_one(root, f"attack-{protocol}-allsupports-{part}.txt"))
    }
    pattern = (
        r"(train|devel|test)/(?:real/|attack/(fixed|hand)/attack_(print|mobile|highdef)_)"
        r"client(\d+)_[^/]*\.mov"
    )
    for path, match in _matching(root, {".mov"}, pattern):
        part, support, device, client = match.groups("")
        if not (device and protocol) or path.stem.lower() in listed:
            split = split_named(part) or ""
            yield _sample(path, device, f"replay-attack-{client}", split, support=support)


def celeba_spoof(root: Path, protocol: str) -> Iterator[Sample]:
    """A protocol is a folder under metas/. Labels 40 to 43: species, light, place and spoof."""
    for split in ("train", "test"):
        listing = root / "metas" / (protocol or "intra_test") / f"{split}_label.json"
        try:
            for name, labels in json.loads(listing.read_bytes()).items():
                species, light, place, is_spoof = labels[40:44]
                yield _sample(
                    root / name,
                    (_CELEBA_SPECIES[species] or "unspecified") if is_spoof else "",
                    f"celeba-{Path(name).parts[-3]}",
                    split,
                    illumination=_CELEBA_LIGHT[light],
                    environment=_CELEBA_PLACE[place],
                )
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise DataError(
                f"Cannot read CelebA-Spoof's labels from {listing} ({error}); name the folder "
                "that holds Data and metas."
            ) from error


def msu_ussa(root: Path, _protocol: str) -> Iterator[Sample]:
    pattern = r"(?:livesubjectsimages|spoofsubjectimages/([a-z]+)_([a-z]+))/(\d+)\.\w+"
    for path, match in _matching(root, IMAGE_SUFFIXES, pattern):
        medium, camera, subject = match.groups("")
        yield _sample(path, medium, f"ussa-{int(subject):04}", "", camera=camera)


def three_dmad(root: Path, _protocol: str) -> Iterator[Sample]:
    """Recordings are named subject_session_take, and the third session wears the masks."""
    for path, match in _matching(root, {".hdf5"}, r"(\d\d)_0([123])_\d\d\.hdf5"):
        subject, session = match.groups()
        species = "mask" if session == "3" else ""
        yield _sample(path, species, f"3dmad-{subject}", "", session=session)


def wffd_v(root: Path, _protocol: str) -> Iterator[Sample]:
    pattern = r"(real|wax)/(train|test)/([^/]+)/[^/]+"
    for path, match in _matching(root, IMAGE_SUFFIXES, pattern):
        kind, split, sequence = match.groups()
        species = "wax" if kind == "wax" else ""
        yield _sample(path, species, f"wffd-v-{kind}-{split}-{sequence}", split)


def _sample(path: Path, species: str, group: str, split: str, **columns: str) -> Sample:
    label = Label.ATTACK if species else Label.BONA_FIDE
    return Sample(path, label, species, group, split, columns=columns)


def _matching(
    root: Path, suffixes: Collection[str], ending: str
) -> Iterator[tuple[Path, re.Match[str]]]:
    """The files whose lower-case path ends so, however deep the archive unpacked them."""
    pattern = re.compile(f"/{ending}$")
    for path in files_under(root, suffixes):
        if match := pattern.search(path.absolute().as_posix().lower()):
            yield path, match


def _one(root: Path, ending: str) -> Path:
    for path, _ in _matching(root, {".txt"}, re.escape(ending.lower())):
        return path
    raise DataError(f"There is no {ending} under {root}; unpack the protocols, or check the name.")


def _lines(listing: Path) -> list[str]:
    lines = listing.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return [line.strip() for line in lines if line.strip()]
