"""What a MEGC run's estimators find in real frames, and in known additions to bona fide ones.

python benchmarks/cue_targets.py RUN CUE_FOLDER DATA [SHEETS]

CUE_FOLDER is the folder under the run's, or its grid's, cues/. If DATA has a `shows` column, each
of its values gets a line. The folder SHEETS receives each cue's most marked frames, to look at.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from sdk.dataset import read_dataset
from sdk.labels import Label
from sdk.preprocess import Crop, Image
from train.checkpoint import Checkpoint
from train.cues import synthesis
from train.cues.estimators import LABELLING_PX, Estimators, Labeller, resized
from train.jitter import View, view_of
from train.pictures import Pool, Shelf
from train.recipes import MegcRecipe
from train.run import wanted_samples

MAP_PX, TILE_PX = 32, 128
# From a picture and another one to mirror, to the changed picture and the true map.
Addition = Callable[[Image, Image, Generator], tuple[Image, Image]]


def dotted_screen(picture_bgr: Image, _: Image, rng: Generator) -> tuple[Image, Image]:
    """Not trained on: a PenTile lattice, drawn dot by dot and sampled with no colour filter."""
    cell = np.zeros((4, 4, 3), np.float32)
    cell[0, 0, 0] = cell[2, 2, 0] = cell[0, 2, 2] = cell[2, 0, 2] = 8
    cell[1::2, 1::2, 1] = 4
    lattice = cv2.GaussianBlur(np.tile(cell, (400, 400, 1)), (0, 0), rng.uniform(0.9, 1.2))
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32) * LABELLING_PX
    seen = (200 + rng.uniform(1.8, 4.5) * square + rng.normal(0, 25, (4, 2))).astype(np.float32)
    view = cv2.getPerspectiveTransform(seen, square)
    gain = cv2.warpPerspective(lattice, view, picture_bgr.shape[:2])
    changed = (picture_bgr * gain + 0.5).clip(0, 255).astype(np.uint8)
    return changed, synthesis.moire_magnitude(cv2.absdiff(changed, picture_bgr))


def ghost(picture_bgr: Image, other_bgr: Image, rng: Generator) -> tuple[Image, Image]:
    """Not trained on: a doubled picture in a soft spot, added to the levels and not the light."""
    doubled = (other_bgr / 2 + np.roll(other_bgr, rng.integers(3, 10, 2), (0, 1)) / 2)[::-1]
    offsets = np.indices(picture_bgr.shape[:2]) / LABELLING_PX - rng.uniform(0.2, 0.8, (2, 1, 1))
    spot = np.exp(-(((offsets**2).sum(0) / rng.uniform(0.2, 0.35) ** 2) ** 2))[..., None]
    changed = (picture_bgr + rng.uniform(0.25, 0.5) * spot * doubled).clip(0, 255).astype(np.uint8)
    return changed, cv2.absdiff(changed, picture_bgr).mean(2) / synthesis.FULL_REFLECTION_LEVELS


MOIRES: dict[str, Addition] = {
    "gratings": lambda picture, _, rng: synthesis.add_moire(picture, rng),
    "a Bayer-sampled screen": lambda picture, _, rng: synthesis.add_screen_moire(picture, rng),
    "a dotted screen (untrained)": dotted_screen,
}
REFLECTIONS: dict[str, Addition] = {
    "windows and lamps": synthesis.add_reflection,
    "a ghost (untrained)": ghost,
}


def maps_of(label: Labeller, views: Sequence[View]) -> Image:
    return np.array([label(view, MAP_PX) for view in views]).clip(0, 1)


def against(maps: Image, plain: Image) -> str:
    """AUC is the chance that one of `maps` has a higher mean than one of `plain`."""
    lead = maps.mean((1, 2))[:, None] - plain.mean((1, 2))
    return (
        f"{len(maps)} frames, mean {maps.mean():.3f}, median peak "
        f"{np.median(maps.max((1, 2))):.2f}, AUC {(np.sign(lead).mean() + 1) / 2:.2f}"
    )


def report_additions(
    label: Labeller, live: Sequence[View], plain: Image, additions: dict[str, Addition]
) -> None:
    for name, add in additions.items():
        rng, changed, known = np.random.default_rng(0), [], []
        for view in live:
            other = live[int(rng.integers(len(live)))]
            crop_bgr, added = add(view.crop_bgr, other.crop_bgr, rng)
            changed.append(view._replace(crop_bgr=crop_bgr))
            known.append(resized(added.clip(0, 1), MAP_PX))
        found = maps_of(label, changed)
        correlation = np.corrcoef(np.ravel(known), found.ravel())[0, 1]
        print(
            f"  with {name}, of mean {np.mean(known):.3f}: {against(found, plain)}, "
            f"correlation {correlation:.2f}"
        )


def sheet(views: Sequence[View], maps: Image) -> Image:
    """The 20 most marked frames beside their maps, with at most five of one group."""
    tiles, taken = [], Counter[str]()
    for index in np.argsort(-maps.mean((1, 2))):
        group = views[index].picture.sample.group
        taken[group] += 1
        if taken[group] <= 5:
            levels = resized((255 * maps[index]).astype(np.uint8), TILE_PX)
            heat = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)
            tiles.append(np.hstack([resized(views[index].crop_bgr, TILE_PX), heat]))
    tiles += [np.zeros_like(tiles[0])] * 20
    return np.vstack([np.hstack(tiles[row : row + 5]) for row in range(0, 20, 5)])


def main(run: Path, cue_folder: Path, data: Path, sheets: Path | None = None) -> None:
    recipe = Checkpoint.load(run).recipe
    if not isinstance(recipe, MegcRecipe):
        sys.exit(f"{run} is not a MEGC run.")
    if not all((cue_folder / name).is_dir() for name in ("moire-estimated", "reflection")):
        sys.exit(f"{cue_folder} lacks the estimators; give the folder under cues/ that has them.")
    samples = [
        sample
        for sample in wanted_samples(read_dataset(data), recipe)
        if sample.split == "dev" or (sample.split == "train" and sample.columns.get("shows"))
    ]
    pictures = Shelf().pictures(samples, frames_per_video=1)
    views = [view_of(picture, Crop(LABELLING_PX, recipe.context)) for picture in pictures]
    is_dev = np.array([p.sample.split == "dev" for p in pictures])
    is_live = np.array([p.sample.label is Label.BONA_FIDE for p in pictures])
    shows = np.array([p.sample.columns.get("shows", "") for p in pictures])
    kinds = {"dev bona fide": is_dev & is_live, "dev attacks": is_dev & ~is_live}
    kinds |= {f"showing {kind}": shows == kind for kind in sorted(set(shows) - {""})}
    members = {kind: [views[n] for n in np.flatnonzero(chosen)] for kind, chosen in kinds.items()}
    # The estimators are already trained, so they draw no pictures.
    estimators = Estimators(recipe, Pool([]), cue_folder, torch.device("cpu"))
    for cue, label, additions in (
        ("reflection", estimators.reflection("reflection"), REFLECTIONS),
        ("moire", estimators.moire("moire-estimated"), MOIRES),
        ("residual", estimators.moire_residual(), MOIRES),
    ):
        print(f"{cue}, with each AUC against dev bona fide:")
        maps = maps_of(label, views)
        plain = maps[kinds["dev bona fide"]]
        for kind, chosen in kinds.items():
            print(f"  {kind}: {against(maps[chosen], plain)}")
            if sheets:
                sheets.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(sheets / f"{cue}, {kind}.png"), sheet(members[kind], maps[chosen]))
        report_additions(label, members["dev bona fide"][::4], plain, additions)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
