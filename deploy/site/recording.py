"""Recording labelled clips into a dataset folder, and counting the trials that it holds."""

from __future__ import annotations

import math
import os
import re
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from deploy.preview import open_preview
from deploy.site.scoring import FirstWindow, Outcome, Scorer, trained_on
from deploy.site.sheet import BONA_FIDE, sheet_of
from sdk import Camera, Frame, InputError, Reason, Result, draw_result
from sdk.dataset import Sample, read_dataset, refuse_leaks
from sdk.labels import Label
from sdk.media import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_under
from sdk.targets import Targets
from sdk.video_writer import video_writer

FACE_WAIT_S = 15.0
_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")


class Clip(NamedTuple):
    """`stopped` says that the user ended it early, and wants no more."""

    sample: Sample
    frames: int
    outcome: Outcome
    stopped: bool


def require_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a folder; use up to 64 letters, digits, spaces, dots and dashes."
        )
    return name


class Recorder:
    """Each clip is a whole file under its label and group, so there is no index to lose."""

    def __init__(self, folder: Path, scorer: Scorer, *, species: str, split: str) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder to record into.")
        self._folder, self._scorer, self._species, self._split = folder, scorer, species, split
        self._window = scorer.bundle.policy.window
        has_files = files_under(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
        self._samples = read_dataset(folder) if has_files else []
        if self._samples and bool(self._samples[0].split) != bool(split):
            fix = "has no splits; drop --split" if split else "has splits; choose one with --split"
            raise InputError(f"{folder} {fix}.")
        self._groups: dict[str, set[str]] = defaultdict(set, {BONA_FIDE: set(), species: set()})
        ours = [s for s in self._samples if s.split == split and s.label is not Label.NO_FACE]
        if ours:
            scored = scorer.sheet(sheet_of(ours, folder), [self._window])[self._window]
            for sample, score in zip(scored.samples, scored.scores, strict=True):
                self._count(sample, score)

    def new_group(self) -> str:
        # Not a serial number, or one site's first person would share a name with another's.
        return f"{self._species[:50] or 'person'}-{os.urandom(3).hex()}"

    def plan(self, group: str) -> Sample:
        """Where this group's next clip will go."""
        label = Label.ATTACK if self._species else Label.BONA_FIDE
        folder = self._folder / self._split / label.value / self._species / require_name(group)
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.mkv"
        sample = Sample(folder / name, label, self._species, group, self._split)
        refuse_leaks([*self._samples, sample], self._folder)
        if self._split != "train" and trained_on(self._scorer.bundle, [sample]):
            raise InputError(
                f"The model was trained on {group}; record someone else, or use another name if "
                "this is someone else."
            )
        return sample

    def film(self, camera: Camera, sample: Sample, *, seconds: float, preview: bool) -> Clip | None:
        """Record from the first frame that shows a face. `None` if none came."""
        attempt = FirstWindow(self._scorer.bundle, self._window)
        frames, stopped = 0, False
        with ExitStack() as stack:
            window = stack.enter_context(open_preview(paced=False)) if preview else None
            write, began_s, waiting_since_s = None, None, time.monotonic()
            try:
                while not stopped and (frame := camera.read()):
                    seen = self._scorer.observe(frame.bgr)
                    if write is None and seen.box is not None:
                        # Compression moves scores, and the deployed detector sees raw frames.
                        write = stack.enter_context(
                            video_writer(sample.path, camera.fps, lossless=True)
                        )
                        began_s = frame.timestamp_s
                    progress = 0.0 if began_s is None else (frame.timestamp_s - began_s) / seconds
                    gave_up = camera.is_live and time.monotonic() - waiting_since_s > FACE_WAIT_S
                    if progress >= 1 or (write is None and gave_up):
                        break
                    if write:
                        write(frame.bgr)
                        frames += 1
                        # On the file's clock, so that calibration will find what we found.
                        attempt.update(Frame(frame.bgr, frames / camera.fps), seen)
                    if window:
                        guide = Result(seen.obstacle or Reason.CHECKING, None, seen.box, progress)
                        stopped = not window.show(draw_result(frame.bgr, guide), 0.0)
            except KeyboardInterrupt:
                if not frames:
                    raise
                stopped = True
        if not frames:
            if stopped:
                raise KeyboardInterrupt
            return None
        self._samples.append(sample)
        self._count(sample, attempt.outcome.score)
        return Clip(sample, frames, attempt.outcome, stopped)

    def progress(self, targets: Targets) -> list[dict[str, Any]]:
        """For each kind, its independent trials and how many more its target needs."""
        rows = []
        for kind, groups in sorted(self._groups.items()):
            rate = targets.max_apcer if kind else targets.max_bpcer
            needed = 1 if rate is None else targets.trials_needed(rate)
            rows.append(
                {
                    "kind": kind or Label.BONA_FIDE.value,
                    "trials": len(groups),
                    "target": rate,
                    "needed": needed,
                    "missing": max(0, needed - len(groups)),
                }
            )
        return rows

    def _count(self, sample: Sample, score: float) -> None:
        groups = self._groups[sample.species]
        # An attack that was never decided proves nothing.
        if sample.group and (sample.label is Label.BONA_FIDE or not math.isnan(score)):
            groups.add(sample.group.casefold())
