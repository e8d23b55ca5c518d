"""Rescaling a student's channels, so that INT8 loses less of it. Its FP32 logits do not change.

A tensor has one 8-bit grid, so a few loud channels leave the others only a level or two. Training
cannot mend that in a few hundred steps. But a channel may be divided by any positive factor, if
whatever reads it multiplies by the same, and the factors can be chosen for the least noise.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sdk.errors import InputError
from sdk.integer_grids import weight_limit
from train.models.student import Student
from train.models.widths import layers_of, residual_blocks
from train.tuning.layers import rounding_points, watching

_STEPS, _RATE = 80, 0.1
# A weight's error is the same at every pixel, so it adds up faster than independent noise would.
_COHERENCE = 4.0
# Keeps a channel that the examples hardly stirred from being scaled on no evidence.
_RESTRAINT = 0.05
_TINY = 1e-12


@dataclass
class _Stream:
    """Tensors that residual additions join, whose channels must therefore share their factors."""

    norms: list[Any] = field(default_factory=list)
    sums: list[nn.Module] = field(default_factory=list)
    # Each convolution that reads the stream, the module that wrote what it reads, and its norm.
    readers: list[tuple[Any, nn.Module, Any]] = field(default_factory=list)


class _Channels(NamedTuple):
    """For each channel. `sensitivity` is the logit's variance for unit noise at every pixel."""

    depth: Tensor
    height: Tensor
    variance: Tensor
    sensitivity: Tensor


def balance_channels(model: Student, batches: Sequence[Tensor]) -> None:
    if obstacle := unrescalable_layer(model):
        raise InputError(
            f"This trunk has a {obstacle}, and tuning for INT8 knows only convolutions and ReLU; "
            "run `fas-edge quantize` on the bundle as it is."
        )
    measured = _measure(model, batches)
    streams = _streams(model)
    factors = [_best_factors(stream, measured) for stream in streams]
    with torch.no_grad():
        for stream, factor in zip(streams, factors, strict=True):
            for norm in stream.norms:
                norm.weight /= factor
                norm.bias /= factor
            for conv, _, _ in stream.readers:
                conv.weight *= factor.view((1, -1, 1, 1) if conv.groups == 1 else (-1, 1, 1, 1))


def unrescalable_layer(model: Student) -> str | None:
    """The name of a kind of layer in the trunk that a channel's factor would not pass through."""
    for module in model.trunk.modules():
        is_leaf = not any(module.children())
        if is_leaf and not isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.ReLU | nn.Identity):
            return type(module).__name__
    return None


def _streams(model: Student) -> list[_Stream]:
    closing = {layers_of(block)[-1][0]: block for block in residual_blocks(model)}
    streams, read_by = list[_Stream](), dict[nn.Module, _Stream]()
    stream, writer = _Stream(), nn.Module()
    for conv, norm in layers_of(model.trunk):
        stream.readers.append((conv, writer, norm))
        read_by[conv] = stream
        if conv in closing:
            writer = closing[conv]
            stream = read_by[layers_of(writer)[0][0]]
            stream.sums.append(writer)
        else:
            stream, writer = _Stream(), norm
            streams.append(stream)
        stream.norms.append(norm)
    stream.readers += [(conv, writer, None) for conv in (model.fbc.u, model.fbc.v)]
    return streams


def _measure(model: Student, batches: Sequence[Tensor]) -> dict[nn.Module, _Channels]:
    seen, outputs = defaultdict(list), dict[nn.Module, Tensor]()
    for batch in batches:
        with watching(rounding_points(model), outputs.__setitem__):
            logits = model(batch)
        slopes = torch.autograd.grad(logits.sum(), list(outputs.values()))
        for (module, output), slope in zip(outputs.items(), slopes, strict=True):
            values, axes = output.detach(), (0, 2, 3)
            # Zero is on every grid, so what ReLU silences is not rounded.
            sensitivity = (slope * (values != 0)).square().sum(axes) / len(batch)
            variance = (values - values.mean(axes, keepdim=True)).square().mean(axes)
            seen[module].append(
                torch.stack([-values.amin(axes), values.amax(axes), variance, sensitivity])
            )
    stacks = {module: torch.stack(rows) for module, rows in seen.items()}
    return {
        module: _Channels(*rows[:, :2].amax(0).clamp(min=0), *rows[:, 2:].mean(0))
        for module, rows in stacks.items()
    }


def _best_factors(stream: _Stream, measured: dict[nn.Module, _Channels]) -> Tensor:
    """Minimises the logit's variance, to first order, from rounding the stream and its readers."""
    tensors = [measured[module] for module in (*stream.norms, *stream.sums)]
    depths, heights, _, sensitivities = map(torch.stack, zip(*tensors, strict=True))
    # A depthwise filter has a scale of its own for each channel, and loses nothing.
    dense = []
    for conv, writer, norm in stream.readers:
        if conv.groups == 1:
            kernel = conv.weight.detach().flatten(2)
            gain = 1 if norm is None else norm.weight.detach().square()
            limit = weight_limit(conv.weight.shape, input_channels=conv.in_channels)
            cost = _COHERENCE * kernel.shape[2] * gain * measured[norm or conv].sensitivity
            dense.append((kernel.abs().amax(2) / limit, cost, measured[writer].variance))
    logs = torch.zeros_like(depths[0], requires_grad=True)
    optimiser = torch.optim.Adam([logs], _RATE)
    for step in range(_STEPS):
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
        factors = logs.exp()
        steps = (_soft_max(depths / factors) + _soft_max(heights / factors)) / 255
        noise = steps.square() @ sensitivities @ factors.square()
        for reach, cost, variance in dense:
            filter_steps = (reach * factors).amax(1)
            noise = noise + (cost @ filter_steps.square()) * (variance / factors.square()).sum()
        optimiser.zero_grad()
        loss = (noise + _TINY).log() + _RESTRAINT * logs.square().mean()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
    return (logs - logs.median()).detach().exp()


def _soft_max(values: Tensor) -> Tensor:
    """Of each row. A hard maximum would move one channel at a step."""
    return ((values + _TINY).log() * 16).logsumexp(1).div(16).exp()
