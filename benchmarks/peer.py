"""Loading the peers to compare with. They are not part of this project."""

from __future__ import annotations

import runpy
from pathlib import Path
from types import SimpleNamespace


def load_peers(path: Path) -> SimpleNamespace:
    """A file that defines `silent_face(frame_bgr, box)` and `tuned_pipeline(frame_bgr)`."""
    return SimpleNamespace(**runpy.run_path(str(path)))
