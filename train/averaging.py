"""One model from several runs, by averaging their weights. It costs no time to run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import update_bn

from sdk.dataset import read_dataset
from sdk.errors import InputError
from train.checkpoint import FILE_NAME, Checkpoint
from train.first_weights import earlier_run
from train.liveness_task import LivenessTask
from train.models.factory import restore_model
from train.pictures import Shelf
from train.recipes import StudentRecipe
from train.run import describe_samples, train_and_dev

_BATCHES_FOR_NORMS = 50
# Weights average well only when every run set out from the same point.
_START = (
    "pretrained", "trunk", "trunk_stages", "trunk_widths", "size_px", "context", "atoms", "rank",
)  # fmt: skip


def average_runs(
    runs: Sequence[Path], data: Path, folder: Path, *, start_share: float = 0.0
) -> Checkpoint:
    """Average students that were trained on `data`, and save the result as a run in `folder`.

    `start_share` takes the mean that far back towards the run that they all started from, which
    keeps what that knew of other cameras (Wortsman et al., Robust fine-tuning of zero-shot models).
    """
    members = [Checkpoint.load(run) for run in runs]
    first, recipe = members[0], members[0].recipe
    if type(recipe) is not StudentRecipe:
        raise InputError(f"{runs[0]} is not a student; only students can be averaged.")
    training, dev = train_and_dev(read_dataset(data), recipe)
    digest = describe_samples(training)["digest"]
    history = first.data.get("earlier_stages")
    # The seed draws the head's first weights, and the pictures that pruning goes by.
    is_inherited = history and history[-1].get("trunk_widths") == recipe.trunk_widths
    shared = _START if is_inherited else ("seed", *_START)
    for run, member in zip(runs, members, strict=True):
        differing = [n for n in shared if getattr(member.recipe, n, None) != getattr(recipe, n)]
        differing += ["start_from"] * (member.data.get("earlier_stages") != history)
        differing += ["data"] * (member.data["digest"] != digest)
        if differing:
            raise InputError(f"{run} differs in {', '.join(differing)}; train all the runs alike.")
    weights = {
        name: torch.stack([member.weights[name].double() for member in members]).mean(0).to(own)
        for name, own in first.weights.items()
    }
    if start_share:
        start = earlier_run(recipe)
        if start is None or not is_inherited:
            raise InputError(f"{runs[0]} did not start from a run of its own shape; check it.")
        for name, mean in weights.items():
            if mean.is_floating_point():
                mean.lerp_(start.weights[name], start_share)
    model, shelf = restore_model(replace(first, weights=weights)), Shelf()
    pictures, dev_pictures = (
        shelf.pictures(part, frames_per_video=recipe.frames_per_video) for part in (training, dev)
    )
    task, rng = LivenessTask(recipe, pictures, dev_pictures), np.random.default_rng(recipe.seed)
    # The mean of batch norm's statistics is not the statistics of the mean model.
    update_bn((torch.as_tensor(task.batch(rng)[0]) for _ in range(_BATCHES_FOR_NORMS)), model)
    described = first.data | {
        "groups": sorted({group for member in members for group in member.data["groups"]}),
        "start_share": start_share,
        "averaged_with": [
            {"step": member.step, "teaching": member.data.get("teaching")} for member in members[1:]
        ],
    }
    metrics = task.validate(model.eval())
    averaged = Checkpoint(recipe, first.step, model.state_dict(), {}, described, metrics)
    averaged.save(folder / FILE_NAME)
    return averaged
