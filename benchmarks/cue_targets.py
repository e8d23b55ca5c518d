"""How well a MEGC run's estimators find known additions to bona fide dev frames.

python benchmarks/cue_targets.py RUN CUE_FOLDER DATA

CUE_FOLDER is the folder under the run's, or its grid's, cues/.
"""

from __future__ import annotations

import sys
from pathlib import Path

import cv2
import numpy as np
import torch

from sdk.dataset import read_dataset, select_split
from sdk.labels import Label
from sdk.preprocess import Crop
from train.checkpoint import Checkpoint
from train.cues.estimators import LABELLING_PX, Estimators, resized
from train.cues.synthesis import add_moire, add_reflection
from train.jitter import view_of
from train.pictures import Pool, Shelf
from train.recipes import MegcRecipe
from train.run import wanted_samples


def main(run: Path, cue_folder: Path, data: Path) -> None:
    recipe = Checkpoint.load(run).recipe
    if not isinstance(recipe, MegcRecipe):
        sys.exit(f"{run} is not a MEGC run.")
    if not all((cue_folder / name).is_dir() for name in ("moire-estimated", "reflection")):
        sys.exit(f"{cue_folder} lacks the estimators; give the folder under cues/ that has them.")
    dev = select_split(wanted_samples(read_dataset(data), recipe), "dev")
    live = [sample for sample in dev if sample.label is Label.BONA_FIDE]
    pool = Pool(Shelf().pictures(live, frames_per_video=1))
    estimators = Estimators(recipe, pool, cue_folder, torch.device("cpu"))
    labellers = {
        "moiré": estimators.moire("moire-estimated"),
        "residual": estimators.moire_residual(),
        "reflection": estimators.reflection(),
    }
    for name, label in labellers.items():
        rng, maps = np.random.default_rng(0), []
        for picture in pool.pictures:
            view = view_of(picture, Crop(LABELLING_PX, recipe.context))
            if name == "reflection":
                room = cv2.resize(pool.draw(rng).frame_bgr(), (64, 64))
                changed, known = add_reflection(resized(view.crop_bgr, 64), room, rng)
            else:
                changed, known = add_moire(view.crop_bgr, rng)
            found = label(view._replace(crop_bgr=changed), 32)
            maps.append([resized(known, 32), found, label(view, 32)])
        wanted, added, plain = np.clip(maps, 0, 1).swapaxes(0, 1).reshape(3, -1)
        print(
            f"{name}, {len(pool)} frames: correlation {np.corrcoef(wanted, added)[0, 1]:.2f}, "
            f"mean {added.mean():.3f} with an addition and {plain.mean():.3f} without"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
