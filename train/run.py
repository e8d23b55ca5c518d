"""A training run: from a recipe and a dataset to a checkpoint, resuming where it stopped."""

from __future__ import annotations

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch

from sdk.box import Face
from sdk.bundle import Bundle
from sdk.dataset import Sample, read_dataset, select_split
from sdk.errors import DataError, InputError
from sdk.faces import FaceFinder
from sdk.labels import Label
from sdk.media import is_video
from sdk.preprocess import Image
from train.checkpoint import FILE_NAME, Checkpoint
from train.finder_task import FinderTask
from train.liveness_task import LivenessTask
from train.loop import fit
from train.models.factory import build_model
from train.pictures import FaceMarker, load_pictures
from train.recipes import FinderRecipe, Recipe
from train.task import Task
from train.yunet import YuNetMarker

_log = logging.getLogger(__name__)


def train(
    recipe: Recipe, data: Path, folder: Path, *, device: str = "auto", workers: int | None = None
) -> Checkpoint:
    """Train on the data's train split, reporting on its dev split. `test` is never read."""
    samples = _wanted(read_dataset(data), recipe)
    training = select_split(samples, "train")
    dev = [sample for sample in samples if sample.split == "dev"]
    path = folder / FILE_NAME
    start = _starting_point(path, recipe, _describe(training))
    if start.step == recipe.steps:
        _log.info("%s has already finished.", folder)
        return start
    chosen_device = _device(device)
    if workers is None:
        # On a CPU the cores are better spent on the model; a GPU must be kept fed.
        workers = 0 if chosen_device.type == "cpu" else min(8, os.cpu_count() or 1)
    torch.manual_seed(recipe.seed)
    model = build_model(recipe, pretrained=recipe.pretrained and not start.step)
    return fit(
        model, _task(recipe, training, dev), start, path, device=chosen_device, workers=workers
    )


def _wanted(samples: Sequence[Sample], recipe: Recipe) -> list[Sample]:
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


def _describe(samples: Sequence[Sample]) -> dict[str, Any]:
    """What a bundle's provenance says of the data, and what tells one dataset from another."""
    listing = sorted(f"{s.path.name} {s.path.stat().st_size} {s.label.value}" for s in samples)
    return {
        "samples": dict(Counter(sample.species or sample.label.value for sample in samples)),
        "sources": sorted({sample.columns.get("source", "") for sample in samples} - {""}),
        "groups": sorted({sample.fingerprint() for sample in samples}),
        "digest": hashlib.sha256("\n".join(listing).encode(errors="replace")).hexdigest(),
    }


def _starting_point(path: Path, recipe: Recipe, data: dict[str, Any]) -> Checkpoint:
    if not path.exists():
        return Checkpoint(recipe, 0, {}, {}, data, {})
    found = Checkpoint.load(path)
    before, now = (
        {**found.recipe.model_dump(), "data": found.data},
        {**recipe.model_dump(), "data": data},
    )
    if changed := [name for name in now if now[name] != before.get(name)]:
        raise InputError(
            f"{path.parent} holds a run that differs in {', '.join(changed)}; choose another "
            "--output, or delete that folder to start again."
        )
    if found.step < recipe.steps:
        _log.info("Resuming %s from step %d.", path.parent, found.step)
    return found


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"PyTorch cannot use the device {name!r}; give cpu or cuda.") from error


def _task(recipe: Recipe, training: Sequence[Sample], dev: Sequence[Sample]) -> Task:
    marker = _face_marker(recipe)
    train_pictures, dev_pictures = (
        load_pictures(samples, marker, frames_per_video=recipe.frames_per_video)
        for samples in (training, dev)
    )
    if isinstance(recipe, FinderRecipe):
        return FinderTask(recipe, train_pictures, dev_pictures)
    return LivenessTask(recipe, train_pictures, dev_pictures)


def _face_marker(recipe: Recipe) -> FaceMarker:
    if isinstance(recipe, FinderRecipe) and recipe.yunet:
        return YuNetMarker(recipe.yunet)

    starter_finder = cache(lambda: FaceFinder(Bundle.load()))

    def given_or_found(sample: Sample, frame_bgr: Image) -> list[Face]:
        if sample.box and not is_video(sample.path):
            return [Face(sample.box)]
        return starter_finder()(frame_bgr)

    return given_or_found
