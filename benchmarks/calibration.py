"""Time calibration and evaluation, and count how often a promise is broken.

    python benchmarks/calibration.py [speed] [scaling] [promise]

Times are CPU seconds, which other programs disturb less than the clock. Needs a Unix.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import NormalDist

import numpy as np

from sdk import calibrate
from sdk.media import DEMO_FOLDER

SCORES = 1_000_000
GROUPS = 10_000


def command(*arguments: object, repeats: int = 1) -> str:
    """The median CPU time with its range, and the peak memory."""
    program, times_s = [sys.executable, "-m", "deploy", *map(str, arguments)], []
    for _ in range(repeats):
        _, status, usage = os.wait4(subprocess.Popen(program, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit(f"{program} failed")
        times_s.append(usage.ru_utime + usage.ru_stime)
    spread = f" ({min(times_s):.2f} to {max(times_s):.2f})" if repeats > 1 else ""
    return f"{np.median(times_s):.2f} s{spread}, {usage.ru_maxrss / 1024:.0f} MB"


def speed(folder: Path) -> None:
    rng = np.random.default_rng(0)
    live, spoof = rng.normal(6, 1, SCORES // 2), rng.normal(0, 1, SCORES // 2)
    names = [f"group-{number}" for number in rng.integers(GROUPS, size=SCORES // 2)]
    for title, groups in (("ungrouped", None), (f"in {GROUPS:,} groups", names)):
        began_s = time.process_time()
        calibrate(
            bona_fide=live,
            attacks=spoof,
            max_apcer=0.01,
            max_bpcer=0.01,
            bona_fide_groups=groups,
            attack_groups=groups,
        )
        print(f"sdk.calibrate, {SCORES:,} scores {title}: {time.process_time() - began_s:.2f} s")
    with (folder / "scores.csv").open("w") as file:
        file.write("label,species,group,score\n")
        for kind, scores in (("live,", live), ("spoof,print", spoof)):
            file.writelines(f"{kind},{g},{s:.6f}\n" for g, s in zip(names, scores, strict=True))
    for name, *targets in (["calibrate", "--max-apcer=1%", "--max-bpcer=1%"], ["evaluate"]):
        took = command(name, folder / "scores.csv", *targets, repeats=7)
        print(f"fas-edge {name}, the same from a CSV: {took}")


def scaling(folder: Path) -> None:
    pictures = [("live", "astronaut.jpg"), ("spoof", "simulated_replay.jpg")]
    for count in (2, 1_000, 10_000):
        rows = [f'{label},"{DEMO_FOLDER / name}"\n' for label, name in pictures] * (count // 2)
        (folder / "stills.csv").write_text("label,path\n" + "".join(rows), encoding="utf-8")
        print(f"fas-edge evaluate, {count:,} stills: {command('evaluate', folder / 'stills.csv')}")


def promise(_folder: Path, runs: int = 5_000, groups: int = 100, frames: int = 30) -> None:
    """Attack scores are standard normal, with 80% of their variance shared within a group."""
    rng, names = np.random.default_rng(0), np.repeat(np.arange(groups), frames)
    broken = {"groups": 0, "frames": 0}
    for _ in range(runs):
        scores = rng.normal(0, 0.8**0.5, groups)[names] + rng.normal(0, 0.2**0.5, names.size)
        for unit, given in (("groups", names), ("frames", None)):
            result = calibrate(bona_fide=[9], attacks=scores, attack_groups=given, max_apcer=0.05)
            broken[unit] += 1 - NormalDist().cdf(result.threshold) > 0.05
    for unit, count in broken.items():
        print(f"Counting {unit} broke the 95% promise in {count / runs:.1%} of {runs:,} runs")


if __name__ == "__main__":
    # Scaling goes first, because a child's peak memory starts from its parent's.
    parts = {part.__name__: part for part in (scaling, speed, promise)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
