"""Measure a bundle on the dev and test splits, beside the peers: the model card's figures.

python benchmarks/starter.py DATA_CSV CLIPS_CSV PEERS_PY [BUNDLE]
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from peer import load_peers

from sdk import Box, Gates, LivenessDetector, Reason, Result, Verdict, read_image
from sdk.bundle import LIVENESS_INT8, STARTER, Bundle
from sdk.dataset import Sample, read_dataset
from sdk.labels import Label
from sdk.metrics import OperatingPoint, equal_error_point
from sdk.preprocess import Image, crop_region
from sdk.quality import face_patch, measure

SPOILERS: dict[str, Callable[[Image], Image]] = {
    "unchanged": lambda frame: frame,
    "channels swapped": lambda frame: frame[..., ::-1],
    "grey": lambda frame: cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "light x0.5": lambda frame: frame // 2,
    "light x0.25": lambda frame: frame // 4,
    "light x1.5": lambda frame: cv2.convertScaleAbs(frame, None, 1.5),
    "blur 1.5 px": lambda frame: cv2.GaussianBlur(frame, (0, 0), 1.5),
    "blur 3 px": lambda frame: cv2.GaussianBlur(frame, (0, 0), 3),
    "blur 5 px": lambda frame: cv2.GaussianBlur(frame, (0, 0), 5),
    "size x0.5": lambda frame: cv2.resize(
        frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    ),
    "size x0.33": lambda frame: cv2.resize(frame, None, fx=0.33, fy=0.33),
}


@dataclass(frozen=True)
class Seen:
    sample: Sample
    given: Box
    found: list[Box]
    result: Result
    scores: dict[str, float]
    too_dark: bool

    @property
    def is_live(self) -> bool:
        return self.sample.label is Label.BONA_FIDE

    @property
    def was_found(self) -> bool:
        return any(box.iou(self.given) > 0.5 for box in self.found)


def share(outcomes: Iterable[bool]) -> str:
    counted = list(outcomes)
    return f"{sum(counted)}/{len(counted)} ({np.mean(counted):.1%})"


def look(samples: Sequence[Sample], bundle: Bundle, peers_py: Path) -> list[Seen]:
    fp32_members = {name: data for name, data in bundle.members.items() if name != LIVENESS_INT8}
    int8, fp32 = LivenessDetector(bundle), LivenessDetector(replace(bundle, members=fp32_members))
    peers, seen = load_peers(peers_py), []
    for sample in samples:
        assert sample.box is not None
        frame = read_image(sample.path)
        given, found = (
            sample.box.intersection(Box(0, 0, *frame.shape[1::-1])),
            int8.find_faces(frame),
        )
        own = max(found, key=given.iou, default=given)
        scores = {
            "INT8": int8.score(frame, given),
            "INT8, own boxes": int8.score(frame, own) if found else 0.0,
            "FP32": fp32.score(frame, given),
            "Silent-Face": peers.silent_face(frame, sample.box),
            "facenox": peers.facenox(frame, sample.box),
        }
        too_dark = measure(face_patch(frame, given)).highlight < Gates().min_highlight
        seen.append(Seen(sample, given, found, int8.check(frame), scores, too_dark))
    return seen


def report_errors(scenes: list[Seen]) -> None:
    parts = {
        "pooled": scenes,
        **{split: [s for s in scenes if s.sample.split == split] for split in ("dev", "test")},
    }
    for species in ("replay", "print"):
        parts[f"test {species}"] = [s for s in parts["test"] if s.sample.species in ("", species)]
    for source in sorted({s.sample.columns["source"] for s in scenes if not s.is_live}):
        parts[source] = [s for s in scenes if s.sample.columns["source"] == source]
    print("EER of", *scenes[0].scores, sep=" | ")
    for name, part in parts.items():
        errors = (f"{error_point(part, model).mean_error:.2%}" for model in scenes[0].scores)
        print(f"{name} ({len(part)})", *errors, sep=" | ")


def error_point(part: Sequence[Seen], model: str) -> OperatingPoint:
    return equal_error_point(
        bona_fide=[s.scores[model] for s in part if s.is_live],
        attacks=[s.scores[model] for s in part if not s.is_live],
    )


def thresholds_of(bundle: Bundle, scenes: list[Seen]) -> dict[str, float]:
    """Ours as shipped, and each peer's at its equal error point on the dev scenes."""
    dev = [s for s in scenes if s.sample.split == "dev"]
    own = {"INT8": LivenessDetector(bundle).threshold}
    return own | {peer: error_point(dev, peer).threshold for peer in ("Silent-Face", "facenox")}


def report_groups(seen: list[Seen], thresholds: dict[str, float]) -> None:
    """By score alone, since the gates would call these tight crops too close."""
    labelled = [s for s in seen if s.sample.columns["demographic"] and s.sample.split == "test"]
    print("Bona fide faces refused by", *thresholds, sep=" | ")
    for group in sorted({s.sample.columns["demographic"] for s in labelled}):
        members = [s for s in labelled if s.sample.columns["demographic"] == group]
        refused = (share(s.scores[m] < limit for s in members) for m, limit in thresholds.items())
        print(group, *refused, sep=" | ")


