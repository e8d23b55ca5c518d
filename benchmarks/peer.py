"""Loading the peers to compare with. They are not part of this project."""

from __future__ import annotations

import runpy
from pathlib import Path
from types import SimpleNamespace


def load_peers(path: Path) -> SimpleNamespace:
    """A file that defines `silent_face`, `facenox` and `tuned_pipeline`; see docs/speed.md."""
    return SimpleNamespace(**runpy.run_path(str(path)))
