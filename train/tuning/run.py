"""A fine-tuning run: from a finished student and a dataset to a checkpoint."""

from __future__ import annotations

import logging
import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from sdk.box import Face
from sdk.bundle import LIVENESS_FP32, Bundle
from sdk.dataset import Sample, read_dataset
from sdk.errors import InputError
from sdk.faces import FaceFinder
from sdk.labels import Label
from sdk.media import DEMO_FOLDER, is_video
from sdk.preprocess import Image, crop_face, model_input
from train import distributed
from train.checkpoint import FILE_NAME, ORIGIN_NAME, Checkpoint
from train.liveness_task import LivenessTask
from train.loop import fit, starting_point
from train.models.student import Student
from train.pictures import FaceMarker, Picture, Shelf
from train.recipes import AdaptRecipe, TuningRecipe
from train.run import in_steps, train_and_dev
from train.task import Task
from train.tuning.adaptation import AdaptationTask, freeze_early_layers
from train.tuning.balancing import balance_channels, unrescalable_layer
from train.tuning.imitation import ImitationTask, OriginLogits
from train.tuning.origin import inherited_data, inherited_recipe, load_origin
from train.tuning.restoring import restore_student
from train.tuning.rounding import RoundingStudent

_MEASURED_CROPS, _CROPS_AT_ONCE = 256, 16
_MOST_FILES_OF_A_LABEL = 600
_NOTHING_HELD_BACK = (
    "%s has no dev split, and `calibrate` refuses whatever is trained on; you will need recordings "
    "of other people and attacks. See docs/adaptation.md."
)
_OUTSIDER = Sample(DEMO_FOLDER / "astronaut.jpg", Label.BONA_FIDE)
_log = logging.getLogger(__name__)


def fine_tune(
    recipe: TuningRecipe,
    data: Path,
    folder: Path,
    *,
    origin_path: Path | None = None,
    device: str = "auto",
    workers: int | None = None,
) -> Checkpoint:
    """Tune a bundle, a run or the starter on the data's train split. `test` is never read."""
    if origin_path and folder.resolve() in (origin_path.resolve(), origin_path.resolve().parent):
        raise InputError(f"{folder} holds the starting model; choose another --output.")
    origin = load_origin(origin_path)
    training, dev = train_and_dev(read_dataset(data), recipe)
    recipe, path = in_steps(inherited_recipe(recipe, origin), training), folder / FILE_NAME
    with distributed.joined(device) as own_device:
        start = starting_point(path, recipe, inherited_data(training, origin))
        if start.step == recipe.steps:
            _log.info("%s has already finished.", folder)
            return start
        model = restore_student(origin, recipe)
        shelf = Shelf(_marker(origin))
        pictures, dev_pictures = (
            shelf.pictures(part, frames_per_video=recipe.frames_per_video)
            for part in (_enough_of(training, recipe.seed), dev)
        )
        origin_logits = OriginLogits(origin.members[LIVENESS_FP32])
        own_share = distributed.own_share(recipe)
        task: Task
        if isinstance(own_share, AdaptRecipe):
            outsiders = shelf.pictures([_OUTSIDER], frames_per_video=1)
            task = AdaptationTask(
                own_share, origin_logits, train=pictures, dev=dev_pictures, outsiders=outsiders
            )
            # Adapting moves the weights too little to undo the balance.
            if not unrescalable_layer(model):
                _balance(model, task, recipe.seed)
            freeze_early_layers(model, tuned_stages=own_share.tuned_stages)
            if not dev:
                _log.warning(_NOTHING_HELD_BACK, data)
        else:
            task = ImitationTask(LivenessTask(own_share, pictures, dev_pictures), origin_logits)
            _balance(model, task, recipe.seed)
            model = _rounding(model, recipe, pictures)
        distributed.from_first(lambda: origin.save(folder / ORIGIN_NAME))
        return fit(model, task, start, path, device=own_device, workers=workers)


def _enough_of(samples: Sequence[Sample], seed: int) -> list[Sample]:
    """A short run draws only a few thousand crops, so it need not hold a large dataset."""
    shuffled = random.Random(seed).sample(list(samples), len(samples))
    by_label = ([sample for sample in shuffled if sample.label is label] for label in Label)
    return [sample for alike in by_label for sample in alike[:_MOST_FILES_OF_A_LABEL]]


def _marker(origin: Bundle) -> FaceMarker:
    """The origin's own finder, since its boxes shape the crop."""
    find = FaceFinder(origin)
    return lambda s, frame_bgr: [Face(s.box)] if s.box and not is_video(s.path) else find(frame_bgr)


def _balance(model: Student, task: Task, seed: int) -> None:
    """On augmented crops, to suit any scene."""
    rng, crops = np.random.default_rng(seed), list[Image]()
    while len(crops) < _MEASURED_CROPS:
        crops.extend(task.batch(rng)[0])
    measured = torch.from_numpy(np.stack(crops[:_MEASURED_CROPS]))
    balance_channels(model, torch.split(measured, _CROPS_AT_ONCE))


def _rounding(model: Student, recipe: TuningRecipe, pictures: Sequence[Picture]) -> Student:
    """Ranged on plain crops, as `quantize` is."""
    rng = np.random.default_rng(recipe.seed)
    faces = [picture for picture in pictures if picture.faces]
    chosen = (faces[index] for index in rng.permutation(len(faces))[:_MEASURED_CROPS])
    plain = [model_input(crop_face(face.frame_bgr(), face.box, recipe.crop)) for face in chosen]
    batches = torch.split(torch.from_numpy(np.concatenate(plain)), _CROPS_AT_ONCE)
    return RoundingStudent(recipe, model, batches)
