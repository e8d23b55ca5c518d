"""A distillation run: ask the teacher, train the student, and resume either where it stopped."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError

from sdk.dataset import read_dataset, select_split
from sdk.errors import InputError
from sdk.labels import Label
from train import distributed
from train.checkpoint import FILE_NAME, Checkpoint
from train.distillation.lessons import Views, prepare_lessons
from train.distillation.task import DistillationTask, Pupil
from train.distillation.teacher import Teacher
from train.distillation.teaching import Teaching
from train.examples import Examples
from train.liveness_task import LivenessTask
from train.loop import fit, starting_point
from train.pictures import Shelf
from train.recipes import StudentRecipe, faults_of, load_recipe
from train.run import describe_samples, wanted_samples

# It holds the pupil's extra heads, which the finished checkpoint leaves out.
_UNFINISHED = "distilling.pt"
_log = logging.getLogger(__name__)


def load_settings(recipe: str, overrides: Mapping[str, Any]) -> tuple[StudentRecipe, Teaching]:
    """Each override goes to whichever of the two has a setting of its name."""
    taught = {name: value for name, value in overrides.items() if name in Teaching.model_fields}
    student = load_recipe(recipe, {k: v for k, v in overrides.items() if k not in taught})
    if not isinstance(student, StudentRecipe) or student.epochs:
        raise InputError(f"Cannot distil {recipe}; use a student recipe that counts in steps.")
    try:
        return student, Teaching(**taught)
    except ValidationError as error:
        raise InputError(f"{faults_of(error)}. docs/distillation.md lists the settings.") from error


def distill(
    recipe: StudentRecipe, teaching: Teaching, data: Path, folder: Path, *, device: str = "auto"
) -> Checkpoint:
    """Distil on the data's train split, reporting on its dev split. `test` is never read."""
    everything = read_dataset(data)
    samples = wanted_samples(everything, recipe)
    backdrops = [sample for sample in everything if sample.label is Label.NO_FACE]
    training = select_split(samples + backdrops, "train")
    dev = [sample for sample in samples if sample.split == "dev"]
    teacher = Path(teaching.teacher)
    # A bundle is handed on, and should not tell of the trainer's folders.
    credit = {"teacher": teacher.name if teacher.exists() else teaching.teacher}
    described = {**describe_samples(training), "teaching": teaching.model_dump() | credit}
    finished = starting_point(folder / FILE_NAME, recipe, described)
    if finished.step == recipe.steps:
        _log.info("%s has already finished.", folder)
        return finished
    start = starting_point(folder / _UNFINISHED, recipe, described)

    with distributed.joined(device) as own_device:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            raise InputError("Distillation runs in one process; start it without torchrun.")
        pictures, dev_pictures = (
            Shelf().pictures(part, frames_per_video=recipe.frames_per_video)
            for part in (training, dev)
        )
        views = Views(Examples(recipe, pictures), seed=recipe.seed, student_px=recipe.size_px)
        lessons = prepare_lessons(
            Teacher(teaching.teacher, own_device),
            views,
            folder / "lessons" / _lessons_key(recipe, teaching, described["digest"]),
            count=teaching.views,
            size_px=teaching.teacher_px,
        )
        torch.manual_seed(recipe.seed)
        width = lessons.features.shape[-1]
        pupil = Pupil(recipe, pretrained=recipe.pretrained and not start.step, teacher_width=width)
        plain = LivenessTask(recipe, pictures, dev_pictures)
        task = DistillationTask(plain, views, lessons, teaching, batch_size=recipe.batch_size)
        done = fit(pupil, task, start, folder / _UNFINISHED, device=own_device, workers=0)
    weights = {name: value for name, value in done.weights.items() if not name.startswith("hints.")}
    student = replace(done, weights=weights, progress={})
    student.save(folder / FILE_NAME)
    (folder / _UNFINISHED).unlink()
    return student


def _lessons_key(recipe: StudentRecipe, teaching: Teaching, data_digest: str) -> str:
    """Features left by a stopped run are reused only if they describe the same views."""
    shaping = [recipe.model_dump(), teaching.teacher, teaching.teacher_px, data_digest]
    return hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()[:12]
