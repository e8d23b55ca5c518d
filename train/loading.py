"""Preparing pictures in worker processes, ahead of the model that needs them."""

from __future__ import annotations

import os
from typing import TypeVar

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

_MOST_WORKERS = 16
T = TypeVar("T")


def prepared(
    items: Dataset[T], keys: range, *, device: torch.device, workers: int | None, pinned: bool
) -> DataLoader[T]:
    """The items in the order of their keys. `pinned` speeds up their copying to a GPU."""
    if workers is None:
        # On a CPU the cores are better spent on the model; a GPU must be kept fed.
        workers = 0 if device.type == "cpu" else min(_MOST_WORKERS, (os.cpu_count() or 1) - 1)
    return DataLoader(
        items,
        batch_size=None,
        sampler=keys,
        num_workers=workers,
        pin_memory=pinned and workers > 0 and device.type == "cuda",
        worker_init_fn=_single_threaded,
    )


def _single_threaded(_worker: int) -> None:
    cv2.setNumThreads(0)
