"""Finding one's way about a student's layers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from train.models.student import Student


def layers_of(model: nn.Module) -> list[tuple[Any, Any]]:
    """Each layer with weights, in running order, and the batch norm that follows it, or None."""
    layers: list[tuple[Any, Any]] = []
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            layers.append((module, None))
        elif isinstance(module, nn.BatchNorm2d):
            layers[-1] = layers[-1][0], module
    return layers


def residual_blocks(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if getattr(module, "has_skip", False)]


def rounding_points(model: Student) -> list[nn.Module]:
    """The modules whose outputs INT8 rounds. timm's batch norms include the activation."""
    norms = [norm for _, norm in layers_of(model.trunk)]
    return [*norms, *residual_blocks(model), model.fbc.u, model.fbc.v]


@contextmanager
def watching(
    modules: Sequence[nn.Module], see: Callable[[nn.Module, Tensor], None]
) -> Iterator[None]:
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(module.register_forward_hook(lambda it, _, out: see(it, out)))
        yield
