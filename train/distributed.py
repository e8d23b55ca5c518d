"""Several processes under torchrun. In a lone process, each of these does the obvious thing."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed, nn

from sdk.errors import InputError
from train.recipes import Recipe

# The others wait while the first process validates, or labels a whole dataset.
_PATIENCE = timedelta(hours=12)
T = TypeVar("T")
R = TypeVar("R", bound=Recipe)


def rank() -> int:
    return distributed.get_rank() if _has_peers() else 0


def _has_peers() -> bool:
    return distributed.is_available() and distributed.is_initialized()


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """This process's device, with the other processes joined for as long as the block lasts."""
    launched = distributed.is_available() and distributed.is_torchelastic_launched()
    if device_name == "auto":
        device_name = "cuda" if torch.cuda.is_available() else "cpu"
    if launched and device_name == "cuda":
        device_name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        device = torch.empty(0, device=device_name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"PyTorch cannot use the device {device_name!r}; give cpu or cuda."
        ) from error
    if not launched:
        yield device
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    if rank():
        logging.getLogger("train").setLevel(logging.ERROR)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def from_first(job: Callable[[], T]) -> T:
    """Only the first process does the job, so only its machine needs the run's files."""
    result: list[Any] = [None if rank() else job()]
    if _has_peers():
        distributed.broadcast_object_list(result)
    return cast(T, result[0])


def own_share(recipe: R) -> R:
    """The recipe as one process follows it: they divide each batch between them."""
    processes = distributed.get_world_size() if _has_peers() else 1
    # An odd share could not be half bona fide.
    if processes > 1 and recipe.batch_size % (2 * processes):
        raise InputError(
            f"{processes} processes cannot share a batch of {recipe.batch_size}; make batch_size "
            f"a multiple of {2 * processes}."
        )
    return cast(R, recipe.model_copy(update={"batch_size": recipe.batch_size // processes}))


def synchronised(model: nn.Module) -> nn.Module:
    if not _has_peers():
        return model
    # A borrowed trunk may hold layers that it never calls.
    return nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)


def mean_of_all(value: Tensor) -> float:
    if not _has_peers():
        return value.item()
    total = value.detach().clone()
    distributed.all_reduce(total)
    return total.item() / distributed.get_world_size()
