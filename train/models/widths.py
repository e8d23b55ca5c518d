"""Narrowing a trunk: which of its layers may lose channels, and cutting them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from sdk.errors import InputError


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


@dataclass
class Passage:
    """Channels that one convolution writes and just one reads, with depthwise layers between."""

    writers: list[tuple[Any, Any]] = field(default_factory=list)
    reader: Any = None
    reader_norm: Any = None
    # The residual block that it lies in, if any.
    block: nn.Module | None = None

    @property
    def width(self) -> int:
        return int(self.reader.in_channels)

    def keep(self, channels: Tensor) -> None:
        for conv, norm in self.writers:
            conv.out_channels = norm.num_features = len(channels)
            if conv.groups > 1:
                conv.in_channels = conv.groups = len(channels)
            for module in (conv, norm):
                for name, value in module.named_parameters(recurse=False):
                    setattr(module, name, nn.Parameter(value.detach()[channels]))
            norm.running_mean = norm.running_mean[channels]
            norm.running_var = norm.running_var[channels]
        self.reader.in_channels = len(channels)
        self.reader.weight = nn.Parameter(self.reader.weight.detach()[:, channels])


def passages(trunk: nn.Module) -> list[Passage]:
    """In running order. What a residual addition touches is in none, and keeps its width."""
    block_of = {conv: block for block in residual_blocks(trunk) for conv, _ in layers_of(block)}
    found, writers = list[Passage](), list[tuple[Any, Any]]()
    for conv, norm in layers_of(trunk):
        if norm is None:
            raise InputError("This trunk has squeeze-and-excite layers; leave trunk_widths out.")
        if conv.groups == 1:
            if writers and block_of.get(writers[0][0]) is block_of.get(conv):
                found.append(Passage(writers, conv, norm, block_of.get(conv)))
            writers = []
        writers.append((conv, norm))
    return found


def planned(trunk: nn.Module, widths: Sequence[int]) -> list[tuple[Passage, int]]:
    """Each passage with its new width."""
    own = passages(trunk)
    fits = len(own) == len(widths) and all(
        (passage.block is None) <= width <= passage.width
        for passage, width in zip(own, widths, strict=True)
    )
    if not fits:
        raise InputError(
            f"trunk_widths needs {len(own)} widths of at most {[p.width for p in own]}, and 0 only "
            "for a residual block; docs/training.md explains them."
        )
    return list(zip(own, widths, strict=True))


def remove_block(trunk: nn.Module, block: nn.Module | None) -> None:
    name = next(name for name, module in trunk.named_modules() if module is block)
    trunk.set_submodule(name, nn.Identity())


def narrow(trunk: nn.Module, widths: Sequence[int]) -> None:
    """Give the trunk this shape, without regard for what its weights do."""
    for passage, width in planned(trunk, widths):
        if width:
            passage.keep(torch.arange(width))
        else:
            remove_block(trunk, passage.block)