def report_verdicts(seen: list[Seen]) -> None:
    verdicts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for s in seen:
        kind = s.sample.split, s.sample.columns["framing"], s.sample.species or "bona fide"
        for source in ("all", s.sample.columns["source"]):
            verdicts[(*kind, source)][s.result.verdict.value] += 1
    for kind_and_source, counts in sorted(verdicts.items()):
        print("Verdicts,", *kind_and_source, dict(counts))


def report_finder_and_gates(seen: list[Seen], scenes: list[Seen]) -> None:
    live = [s for s in scenes if s.is_live]
    print("Found, test scenes:", share(s.was_found for s in live if s.sample.split == "test"))
    for group in sorted({s.sample.columns["demographic"] for s in seen} - {""}):
        members = [
            s for s in seen if s.sample.columns["demographic"] == group and s.sample.split == "test"
        ]
        found, dark = share(s.was_found for s in members), share(s.too_dark for s in members)
        print(f"{group}: found {found}, too dark {dark}")
    gated = [s.result.verdict is Verdict.UNDECIDED for s in live]
    print("Gated bona fide scenes:", share(gated), Counter(s.result.reason.value for s in live))


def report_second_faces(detector: LivenessDetector, scenes: list[Seen]) -> None:
    """Paste one real face, with its surroundings, beside another."""
    rng, outcomes = np.random.default_rng(0), []
    tests = [s for s in scenes if s.sample.split == "test"]
    for host in (s for s in tests if s.is_live and s.result.score is not None):
        guest, frame = tests[rng.integers(len(tests))], read_image(host.sample.path)
        picture = read_image(guest.sample.path)
        around = Box.around(*guest.given.centre, 1.4 * guest.given.w, 1.4 * guest.given.h)
        x, y, w, h = around.intersection(Box(0, 0, *picture.shape[1::-1]))
        scale = rng.uniform(0.5, 1) * host.given.size / guest.given.size
        head = cv2.resize(picture[y : y + h, x : x + w], None, fx=scale, fy=scale)
        left = 0 if host.given.centre[0] > frame.shape[1] / 2 else frame.shape[1] - head.shape[1]
        place = Box(left, 0, *head.shape[1::-1])
        if left >= 0 and place.h <= len(frame) and not place.intersection(host.given).area:
            frame[: place.h, left : left + place.w] = head
            outcomes.append(detector.check(frame).reason is Reason.SEVERAL_FACES)
    print("Second face seen:", share(outcomes))


def report_distance(detector: LivenessDetector, scenes: list[Seen]) -> None:
    """Cutting a frame down about its face hides a screen's edges, as holding it near would."""
    for context in (2.0, 1.5):
        verdicts: dict[str, Counter[str]] = defaultdict(Counter)
        for s in scenes:
            frame = read_image(s.sample.path)
            x, y, w, h = crop_region(frame.shape, s.given, context)
            result = detector.check(frame[y : y + h, x : x + w])
            verdicts[s.sample.species or "bona fide"][result.verdict.value] += 1
        for kind, counts in verdicts.items():
            print(f"Verdicts, cropped to {context} faces, {kind}:", dict(counts))


def report_clips(clips_csv: Path, bundle_path: Path) -> None:
    right = []
    for clip in read_dataset(clips_csv):
        command = [
            "-m",
            "deploy",
            "run",
            clip.path,
            "--bundle",
            bundle_path,
            "--json",
            "--no-preview",
        ]
        report = json.loads(subprocess.check_output([sys.executable, *map(str, command)]))
        right.append(report["verdict"] == ("LIVE" if clip.label is Label.BONA_FIDE else "SPOOF"))
        every = Counter(decision["verdict"] for decision in report["decisions"])
        print(clip.path.name, clip.label.value, report["reason"], report["score"], dict(every))
    print("Clips right:", share(right))


def main(data_csv: Path, clips_csv: Path, peers_py: Path, bundle_path: Path = STARTER) -> None:
    samples = [sample for sample in read_dataset(data_csv) if sample.split != "train"]
    bundle, detector = Bundle.load(bundle_path), LivenessDetector(bundle_path)
    seen = look([sample for sample in samples if sample.box], bundle, peers_py)
    scenes = [s for s in seen if s.sample.columns["framing"] == "scene"]
    report_errors(scenes)
    report_groups(seen, thresholds_of(bundle, scenes))
    report_verdicts([s for s in seen if s.sample.columns["framing"] != "tight"])
    report_finder_and_gates(seen, scenes)
    report_second_faces(detector, scenes)
    for split in ("dev", "test"):
        empty = [s.path for s in samples if s.label is Label.NO_FACE and s.split == split]
        alarms = share(bool(detector.find_faces(read_image(path))) for path in empty)
        print(f"Face-free {split} pictures with a face found:", alarms)
    attacks = [read_image(s.sample.path) for s in scenes if not s.is_live]
    for name, spoil in SPOILERS.items():
        print(f"Attacks passed, {name}:", share(bool(detector.check(spoil(f))) for f in attacks))
    report_distance(detector, scenes)
    report_clips(clips_csv, bundle_path)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
