"""Time the detector on one thread, taking turns with a peer on the same frames.

python benchmarks/speed.py SAMPLES_CSV PEERS_PY
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from peer import load_peers

from sdk import LivenessDetector, read_image
from sdk.dataset import read_dataset
from sdk.preprocess import Image

ROUNDS = 7
FIRST_RESULT = (
    "import sys, sdk; sdk.LivenessDetector().check(sdk.read_image(sys.argv[1]));"
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
)


def compare(title: str, frames: Sequence[Image], **contenders: Callable[[Image], object]) -> None:
    rounds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, judge in contenders.items():
            start_s = time.perf_counter()
            for frame in frames:
                judge(frame)
            rounds[name].append(1000 * (time.perf_counter() - start_s) / len(frames))
    peer_ms = np.median(rounds["peer"])
    for name, times_ms in rounds.items():
        print(
            f"{title}, {name}: {np.median(times_ms):.2f} ms, {peer_ms / np.median(times_ms):.1f}x"
        )


def process_s(*arguments: str | Path) -> tuple[float, str]:
    times_s, printed = [], ""
    for _ in range(5):
        start_s = time.perf_counter()
        printed = subprocess.check_output([sys.executable, *arguments], text=True)
        times_s.append(time.perf_counter() - start_s)
    return float(np.median(times_s)), printed


def main(samples_csv: Path, peers_py: Path) -> None:
    cv2.setNumThreads(1)
    detector, peers = LivenessDetector(threads=1), load_peers(peers_py)
    paths = [
        sample.path
        for sample in read_dataset(samples_csv)
        if sample.split == "dev" and sample.columns["framing"] == "scene"
    ]
    frames = [read_image(path) for path in paths]
    large = [cv2.resize(frame[60:420], (1920, 1080)) for frame in frames[::3]]
    for title, batch in (("640x480", frames), ("1920x1080", large)):
        attempt = detector.attempt()
        compare(
            title, batch, peer=peers.tuned_pipeline, check=detector.check, stream=attempt.update
        )

    seconds, peak_kb = process_s("-c", FIRST_RESULT, paths[0])
    print(f"Process start to exit, one check: {seconds:.2f} s, {int(peak_kb) / 1024:.0f} MB")
    print(f"fas-edge --help: {process_s('-m', 'deploy', '--help')[0]:.2f} s")
    print(f"fas-edge check, 1 picture: {process_s('-m', 'deploy', 'check', paths[0])[0]:.2f} s")
    many = (paths * 10)[:2000]
    seconds, _ = process_s("-m", "deploy", "check", *many)
    print(f"fas-edge check, {len(many)} pictures: {seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        video = str(Path(folder) / "long.mp4")
        writer = cv2.VideoWriter(video, cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
        for index in range(3000):
            writer.write(np.roll(frames[index // 30], index % 30, axis=1))
        writer.release()
        seconds, _ = process_s("-m", "deploy", "run", video, "--no-preview")
        print(f"fas-edge run, 3000 frames: {seconds:.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
