"""Showing every view to every teacher, once."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sdk.atomic import replacing
from sdk.errors import InputError
from train.distillation.teachers.answers import Answers, Teacher
from train.distillation.views import Views
from train.scenes import Scene

_VIEWS_PER_FILE, _VIEWS_PER_BATCH = 512, 16


def ask_teachers(teachers: Sequence[Teacher], views: Views, folder: Path) -> list[Answers]:
    """Teachers are far slower than the student, so their answers are kept in `folder`.

    A file is named by its teacher and its views' pixels, so it is never stale, and any run may
    reuse it. No picture is kept.
    """
    parts: list[list[Answers]] = [[] for _ in teachers]
    with tqdm(total=len(views), desc="Asking the teachers", unit="view", disable=None) as bar:
        for start in range(0, len(views), _VIEWS_PER_FILE):
            stop = min(len(views), start + _VIEWS_PER_FILE)
            scenes = [views.scene(index) for index in range(start, stop)]
            shown = hashlib.sha256()
            for scene in scenes:
                shown.update(scene.bgr.tobytes() + repr(scene.face).encode())
            for teacher, own_parts in zip(teachers, parts, strict=True):
                name = hashlib.sha256(shown.digest() + teacher.identity).hexdigest()[:24]
                own_parts.append(_remembered(teacher, scenes, folder / f"{name}.npz"))
            bar.update(len(scenes))
    return [_joined(own_parts) for own_parts in parts]


def _remembered(teacher: Teacher, scenes: Sequence[Scene], path: Path) -> Answers:
    if not path.exists():
        starts = range(0, len(scenes), _VIEWS_PER_BATCH)
        fresh = _joined([teacher(scenes[start : start + _VIEWS_PER_BATCH]) for start in starts])
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, *(part.astype(np.float16) for part in fresh))
    try:
        with np.load(path) as stored:
            return Answers(*stored.values())
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged; delete it, and run the command again.") from error


def _joined(parts: Sequence[Answers]) -> Answers:
    return Answers(*(np.concatenate(column) for column in zip(*parts, strict=True)))
