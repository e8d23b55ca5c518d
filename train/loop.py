"""The one training loop."""

from __future__ import annotations

import copy
import logging
import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from sdk.errors import InputError
from train.checkpoint import Checkpoint
from train.recipes import Recipe, StudentRecipe
from train.task import Batch, Task

_WARM_UP_SHARE = 0.04
_AVERAGED_SHARE = 0.1
_log = logging.getLogger(__name__)


def fit(
    model: nn.Module,
    task: Task,
    start: Checkpoint,
    path: Path,
    *,
    device: torch.device,
    workers: int,
) -> Checkpoint:
    """Train from `start` to the recipe's last step, saving to `path` along the way."""
    recipe, latest = start.recipe, start
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = _optimiser(model, recipe)
    average = copy.deepcopy(model).eval()
    if start.step:
        model.load_state_dict(start.progress["model"])
        optimiser.load_state_dict(start.progress["optimiser"])
        average.load_state_dict(start.weights)
    averaged_pairs = list(
        zip(average.state_dict().values(), model.state_dict().values(), strict=True)
    )
    steps = range(start.step, recipe.steps)
    batches = DataLoader(
        _Batches(task, recipe.seed),
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=_single_threaded,
    )
    bf16 = uses_bf16(recipe, device)
    model.train()
    with tqdm(total=recipe.steps, initial=start.step, desc="Training", disable=None) as bar:
        losses = []
        for step, batch in zip(steps, batches, strict=True):
            inputs, *targets = (tensor.to(device, non_blocking=True) for tensor in batch)
            for group in optimiser.param_groups:
                group["lr"] = group["peak_rate"] * _schedule(step, recipe.steps)
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                outputs = model(inputs)
            loss = task.loss(outputs, targets)
            losses.append(loss.item())
            if not math.isfinite(losses[-1]):
                raise InputError(f"Training diverged at step {step}; lower learning_rate.")
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(model.parameters(), 5.0, foreach=True)
            optimiser.step()
            _update_average(averaged_pairs, share=1 / (1 + _AVERAGED_SHARE * step))
            bar.update()
            done = step + 1
            if done % recipe.checkpoint_every == 0 or done == recipe.steps:
                with torch.no_grad():
                    metrics = {"loss": float(np.mean(losses)), **task.validate(average)}
                progress = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
                latest = Checkpoint(
                    recipe, done, average.state_dict(), progress, start.data, metrics
                )
                latest.save(path)
                losses.clear()
                bar.set_postfix(metrics)
                if bar.disable:
                    figures = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items())
                    _log.info("Step %d of %d: %s", done, recipe.steps, figures)
    return latest


def uses_bf16(recipe: Recipe, device: torch.device) -> bool:
    """`auto` wants matrix hardware: with AVX-512 alone, bf16 trains these trunks more slowly."""
    if recipe.precision != "auto":
        return recipe.precision == "bf16"
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_amx_tile_supported())


class _Batches(Dataset[Batch]):
    """Each step has its own generator, so resuming and extra workers change no batch."""

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._seed = task, seed

    def __getitem__(self, step: int) -> Batch:
        return self._task.batch(np.random.default_rng([self._seed, step]))


def _single_threaded(_worker: int) -> None:
    cv2.setNumThreads(0)


def _optimiser(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    trunk_factor = recipe.trunk_rate_factor if isinstance(recipe, StudentRecipe) else 1.0
    groups: dict[tuple[bool, bool], dict[str, Any]] = {}
    for name, parameter in model.named_parameters():
        in_trunk, decays = name.startswith("trunk."), parameter.ndim > 1
        settings = {
            "params": [],
            "peak_rate": recipe.learning_rate * (trunk_factor if in_trunk else 1.0),
            "weight_decay": recipe.weight_decay if decays else 0.0,
        }
        groups.setdefault((in_trunk, decays), settings)["params"].append(parameter)
    return torch.optim.AdamW(list(groups.values()), fused=True)


def _schedule(step: int, steps: int) -> float:
    """A linear warm-up under a cosine decay."""
    warm_up = min(1.0, (step + 1) / (_WARM_UP_SHARE * steps))
    return warm_up * (1 + math.cos(math.pi * step / steps)) / 2


@torch.no_grad()
def _update_average(pairs: list[tuple[torch.Tensor, torch.Tensor]], *, share: float) -> None:
    for averaged, current in pairs:
        if averaged.is_floating_point():
            averaged.lerp_(current, share)
