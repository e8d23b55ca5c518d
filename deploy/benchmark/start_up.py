"""What it costs a new process to reach its first score."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from sdk.errors import BackendError
from sdk.media import DEMO_FOLDER

_TRIES = 3
# It scores rather than checks, because a bundle need not have a threshold.
_PROGRAM = """
import json, os, sys
_, root, bundle, backend, threads, picture = sys.argv
sys.path.insert(0, root)
import sdk
with sdk.LivenessDetector(bundle, backend=backend, threads=int(threads)) as detector:
    frame = sdk.read_image(picture)
    detector.score(frame, [*detector.find_faces(frame), (0, 0, 99, 99)][0])
    status = open("/proc/self/status").read() if os.path.exists("/proc/self/status") else ""
    peaks = [int(line.split()[1]) / 1024 for line in status.splitlines() if "VmHWM" in line]
    print(json.dumps(max(peaks, default=None)), flush=True)
"""


def time_start_up(bundle: Path, backend: str, *, threads: int) -> dict[str, float | None]:
    """Median seconds from process start to the first score; peak memory, where Linux tells it."""
    root, picture = DEMO_FOLDER.parent.parent, DEMO_FOLDER / "astronaut.jpg"
    arguments = [root, bundle.absolute(), backend, threads, picture]
    command = [sys.executable, "-c", _PROGRAM, *map(str, arguments)]
    seconds, line = [], b""
    for _ in range(_TRIES):
        started_s = time.perf_counter()
        # Away from the caller's folder, whose files would shadow the modules that it imports.
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=DEMO_FOLDER
        ) as process:
            assert process.stdout is not None
            line = process.stdout.readline()
            seconds.append(time.perf_counter() - started_s)
        if not line:
            raise BackendError(f"A new process could not start on {backend}; run fas-edge doctor.")
    return {"seconds": statistics.median(seconds), "peak_mb": json.loads(line)}
