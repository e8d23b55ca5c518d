"""The `.fas` bundle: models, preprocessing, rules and calibration in one zip."""

from __future__ import annotations

import hashlib
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sdk.atomic import replacing
from sdk.errors import BundleError, InputError
from sdk.preprocess import Crop
from sdk.settings import FinderSettings, Gates, Policy

FORMAT_VERSION = 1
STARTER = Path(__file__).with_name("starter.fas")
MAX_BYTES = 2**30
_PIECE_BYTES = 2**16

MANIFEST = "manifest.json"
FINDER = "finder.onnx"
LIVENESS_FP32 = "liveness.fp32.onnx"
LIVENESS_INT8 = "liveness.int8.onnx"
LIVENESS_TENSORRT = "liveness.tensorrt.onnx"


@dataclass(frozen=True)
class Calibration:
    """A threshold for the mean score of `window` frames, and how it was set.

    `model_id` ties it to the weights, precision, finder and crop that were measured.
    """

    window: int
    threshold: float
    model_id: str
    certified: bool
    report: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 1:
            raise ValueError(f"the threshold {self.threshold} is not above 0 and at most 1")


@dataclass(frozen=True)
class Bundle:
    members: Mapping[str, bytes] = field(repr=False)
    crop: Crop
    finder: FinderSettings
    provenance: Mapping[str, Any] = field(repr=False)
    policy: Policy = field(default_factory=Policy)
    gates: Gates = field(default_factory=Gates)
    calibrations: tuple[Calibration, ...] = ()

    @property
    def precision(self) -> str:
        return "int8" if LIVENESS_INT8 in self.members else "fp32"

    @property
    def liveness_member(self) -> str:
        """The model that onnxruntime runs, which a calibration measures."""
        return LIVENESS_INT8 if LIVENESS_INT8 in self.members else LIVENESS_FP32

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(data).hexdigest() for name, data in self.members.items()}

    @cached_property
    def model_id(self) -> str:
        """Changes whenever anything that shapes a score does."""
        shaping = [self.hashes[self.liveness_member], self.hashes[FINDER]]
        shaping += [
            repr(float(v)) for part in (self.crop, self.finder) for v in vars(part).values()
        ]
        return hashlib.sha256(" ".join(shaping).encode()).hexdigest()[:16]

    def calibration_for(self, window: int) -> Calibration | None:
        """The calibration measured on this window, or else the single-frame one, uncertified."""
        valid = {c.window: c for c in self.calibrations if c.model_id == self.model_id}
        if window in valid:
            return valid[window]
        return replace(valid[1], certified=False) if 1 in valid else None

    def save(self, path: str | Path) -> None:
        manifest = {
            "format_version": FORMAT_VERSION,
            "members": self.hashes,
            **{name: asdict(getattr(self, name)) for name in ("crop", "finder", "policy", "gates")},
            "calibrations": [asdict(calibration) for calibration in self.calibrations],
            "provenance": self.provenance,
        }
        contents = {MANIFEST: json.dumps(manifest, indent=1).encode(), **self.members}
        with replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, data in contents.items():
                # A bare ZipInfo has a fixed date, so equal bundles are equal files.
                # Weights barely shrink, and inflating them would slow every start.
                method = zipfile.ZIP_DEFLATED if name == MANIFEST else zipfile.ZIP_STORED
                archive.writestr(zipfile.ZipInfo(name), data, method)

    @classmethod
    def load(cls, path: str | Path | None = None, *, only_to_run: bool = False) -> Bundle:
        """Read and check a bundle; the starter when no path is given.

        `only_to_run` checks every member too, but keeps just the two that the CPU runs.
        """
        if not isinstance(path, str | Path | None):
            raise BundleError(f"A bundle is named by its path, not by {type(path).__name__}.")
        path = STARTER if path is None else Path(path)
        try:
            file = path.open("rb")
        except OSError as error:
            raise BundleError(
                f"Cannot read the bundle {path}: {error.strerror}; give the path of a .fas file."
            ) from error
        try:
            with file, zipfile.ZipFile(file) as archive:
                return _read(archive, path, only_to_run=only_to_run)
        except (
            zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, LookupError,
            TypeError, ValueError, AttributeError, InputError,
        ) as error:  # fmt: skip
            raise BundleError(
                f"{path} is damaged or not a fas-edge bundle ({error}); copy or export it again."
            ) from error


def require_bundle_name(path: Path) -> Path:
    """Keeps a slip of the hand from putting a bundle over a checkpoint or a dataset."""
    if path.suffix.lower() != ".fas":
        raise InputError(f"Cannot write a bundle as {path}; end its name in .fas.")
    return path


def _read(archive: zipfile.ZipFile, path: Path, *, only_to_run: bool) -> Bundle:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise BundleError(f"{path} unpacks to over {MAX_BYTES >> 20} MB; export a smaller model.")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format_version"] > FORMAT_VERSION:
        raise BundleError(
            f"{path} has bundle format {manifest['format_version']}, newer than this release "
            f"reads ({FORMAT_VERSION}); upgrade fas-edge."
        )
    names = dict.fromkeys([*manifest["members"], FINDER, LIVENESS_FP32])
    running = (FINDER, LIVENESS_INT8 if LIVENESS_INT8 in names else LIVENESS_FP32)
    bundle = Bundle(
        members={name: archive.read(name) for name in (running if only_to_run else names)},
        crop=Crop(**manifest["crop"]),
        finder=FinderSettings(**manifest["finder"]),
        provenance=dict(manifest["provenance"]),
        policy=Policy(**manifest["policy"]),
        gates=Gates(**manifest["gates"]),
        calibrations=tuple(Calibration(**entry) for entry in manifest["calibrations"]),
    )
    for name in names:
        if (bundle.hashes.get(name) or _hash_in_pieces(archive, name)) != manifest["members"][name]:
            raise ValueError(f"{name} does not match its checksum")
    return bundle


def _hash_in_pieces(archive: zipfile.ZipFile, name: str) -> str:
    digest = hashlib.sha256()
    with archive.open(name) as member:
        while piece := member.read(_PIECE_BYTES):
            digest.update(piece)
    return digest.hexdigest()
