"""Engines on disk. They are native code, so they are kept apart from bundles, by each user."""

from __future__ import annotations

import hashlib
import json
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sdk.atomic import replacing
from sdk.bundle import MAX_BYTES
from sdk.errors import BackendError

SUFFIX = ".engine"
_KEY_LENGTH = 16
_RECORD, _PLAN = "engine.json", "plan"


@dataclass(frozen=True)
class Platform:
    """All that an engine is tied to, besides its model."""

    gpu: str
    library: str
    version: str
    cuda: str
    plugin: str

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self)).encode()).hexdigest()[:_KEY_LENGTH]

    def changes_to(self, other: Platform) -> str:
        names = {"gpu": "the GPU", "version": "TensorRT", "cuda": "CUDA", "plugin": "the plugin"}
        return ", ".join(
            f"{names.get(part, 'the library')} was {old} and is {new}"
            for (part, old), new in zip(vars(self).items(), vars(other).values(), strict=True)
            if old != new
        )


@dataclass(frozen=True)
class Engine:
    """`checked` is true once it has matched the model on `platform`. `command` rebuilds it."""

    plan: bytes = field(repr=False)
    model_id: str
    platform: Platform
    precision: str
    fbc: str
    checked: bool
    command: str

    def save(self, path: Path) -> None:
        record = asdict(self)
        del record["plan"]
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(_RECORD, json.dumps(record, indent=1))
            archive.writestr(_PLAN, self.plan)

    @classmethod
    def load(cls, path: Path) -> Engine:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it is over {MAX_BYTES >> 20} MB")
                record = json.loads(archive.read(_RECORD))
                record["platform"] = Platform(**record["platform"])
                return cls(archive.read(_PLAN), **record)
        except (
            zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, LookupError,
            TypeError, ValueError,
        ) as error:  # fmt: skip
            raise BackendError(
                f"{path} is missing, damaged or not a fas-edge engine ({error}); run "
                "`fas-edge build-engine` again."
            ) from error


def cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(os.environ.get("FAS_EDGE_CACHE") or f"{caches}/fas-edge"))


def engine_path(model_id: str, platform: Platform) -> Path:
    return cache_folder() / f"{model_id}-{platform.key}{SUFFIX}"


def cached_engines(model_id: str = "*") -> list[Path]:
    """Empty if the folder cannot be read: a locked-down service still runs on the CPU."""
    try:
        return sorted(cache_folder().glob(f"{model_id}-{'?' * _KEY_LENGTH}{SUFFIX}"))
    except OSError:
        return []
