"""Adapt a bundle to its hardest dev camera, through the real commands: the guide's figures.

python benchmarks/adaptation.py DATA_CSV [BUNDLE] [--no-test] [--camera SOURCE] [--set NAME=VALUE]

The error is the share of frames with the wrong verdict, among those that the gates let through.
The hardest camera is the dev source, of those that have both labels, on which the bundle's error
is highest at its own threshold; a tie goes to the narrower gap between the two labels' scores.
Each label's frames are taken in the order of their names: the first third trains, the next sixth
calibrates, and the later half is only measured.
"""

from __future__ import annotations

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sdk import Box, LivenessDetector, read_image
from sdk.bundle import LIVENESS_INT8, STARTER, Bundle
from sdk.dataset import Sample, read_dataset
from sdk.labels import Label
from sdk.metrics import equal_error_point
from train.scenes import Scene, film
from train.simulated_attacks import simulate_attack

LABELS = (Label.BONA_FIDE, Label.ATTACK)


class Judge:
    def __init__(self, path: Path) -> None:
        bundle = Bundle.load(path)
        calibration = bundle.calibration_for(1)
        if LIVENESS_INT8 not in bundle.members or calibration is None:
            sys.exit(f"{path} must be quantised and calibrated.")
        self.threshold, self.detector = calibration.threshold, LivenessDetector(bundle)

    def scores(self, samples: Sequence[Sample]) -> tuple[list[float], list[float]]:
        """Of the bona fide frames and the attacks that the whole pipeline gives a verdict."""
        scored = [(s.label, self.detector.check(read_image(s.path)).score) for s in samples]
        live, attacks = ([x for it, x in scored if it is of and x is not None] for of in LABELS)
        return live, attacks

    def errors(self, samples: Sequence[Sample], threshold: float | None = None) -> str:
        live, attacks = map(np.array, self.scores(samples))
        threshold = threshold or self.threshold
        refused, passed = (live < threshold).sum(), (attacks >= threshold).sum()
        return (
            f"{(refused + passed) / (live.size + attacks.size):.1%} ({refused}/{live.size} bona "
            f"fide refused, {passed}/{attacks.size} attacks passed)"
        )

    def gap(self, samples: Sequence[Sample]) -> float:
        """From the highest attack up to the lowest bona fide frame, in logits."""
        live, attacks = self.scores(samples)
        return logit(min(live)) - logit(max(attacks))

    def hardness(self, samples: Sequence[Sample]) -> tuple[float, float]:
        live, attacks = map(np.array, self.scores(samples))
        wrong = np.concatenate([live < self.threshold, attacks >= self.threshold])
        return float(wrong.mean()), -self.gap(samples)

    def eer(self, samples: Sequence[Sample], simulated: Sequence[Scene] = ()) -> str:
        """On the data's own boxes and with no gates, as in the model card."""
        live, attacks = (
            [self.detector.score(read_image(s.path), box_of(s)) for s in samples if s.label is of]
            for of in LABELS
        )
        attacks += [self.detector.score(*scene) for scene in simulated]
        return f"{equal_error_point(bona_fide=live, attacks=attacks).mean_error:.2%}"


def logit(score: float) -> float:
    return math.log(score / (1 - score))


def box_of(sample: Sample) -> Box:
    assert sample.box is not None, f"{sample.path} needs x, y, w, h"
    return sample.box


def in_time(frames: Sequence[Sample]) -> tuple[list[Sample], list[Sample], list[Sample]]:
    """The frames that train, those that calibrate, and the later ones."""
    training, calibrating, later = list[Sample](), list[Sample](), list[Sample]()
    for label in LABELS:
        ordered = sorted((s for s in frames if s.label is label), key=lambda s: s.path)
        third, half = len(ordered) // 3, len(ordered) // 2
        training += ordered[:third]
        calibrating += ordered[third:half]
        later += ordered[half:]
    return training, calibrating, later


def write_site(listing: Path, splits: dict[str, list[Sample]]) -> None:
    """With no boxes, as recordings have none. Each stretch of time is a group of its own."""
    with listing.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "species", "group", "split"])
        for split, samples in splits.items():
            writer.writerows(
                [s.path.resolve(), s.label.value, s.species, f"{s.group}-{split}", split]
                for s in samples
            )


