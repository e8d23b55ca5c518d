"""The one training loop."""

from __future__ import annotations

import copy
import logging
import math
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import Dataset

from sdk.errors import InputError
from train import distributed
from train.checkpoint import Checkpoint
from train.journal import Journal
from train.loading import prepared
from train.optimisers import build_optimiser, set_rates
from train.recipes import Recipe
from train.task import Batch, Task

_AVERAGED_SHARE = 0.1
_log = logging.getLogger(__name__)


def starting_point(path: Path, recipe: Recipe, data: dict[str, Any]) -> Checkpoint:
    """The checkpoint at `path` if it belongs to this run, or else step 0."""
    found = distributed.from_first(lambda: Checkpoint.load(path) if path.exists() else None)
    if found is None:
        return Checkpoint(recipe, 0, {}, {}, data, {})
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


def fit(
    model: nn.Module,
    task: Task,
    start: Checkpoint,
    path: Path,
    *,
    device: torch.device,
    workers: int | None,
    replayed: bool = False,
) -> Checkpoint:
    """Train from `start` to the recipe's last step, saving to `path` along the way.

    On a GPU, a `replayed` model runs from CUDA graphs, so it must do the same for every batch.
    """
    recipe, latest = start.recipe, start
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = build_optimiser(model, recipe)
    judged = copy.deepcopy(model).eval() if recipe.keep == "average" else model
    if start.step:
        judged.load_state_dict(start.weights)
        model.load_state_dict(start.progress["model"])
        optimiser.load_state_dict(start.progress["optimiser"])
    averaged, current = _floats(judged), _floats(model)
    steps, losses = range(start.step, recipe.steps), []
    drawn = _Batches(task, recipe.seed, distributed.rank())
    batches = prepared(drawn, steps, device=device, workers=workers, pinned=True)
    learner, bf16 = distributed.synchronised(model).train(), uses_bf16(recipe, device)
    with ExitStack() as stack:
        journal = None
        if not distributed.rank():
            journal = Journal(path.parent, start=start.step, steps=recipe.steps)
            stack.enter_context(closing(journal))
        for step, batch in zip(steps, batches, strict=True):
            inputs, *targets = (tensor.to(device, non_blocking=True) for tensor in batch)
            if replayed and device.type == "cuda" and step == start.step:
                _as_graphs(model, inputs, bf16=bf16)
            set_rates(optimiser, recipe, step)
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                outputs = learner(inputs)
            loss = task.loss(outputs, targets)
            losses.append(distributed.mean_of_all(loss))
            if not math.isfinite(losses[-1]):
                raise InputError(f"Training diverged at step {step}; lower learning_rate.")
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            if recipe.clip_norm:
                nn.utils.clip_grad_norm_(model.parameters(), recipe.clip_norm, foreach=True)
            optimiser.step()
            if journal is None:
                continue
            if judged is not model:
                torch._foreach_lerp_(averaged, current, 1 / (1 + _AVERAGED_SHARE * step))
            done = step + 1
            journal.step(done, loss=losses[-1], rate=optimiser.param_groups[-1]["lr"])
            if done % recipe.checkpoint_every == 0 or done == recipe.steps:
                with torch.no_grad():
                    metrics = {"loss": float(np.mean(losses)), **task.validate(judged.eval())}
                model.train()
                progress = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
                latest = _kept(replace(latest, step=done, progress=progress), judged, metrics)
                latest.save(path)
                losses.clear()
                journal.checkpoint(done, metrics)
    return distributed.from_first(lambda: Checkpoint.load(path))


def _kept(earlier: Checkpoint, judged: nn.Module, metrics: dict[str, float]) -> Checkpoint:
    """The checkpoint with these weights, unless it keeps the best and has seen better."""
    if earlier.recipe.keep == "best" and "dev_eer" in metrics:
        if metrics["dev_eer"] > earlier.metrics.get("dev_eer", math.inf):
            return earlier
        metrics = {**metrics, "best_step": earlier.step}
    return replace(earlier, weights=copy.deepcopy(judged.state_dict()), metrics=metrics)


def uses_bf16(recipe: Recipe, device: torch.device) -> bool:
    """`auto` wants matrix hardware: with AVX-512 alone, bf16 trains these trunks more slowly."""
    if recipe.precision != "auto":
        return recipe.precision == "bf16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_amx_tile_supported())


def _as_graphs(model: nn.Module, inputs: torch.Tensor, *, bf16: bool) -> None:
    """Launching a small model's kernels one by one takes longer than running them."""
    measured = [buffer.clone() for buffer in model.buffers()]
    with torch.autocast("cuda", torch.bfloat16, enabled=bf16, cache_enabled=False):
        torch.cuda.make_graphed_callables(model, (inputs.clone(),), allow_unused_input=True)
    # Recording runs the model, which would move batch norm's statistics.
    for buffer, before in zip(model.buffers(), measured, strict=True):
        buffer.copy_(before)


class _Batches(Dataset[Batch]):
    """Each step has its own generator, so resuming and extra workers change no batch."""

    def __init__(self, task: Task, seed: int, rank: int) -> None:
        self._task, self._seed, self._rank = task, seed, rank

    def __getitem__(self, step: int) -> Batch:
        return self._task.batch(np.random.default_rng([self._seed, step, self._rank]))


def _floats(model: nn.Module) -> list[torch.Tensor]:
    return [value for value in model.state_dict().values() if value.is_floating_point()]
