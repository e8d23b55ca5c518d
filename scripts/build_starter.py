"""Rebuild the starter bundle. Run it again to resume.

python scripts/build_starter.py DATA_FOLDER YUNET_ONNX RUNS_FOLDER

DATA_FOLDER holds samples.csv and no_face/, from the sources in docs/model-card.md.
"""

from __future__ import annotations

import csv
import itertools
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STARTER = ROOT / "sdk/starter.fas"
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


def main(data: Path, yunet: Path, runs: Path) -> None:
    runs.mkdir(parents=True, exist_ok=True)
    listing, finder, student = runs / "data.csv", runs / "finder", runs / "student"
    write_listing(data, listing)
    settings = ("--set", f"yunet={yunet}", "--set", f"data_terms={FINDER_TERMS}")
    fas_edge("train", listing, "--recipe", "finder", *settings, "--output", finder)
    fas_edge("distill", listing, "--recipe", ROOT / "recipes/starter.toml", "--output", student)
    fas_edge("export", student, "--finder", finder)
    fas_edge("quantize", student / "model.fas", listing)
    # FairFace's tight crops are too close for a verdict, and would only pad the undecided rate.
    framings = ("--where", "framing=scene,loose")
    fas_edge("calibrate", student / "model.int8.fas", listing, *framings, "--output", STARTER)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
