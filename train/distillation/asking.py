"""Showing every view to every teacher, once."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset
from tqdm import tqdm

from sdk.atomic import replacing
from sdk.errors import InputError
from sdk.preprocess import Crop
from train.distillation.teachers.answers import Answers, Look, Teacher, crops_of
from train.distillation.views import Views
from train.loading import prepared

_VIEWS_PER_FILE = 512
_VIEWS_PER_CPU_BATCH, _VIEWS_PER_GPU_BATCH = 16, 128
# Merging the answers copies them, and the student needs room too.
_MOST_OF_GPU_MEMORY = 0.55


def ask_teachers(
    teachers: Sequence[Teacher],
    views: Views,
    crop: Crop,
    folder: Path,
    *,
    device: torch.device,
    workers: int | None,
) -> tuple[Tensor, list[Answers]]:
    """The student's crop of each view, and each teacher's answers; on `device`, if they fit.

    Teachers are far slower than the student, so their answers are kept in `folder`. A file is
    named by its teacher and its views' pixels, so it is never stale, and any run may reuse it.
    No picture is kept.
    """
    for teacher in teachers:
        # A worker's error would come back wrapped in its traceback.
        teacher.look([views.scene(0)])
    starts, columns = range(0, len(views), _VIEWS_PER_FILE), list[Tensor]()
    bundles = _Bundles(views, crop, [(each.identity, each.look) for each in teachers], folder)
    at_once = _VIEWS_PER_CPU_BATCH if device.type == "cpu" else _VIEWS_PER_GPU_BATCH
    with tqdm(total=len(views), desc="Asking the teachers", unit="view", disable=None) as bar:
        drawn = prepared(bundles, starts, device=device, workers=workers, pinned=False)
        for start, (crops, questions) in zip(starts, drawn, strict=True):
            parts = [crops]
            for teacher, question in zip(teachers, questions, strict=True):
                parts += _remembered(teacher, question, at_once)
            columns = columns or _room_for(parts, len(views), device)
            for column, part in zip(columns, parts, strict=True):
                column[start : start + len(part)] = part
            bar.update(len(crops))
    width = len(Answers._fields)
    return columns[0], [Answers(*columns[at : at + width]) for at in range(1, len(columns), width)]


class _Question(NamedTuple):
    """`seen` is empty when the file already holds the answers."""

    path: Path
    seen: Sequence[Tensor]


@dataclass(frozen=True)
class _Bundles(Dataset[tuple[Tensor, list[_Question]]]):
    views: Views
    crop: Crop
    looks: Sequence[tuple[bytes, Look]]
    folder: Path

    def __getitem__(self, start: int) -> tuple[Tensor, list[_Question]]:
        stop = min(len(self.views), start + _VIEWS_PER_FILE)
        scenes, shown = [self.views.scene(index) for index in range(start, stop)], hashlib.sha256()
        for scene in scenes:
            shown.update(scene.bgr.tobytes() + repr(scene.face).encode())
        questions = []
        for identity, look in self.looks:
            path = self.folder / f"{hashlib.sha256(shown.digest() + identity).hexdigest()[:24]}.npz"
            questions.append(_Question(path, () if path.exists() else look(scenes)))
        return crops_of(scenes, crop=self.crop)[0], questions


def _remembered(teacher: Teacher, question: _Question, at_once: int) -> Answers:
    path, seen = question
    if seen:
        batches = zip(*(torch.split(part, at_once) for part in seen), strict=True)
        columns = zip(*map(teacher.answer, batches), strict=True)
        fresh = Answers(*(torch.cat(column).half().cpu() for column in columns))
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, *(part.numpy() for part in fresh))
        return fresh
    try:
        with np.load(path) as stored:
            return Answers(*map(torch.from_numpy, stored.values()))
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged; delete it, and run the command again.") from error


def _room_for(parts: Sequence[Tensor], rows: int, device: torch.device) -> list[Tensor]:
    needed = rows * sum(part[0].nbytes for part in parts)
    fits = device.type == "cuda" and (
        needed < _MOST_OF_GPU_MEMORY * torch.cuda.mem_get_info(device)[0]
    )
    return [p.new_empty(rows, *p.shape[1:], device=device if fits else "cpu") for p in parts]