def simulated_prints(portraits: Sequence[Sample], rooms: Sequence[Sample]) -> list[Scene]:
    rng, prints = np.random.default_rng(0), []
    for portrait in portraits:
        room = rooms[int(rng.integers(len(rooms)))]
        frame_bgr, sitter = read_image(room.path), box_of(room)
        side = min(frame_bgr.shape[:2])
        square_bgr = np.ascontiguousarray(frame_bgr[:side, :side])
        placed = Box.around(side / 2, side / 2, 0.7 * sitter.w, 0.7 * sitter.h)
        shown = read_image(portrait.path), box_of(portrait)
        held_up = simulate_attack(*shown, square_bgr, placed, rng, screen=False)
        prints.append(film(Scene(held_up, placed), rng))
    return prints


def fas_edge(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "deploy", *arguments], check=True, stdout=sys.stderr)


def adapt(bundle: Path, site: Path, settings: Sequence[str]) -> Path:
    run, began_s = site.parent / "run", sum(os.times()[2:4])
    changes = (f"--set={setting}" for setting in settings)
    fas_edge("train", site, "--recipe=adapt", "--from", bundle, "-o", run, *changes)
    fas_edge("export", run)
    fas_edge("quantize", run / "model.fas", site)
    fas_edge("calibrate", run / "model.int8.fas", site, "-o", run / "adapted.fas")
    print(f"From train to calibrate: {sum(os.times()[2:4]) - began_s:.0f} CPU seconds")
    return run / "adapted.fas"


def main(options: argparse.Namespace, folder: Path) -> None:
    samples, before = read_dataset(options.data), Judge(options.bundle)
    scenes, test, portraits = (
        [s for s in samples if (s.split, s.columns["framing"]) == kind]
        for kind in (("dev", "scene"), ("test", "scene"), ("dev", "loose"))
    )
    sources = sorted({s.columns["source"] for s in scenes if s.label is Label.ATTACK})
    cameras = {name: [s for s in scenes if s.columns["source"] == name] for name in sources}
    for name, frames in cameras.items():
        print(f"Error on {name}: {before.errors(frames)}")
    camera = options.camera or max(cameras, key=lambda name: before.hardness(cameras[name]))
    training, calibrating, later = in_time(cameras[camera])
    print(f"{camera}: {len(training)} train, {len(calibrating)} calibrate, {len(later)} are later")

    site, recalibrated = folder / "site.csv", folder / "recalibrated.fas"
    write_site(site, {"train": training, "dev": calibrating})
    # With no training to keep apart from, a threshold may use all of the earlier frames.
    fas_edge("calibrate", options.bundle, site, "--split=train,dev", "-o", recalibrated)
    adapted = adapt(options.bundle, site, options.set)

    others = [s for s in scenes if s.columns["source"] != camera]
    live, replays = ([s for s in others if s.label is label] for label in LABELS)
    prints = simulated_prints(portraits, live)
    judges = {"Before": before, "Recalibrated": Judge(recalibrated), "Adapted": Judge(adapted)}
    for name, judge in judges.items():
        print(f"{name}, with a threshold of {judge.threshold:.3f}")
        print("  Error on later frames:", judge.errors(later))
        print("  The same, at the old threshold:", judge.errors(later, before.threshold))
        print(f"  Gap between their labels: {judge.gap(later):.1f} logits")
        print("  EER, other dev cameras:", judge.eer(others))
        print(
            "  EER, dev portraits against those cameras' attacks:", judge.eer(portraits + replays)
        )
        print("  EER, dev portraits against simulated prints:", judge.eer(portraits, prints))
        if not options.no_test:
            print("  EER, test scenes:", judge.eer(test))
            print("  Error on test scenes:", judge.errors(test))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("bundle", type=Path, nargs="?", default=STARTER)
    parser.add_argument("--no-test", action="store_true", help="for choosing settings")
    parser.add_argument("--camera", help="a dev source to take in place of the hardest")
    parser.add_argument("--set", action="append", default=[], help="changes the recipe")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
