"""Rebuild the starter bundle. Run it again to resume."""

from __future__ import annotations

import argparse
import csv
import itertools
import shutil
import subprocess
import sys
from pathlib import Path

from train.averaging import average_runs

ROOT = Path(__file__).resolve().parent.parent
STARTER, RECIPE = ROOT / "sdk/starter.fas", ROOT / "recipes/starter.toml"
YUNET, TEACHERS = "yunet_n.onnx", ("minifasnet_v2.onnx", "minifasnet_v1se.onnx")
# Two students that learn differently err on different pictures, and their mean beats both.
STUDENTS = {"plain": (), "retouched": ("retouch=true", "logit_weight=0.25", "steps=5000")}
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


def main(data: Path, models: Path, runs: Path, *, keep_finder: bool) -> None:
    runs.mkdir(parents=True, exist_ok=True)
    listing, recipe = runs / "data.csv", runs / RECIPE.name
    finder, student, tuned = runs / "finder", runs / "student", runs / "int8"
    write_listing(data, listing)
    # A recipe looks for its teachers beside itself.
    for source in (RECIPE, *(models / name for name in TEACHERS)):
        shutil.copyfile(source, runs / source.name)
    if not keep_finder:
        settings = ("--set", f"yunet={models / YUNET}", "--set", f"data_terms={FINDER_TERMS}")
        fas_edge("train", listing, "--recipe", "finder", *settings, "--output", finder)
    for name, changes in STUDENTS.items():
        options = [f"--lessons={runs / 'lessons'}", *(f"--set={change}" for change in changes)]
        fas_edge("distill", listing, "--recipe", recipe, *options, "-o", runs / name)
    average_runs([runs / name for name in STUDENTS], listing, student)
    fas_edge("export", student, "--finder", STARTER if keep_finder else finder)
    fas_edge("train", listing, "--recipe", "int8", "--from", student / "model.fas", "-o", tuned)
    fas_edge("export", tuned)
    fas_edge("quantize", tuned / "model.fas", listing)
    # As strict as camera frames allow. Hazy portraits would hold it down, and let attacks in.
    rule = ("--where", "framing=scene", "--max-bpcer", "4%", "--empirical")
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
