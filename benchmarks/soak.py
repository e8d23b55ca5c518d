"""Stream many frames, reopening the source, and watch memory, threads and handles (Linux).

python benchmarks/soak.py VIDEO [VIDEO ...]
"""

from __future__ import annotations

import itertools
import os
import sys
import tempfile
from pathlib import Path

from sdk import Camera, LivenessDetector

FRAMES, REPORT_EVERY = 200_000, 20_000


def usage() -> str:
    resident_kb = Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]
    threads, handles = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd"))
    return f"{int(resident_kb) / 1024:.1f} MB, {threads} threads, {handles} handles"


def main(videos: list[str]) -> None:
    frames = reported = decisions = 0
    with tempfile.TemporaryDirectory() as folder:
        detector = LivenessDetector(audit=Path(folder) / "audit.jsonl")
        for video in itertools.cycle(videos):
            with Camera(video) as camera:
                for result in detector.stream(camera):
                    frames += 1
                    decisions += result.is_decision
            if frames - reported >= REPORT_EVERY or frames >= FRAMES:
                print(f"{frames} frames, {decisions} decisions: {usage()}", flush=True)
                reported = frames
            if frames >= FRAMES:
                return


if __name__ == "__main__":
    main(sys.argv[1:])
