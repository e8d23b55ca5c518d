"""Rebuild the starter bundle. Run it again to resume."""

from __future__ import annotations

import argparse
import csv
import itertools
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from train.averaging import average_runs
from train.distillation.teaching import load_settings

ROOT = Path(__file__).resolve().parent.parent
STARTER, RECIPE = ROOT / "sdk/starter.fas", ROOT / "recipes/starter.toml"
YUNET, TEACHERS = "yunet_n.onnx", ("minifasnet_v2.onnx", "minifasnet_v1se.onnx")
# Two students that learn differently err on different pictures, and their mean beats both.
WHOLE = {"trunk_widths": [], "context": 2.8, "views": 36864, "hard_views": 0}
WHOLE |= {"trunk_rate_factor": 0.12, "checkpoint_every": 500}
WHOLE_STUDENTS = {
    "plain": {**WHOLE, "steps": 4500, "retouch": False, "logit_weight": 0.1},
    "retouched": {**WHOLE, "steps": 5000},
}
# Led by the teachers' features, the pruned student can learn for long without learning rooms.
LONG = {"optimiser": "muon", "trunk_rate_factor": 0.3, "logit_weight": 0.03, "label_weight": 0.1}
LONG |= {"views": 32768, "hard_views": 40960, "blended_views": 40960}
LONG |= {"head_only_share": 0.01, "head_only_rate": 0.002, "checkpoint_every": 2000}
LONG_STUDENTS = {
    "long": {**LONG, "steps": 13000},
    "restyled": {**LONG, "steps": 13000, "seed": 1, "style_mixing": 0.7},
}
FINDER_WIDTHS = [16, 16, 16, 48, 32, 96, 128, 128, 128, 0, 160]
FINDER_TERMS = "Mixed: most webcam sets and LFW state no licence; see docs/model-card.md"


def write_listing(data: Path, listing: Path) -> None:
    """The samples, with the splits that the finder needs of FairFace and the face-free pictures."""
    with (data / "samples.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    fairface = (row for row in rows if row["source"] == "fairface" and row["split"] == "train")
    for row in itertools.islice(fairface, 7, None, 8):
        row["split"] = "dev"
    splits = itertools.cycle(("test", "train", "dev", "train", "test", "train", "train", "train"))
    for path, split in zip(sorted((data / "no_face").iterdir()), splits, strict=False):
        rows.append({"path": str(path), "label": "no_face", "split": split, "source": "no_face"})
    with listing.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({**row, "path": data / row["path"]} for row in rows)


def fas_edge(*arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "deploy", *arguments], check=False).returncode:
        sys.exit(1)


def options(settings: Mapping[str, object]) -> list[str]:
    return [f"--set={name}={value}" for name, value in settings.items()]


def train_finder(listing: Path, yunet: Path) -> Path:
    whole, pruned = listing.with_name("finder"), listing.with_name("finder-pruned")
    narrowing = {"start_from": whole, "trunk_widths": FINDER_WIDTHS, "min_confidence": 0.65}
    for folder, changes in ((whole, {}), (pruned, narrowing)):
        settings = {"yunet": yunet, "data_terms": FINDER_TERMS, **changes}
        fas_edge("train", listing, "--recipe=finder", *options(settings), "-o", folder)
    return pruned


def distil(listing: Path, students: Mapping[str, Mapping[str, object]]) -> list[Path]:
    runs = listing.parent
    shared = (f"--recipe={runs / RECIPE.name}", f"--lessons={runs / 'lessons'}")
    for name, settings in students.items():
        fas_edge("distill", listing, *shared, *options(settings), "-o", runs / name)
    return [runs / name for name in students]


def train_student(listing: Path) -> Path:
    whole, pruned, narrow, last = map(listing.with_name, ("whole", "pruned", "narrow", "student"))
    average_runs(distil(listing, WHOLE_STUDENTS), listing, whole)
    recipe, _ = load_settings(str(RECIPE), {})
    # Pruned once, with no training to speak of, to give the next student a start to go back to.
    settings = {"steps": 1, "learning_rate": 1e-9, "start_from": whole}
    settings |= recipe.model_dump(include={"context", "trunk_widths"})
    fas_edge("train", listing, *options(settings), "-o", pruned)
    students = distil(listing, {"recovered": {"start_from": pruned}})
    average_runs(students, listing, narrow, start_share=0.5)
    continued = {name: {**own, "start_from": narrow} for name, own in LONG_STUDENTS.items()}
    average_runs(distil(listing, continued), listing, last)
    return last


def main(data: Path, models: Path, runs: Path, *, keep_finder: bool) -> None:
    runs.mkdir(parents=True, exist_ok=True)
    listing, tuned = runs / "data.csv", runs / "int8"
    write_listing(data, listing)
    # A recipe looks for its teachers beside itself.
    for source in (RECIPE, *(models / name for name in TEACHERS)):
        shutil.copyfile(source, runs / source.name)
    finder = STARTER if keep_finder else train_finder(listing, models / YUNET)
    student = train_student(listing)
    fas_edge("export", student, "--finder", finder)
    fas_edge("train", listing, "--recipe", "int8", "--from", student / "model.fas", "-o", tuned)
    fas_edge("export", tuned)
    fas_edge("quantize", tuned / "model.fas", listing)
    # Strict, since dev has too few attack cameras to vouch for a lower threshold.
    rule = ("--where", "framing=scene", "--max-bpcer", "7%", "--empirical")
    fas_edge("calibrate", tuned / "model.int8.fas", listing, *rule, "--output", STARTER)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="samples.csv and no_face/; see the model card")
    parser.add_argument("models", type=Path, help=", ".join((YUNET, *TEACHERS)))
    parser.add_argument("runs", type=Path, help="where the work is kept")
    parser.add_argument("--keep-finder", action="store_true", help="reuse the shipped face finder")
    given = parser.parse_args()
    needed = [given.data / "samples.csv", *(given.models / name for name in (YUNET, *TEACHERS))]
    if missing := [str(path) for path in needed if not path.is_file()]:
        parser.error(f"cannot find {', '.join(missing)}")
    folders = (folder.resolve() for folder in (given.data, given.models, given.runs))
    main(*folders, keep_finder=given.keep_finder)
