"""A distillation run: ask the teachers, train the student, and resume either where it stopped."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from sdk.dataset import Sample, read_dataset
from sdk.errors import DataError, InputError
from sdk.labels import Label
from sdk.media import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_under
from train import distributed
from train.checkpoint import FILE_NAME, Checkpoint
from train.distillation.asking import ask_teachers
from train.distillation.lessons import merge
from train.distillation.task import DistillationTask, Pupil
from train.distillation.teachers.answers import Teacher
from train.distillation.teachers.checkpoint import CheckpointTeacher
from train.distillation.teachers.dino import DinoTeacher
from train.distillation.teachers.onnx_file import OnnxTeacher
from train.distillation.teaching import DinoSettings, OnnxSettings, TeacherSettings, Teaching
from train.distillation.views import Views
from train.first_weights import earlier_run, first_model, with_history
from train.loop import fit, starting_point
from train.pictures import Shelf
from train.recipes import StudentRecipe
from train.run import describe_samples, train_and_dev

# It holds the pupil's extra heads, which the finished checkpoint leaves out.
_UNFINISHED = "distilling.pt"
_log = logging.getLogger(__name__)


def distill(
    recipe: StudentRecipe,
    teaching: Teaching,
    data: Path,
    folder: Path,
    *,
    unlabelled: Path | None = None,
    lessons_folder: Path | None = None,
    device: str = "auto",
    workers: int | None = None,
) -> Checkpoint:
    """Distil on the data's train split, reporting on its dev split. `test` is never read."""
    everything = read_dataset(data)
    training, dev = train_and_dev(everything, recipe)
    loose = _unlabelled_samples(unlabelled, everything) if unlabelled else []

    with distributed.joined(device) as own_device:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            raise InputError("Distillation runs in one process; start it without torchrun.")
        teachers = [_load(each, recipe, own_device) for each in teaching.teachers]
        earlier = earlier_run(recipe)
        described = with_history(_describe(training, loose, teaching, teachers), earlier)
        finished = starting_point(folder / FILE_NAME, recipe, described)
        if finished.step == recipe.steps:
            _log.info("%s has already finished.", folder)
            return finished
        start = starting_point(folder / _UNFINISHED, recipe, described)
        pictures, dev_pictures, loose_pictures = (
            Shelf().pictures(part, frames_per_video=recipe.frames_per_video)
            for part in (training, dev, loose)
        )
        if loose and not loose_pictures:
            raise DataError(f"No face was found in {unlabelled}; give frames that show faces.")
        context = max(teacher.context for teacher in teachers)
        views = Views(recipe, teaching, pictures, loose_pictures, context=context)
        kept_in = lessons_folder or folder / "lessons"
        crops, answers = ask_teachers(
            teachers, views, recipe.crop, kept_in, device=own_device, workers=workers
        )
        lessons = merge(crops, torch.from_numpy(views.labels), answers, teaching.teachers)
        del answers, teachers
        torch.manual_seed(recipe.seed)
        pupil = Pupil(recipe, teaching, lessons)
        task = DistillationTask(recipe, teaching, lessons, dev_pictures, own_device)
        if not start.step:
            torch.manual_seed(recipe.seed)
            pupil.load_state_dict(first_model(recipe, earlier, task).state_dict(), strict=False)
        done = fit(
            pupil, task, start, folder / _UNFINISHED, device=own_device, workers=0, replayed=True
        )
    weights = {name: value for name, value in done.weights.items() if not name.startswith("hints.")}
    student = replace(done, weights=weights, progress={})
    student.save(folder / FILE_NAME)
    (folder / _UNFINISHED).unlink()
    return student


def _load(settings: TeacherSettings, student: StudentRecipe, device: torch.device) -> Teacher:
    if isinstance(settings, DinoSettings):
        return DinoTeacher(settings, student.context, device)
    if isinstance(settings, OnnxSettings):
        return OnnxTeacher(settings)
    return CheckpointTeacher(Path(settings.model), device)


def _unlabelled_samples(location: Path, labelled: Sequence[Sample]) -> list[Sample]:
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    paths = files_under(location, suffixes) if location.is_dir() else [location]
    if not (paths and paths[0].is_file()):
        raise DataError(f"There is no picture or video at {location}; check --unlabelled.")
    held_out = {s.path.resolve() for s in labelled if s.split in ("dev", "test")}
    for path in paths:
        if path.resolve() in held_out:
            raise DataError(f"{path} is in the dev or test split; keep it out of --unlabelled.")
    # The label only asks for a face to be looked for; nothing learns from it.
    return [Sample(path, Label.ATTACK) for path in paths]


def _describe(
    training: Sequence[Sample],
    loose: Sequence[Sample],
    teaching: Teaching,
    teachers: Sequence[Teacher],
) -> dict[str, Any]:
    """Calibration must refuse whatever the student saw, even through a teacher."""
    described, unlabelled = describe_samples(training), describe_samples(loose)
    groups = {*described["groups"], *unlabelled["groups"], *(g for t in teachers for g in t.groups)}
    described |= {"groups": sorted(groups), "teaching": teaching.credits()}
    if loose:
        described["unlabelled"] = {"files": len(loose), "digest": unlabelled["digest"]}
    return described
