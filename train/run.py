"""A training run: from a recipe and a dataset to a checkpoint, resuming where it stopped."""

from __future__ import annotations

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import torch

from sdk.dataset import Sample, read_dataset, select_split
from sdk.errors import DataError, InputError
from sdk.labels import Label
from sdk.media import is_video
from train import distributed
from train.checkpoint import FILE_NAME, Checkpoint
from train.cues.targets import label_cues, require_cue_models
from train.finder_task import FinderTask
from train.first_weights import earlier_run, first_model, with_history
from train.liveness_task import LivenessTask
from train.loop import fit, starting_point
from train.megc_task import MegcTask
from train.models.factory import build_model
from train.pictures import Shelf
from train.recipes import FinderRecipe, McFbcRecipe, MegcRecipe, Recipe, StudentRecipe, TuningRecipe
from train.task import Task
from train.yunet import YuNetMarker

_log = logging.getLogger(__name__)
R = TypeVar("R", bound=Recipe)


@dataclass(frozen=True)
class Workshop:
    """What runs can share: the pictures read, the cue targets made, and the hardware."""

    shelf: Shelf
    cue_folder: Path
    device: torch.device
    workers: int | None


def train(
    recipe: Recipe, data: Path, folder: Path, *, device: str = "auto", workers: int | None = None
) -> Checkpoint:
    """Train on the data's train split, reporting on its dev split. `test` is never read."""
    training, dev = train_and_dev(read_dataset(data), recipe)
    shelf = Shelf(
        YuNetMarker(recipe.yunet) if isinstance(recipe, FinderRecipe) and recipe.yunet else None
    )
    with distributed.joined(device) as own_device:
        workshop = Workshop(shelf, folder / "cues", own_device, workers)
        return train_on(recipe, training=training, dev=dev, folder=folder, workshop=workshop)


def train_on(
    recipe: Recipe,
    *,
    training: Sequence[Sample],
    dev: Sequence[Sample],
    folder: Path,
    workshop: Workshop,
) -> Checkpoint:
    if isinstance(recipe, TuningRecipe):
        raise InputError(f"{recipe.model} fine-tunes a finished model; use `fas-edge train`.")
    recipe, path = in_steps(recipe, training), folder / FILE_NAME
    earlier = earlier_run(recipe)
    start = starting_point(path, recipe, with_history(describe_samples(training), earlier))
    if start.step == recipe.steps:
        _log.info("%s has already finished.", folder)
        return start
    if isinstance(recipe, MegcRecipe):
        require_cue_models(recipe)
    torch.manual_seed(recipe.seed)
    # Built first, so that a faulty recipe is refused before the pictures are read.
    model = build_model(recipe, pretrained=False)
    task = _task(distributed.own_share(recipe), training, dev, workshop)
    if not start.step:
        torch.manual_seed(recipe.seed)
        model = first_model(recipe, earlier, task)
    return fit(model, task, start, path, device=workshop.device, workers=workshop.workers)


def train_and_dev(samples: Sequence[Sample], recipe: Recipe) -> tuple[list[Sample], list[Sample]]:
    wanted = wanted_samples(samples, recipe)
    # The student's simulated scenes use face-free pictures as backdrops.
    things = [s for s in samples if s.label is Label.NO_FACE and isinstance(recipe, StudentRecipe)]
    return select_split(wanted + things, "train"), [s for s in wanted if s.split == "dev"]


def wanted_samples(samples: Sequence[Sample], recipe: Recipe) -> list[Sample]:
    allowed = {name.lower(): {"", *map(str.lower, values)} for name, values in recipe.only.items()}
    kept = [
        sample
        for sample in samples
        if (isinstance(recipe, FinderRecipe) or sample.label is not Label.NO_FACE)
        and all(sample.columns.get(name, "").lower() in values for name, values in allowed.items())
    ]
    if not kept:
        raise DataError(f"No face in the data passes the recipe's only = {recipe.only}; change it.")
    return kept


def describe_samples(samples: Sequence[Sample]) -> dict[str, Any]:
    """What a bundle's provenance says of the data, and what tells one dataset from another."""
    listing = sorted(f"{s.path.name} {s.path.stat().st_size} {s.label.value}" for s in samples)
    return {
        "samples": dict(Counter(sample.species or sample.label.value for sample in samples)),
        "sources": sorted({sample.columns.get("source", "") for sample in samples} - {""}),
        "groups": sorted({sample.fingerprint() for sample in samples}),
        "digest": hashlib.sha256("\n".join(listing).encode(errors="replace")).hexdigest(),
    }


def in_steps(recipe: R, training: Sequence[Sample]) -> R:
    """An epoch draws as many pictures as the training split has."""
    if not recipe.epochs:
        return recipe
    pictures = sum(recipe.frames_per_video if is_video(s.path) else 1 for s in training)
    epoch = math.ceil(pictures / recipe.batch_size)
    counted = {"steps": recipe.epochs * epoch, "checkpoint_every": epoch}
    return cast(R, recipe.model_copy(update=counted))


def _task(
    recipe: Recipe, training: Sequence[Sample], dev: Sequence[Sample], workshop: Workshop
) -> Task:
    train_pictures, dev_pictures = (
        workshop.shelf.pictures(samples, frames_per_video=recipe.frames_per_video)
        for samples in (training, dev)
    )
    if isinstance(recipe, FinderRecipe):
        return FinderTask(recipe, train_pictures, dev_pictures)
    if isinstance(recipe, MegcRecipe):
        maps = label_cues(recipe, train_pictures, workshop.cue_folder, workshop.device)
        return MegcTask(recipe, train_pictures, dev_pictures, maps)
    assert isinstance(recipe, StudentRecipe | McFbcRecipe)
    return LivenessTask(recipe, train_pictures, dev_pictures)
