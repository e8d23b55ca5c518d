"""Pictures trained on per CPU second, and how much of that time goes to preparing them.

python benchmarks/training.py DATA RECIPE [NAME=VALUE ...]
"""

from __future__ import annotations

import cProfile
import pstats
import sys
import tempfile
import time
from pathlib import Path

import cv2
import torch

from train.recipes import load_recipe, parse_assignments
from train.run import train


def main(data: str, name: str, *assignments: str) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    recipe = load_recipe(name, {"steps": 20, **parse_assignments(assignments)})
    with tempfile.TemporaryDirectory() as folder, cProfile.Profile(time.process_time) as profile:
        train(recipe, Path(data), Path(folder), device="cpu")
    parts = dict.fromkeys(("train", "fit", "batch", "validate", "load_pictures"), 0.0)
    for (file, _, function), timing in pstats.Stats(profile).stats.items():  # type: ignore[attr-defined]
        if function in parts and Path(file).parent.name == "train":
            parts[function] += timing[3]
    stepping = parts["fit"] - parts["validate"]
    print(
        f"{recipe.steps * recipe.batch_size / stepping:.1f} pictures a second, "
        f"{parts['batch'] / stepping:.0%} of it preparing them; reading took "
        f"{parts['load_pictures']:.1f} s of {parts['train']:.1f} s"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
