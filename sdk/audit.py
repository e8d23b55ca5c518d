"""An optional record of decisions."""

from __future__ import annotations

import json
import os
import threading
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import cv2

from sdk.atomic import replacing
from sdk.errors import InputError
from sdk.result import Result


class AuditLog:
    """Appends one JSON line for each decision. It stores no picture unless `pictures` is given.

        detector = LivenessDetector(audit=AuditLog("door.jsonl"))

    The file is opened for each line, so logrotate may move it. A decision that cannot be
    recorded raises an error instead of being returned.
    """

    def __init__(self, path: str | Path, *, pictures: str | Path | None = None) -> None:
        self._path = Path(path)
        self._pictures = None if pictures is None else Path(pictures)
        self._lock = threading.Lock()
        self._append(b"")

    def write(self, result: Result, **context: Any) -> None:
        now = datetime.now(timezone.utc)
        entry = {"time": now.isoformat(timespec="milliseconds"), **result.to_dict(), **context}
        if self._pictures is not None and result.frame is not None:
            picture = self._pictures / f"{now:%Y%m%dT%H%M%S}-{os.urandom(4).hex()}.jpg"
            with replacing(picture) as draft:
                draft.chmod(0o600)
                draft.write_bytes(cv2.imencode(".jpg", result.frame)[1].tobytes())
            entry["picture"] = str(picture)
        self._append(json.dumps(entry).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, self._path.open("ab") as file:
                file.write(line)
        except OSError as error:
            raise InputError(
                f"Cannot write the audit log {self._path}: {error.strerror}; check the folder "
                "and its free space."
            ) from error
