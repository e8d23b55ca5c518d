"""One line of the doctor's report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "note", "problem"]


@dataclass(frozen=True)
class Finding:
    """A note is something that this machine can do without. `detail` ends with any fix."""

    topic: str
    status: Status
    detail: str
