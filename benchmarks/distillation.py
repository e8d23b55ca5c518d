"""The distilled student beside the same student trained alone, over three seeds.

python benchmarks/distillation.py RUNS [NAME=VALUE ...]

RUNS is the folder that scripts/build_starter.py filled. Run it again to resume.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sdk.dataset import read_dataset
from sdk.labels import Label
from sdk.metrics import equal_error_point
from train.checkpoint import Checkpoint
from train.distillation.run import distill
from train.distillation.teaching import load_settings
from train.models.student import Student
from train.pictures import Picture, Shelf
from train.recipes import PRESETS, StudentRecipe, parse_assignments
from train.run import train
from train.scoring import picture_logits

SEEDS = (0, 1, 2)
PARTS = {"dev": ("dev",), "test": ("test",), "pooled": ("dev", "test")}
# The starter's rates were tuned for learning from teachers; alone, the student gets its own.
OWN_RATES = PRESETS["student"].model_dump(include={"learning_rate", "trunk_rate_factor"})


def errors_of(done: Checkpoint, scenes: Sequence[Picture]) -> list[float]:
    assert isinstance(done.recipe, StudentRecipe)
    model = Student(done.recipe, pretrained=False).eval()
    model.load_state_dict(done.weights)
    logits = picture_logits(model, done.recipe, scenes).numpy()
    live = np.array([scene.sample.label is Label.BONA_FIDE for scene in scenes])
    splits = [scene.sample.split for scene in scenes]
    return [
        equal_error_point(bona_fide=logits[part & live], attacks=logits[part & ~live]).mean_error
        for part in (np.isin(splits, names) for names in PARTS.values())
    ]


def main(runs: Path, assignments: Sequence[str]) -> None:
    data, finished = runs / "data.csv", {}
    for seed in SEEDS:
        overrides = {**parse_assignments(assignments), "seed": seed}
        recipe, teaching = load_settings(str(runs / "starter.toml"), overrides)
        folder = runs / f"seeds/{recipe.steps}-steps-seed-{seed}"
        taught = distill(recipe, teaching, data, folder / "taught", lessons_folder=runs / "lessons")
        alone = train(recipe.model_copy(update=OWN_RATES), data, folder / "alone")
        finished[seed] = {"distilled": taught, "alone": alone}
    unseen = [s for s in read_dataset(data) if s.split != "train"]
    scenes = Shelf().pictures(
        [s for s in unseen if s.columns["framing"] == "scene"], frames_per_video=1
    )
    for name in ("distilled", "alone"):
        errors = 100 * np.array([errors_of(finished[seed][name], scenes) for seed in SEEDS])
        for part, column in zip(PARTS, errors.T, strict=True):
            print(f"{name}, {part} EER: {column.round(1)}, mean {column.mean():.1f}%")


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("train").setLevel(logging.INFO)
    main(Path(sys.argv[1]), sys.argv[2:])
