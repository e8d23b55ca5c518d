"""Narrowing a trained trunk, so that it runs faster and computes nearly what it did.

Layer by layer, the channels that the others can best stand in for are dropped, and the layer that
read them is fitted again to its old outputs by least squares. The choice is that of Hassibi and
Stork's Optimal Brain Surgeon, taken a whole channel at a time.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.models.widths import Passage, passages, planned, remove_block

_RIDGE = 1e-3


@torch.no_grad()
def prune(trunk: nn.Module, widths: Sequence[int], batches: Sequence[Tensor]) -> None:
    """In place. `batches` are inputs like those that the trunk will meet."""
    whole = copy.deepcopy(trunk.eval())
    for (passage, width), before in zip(planned(trunk, widths), passages(whole), strict=True):
        if not width:
            remove_block(trunk, passage.block)
            continue
        moments = sum(
            _moments(_seen(trunk, passage, batch)[0], _seen(whole, before, batch)[1], passage)
            for batch in batches
        )
        assert isinstance(moments, Tensor)
        _refit(passage, width, moments)


class _ReachedError(Exception):
    """Ends a forward pass at the layer that was wanted."""


def _seen(trunk: nn.Module, passage: Passage, batch: Tensor) -> tuple[Tensor, Tensor]:
    """The input and output of the passage's reader."""

    def stop(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        raise _ReachedError(inputs[0], output)

    try:
        with passage.reader.register_forward_hook(stop):
            trunk(batch)
    except _ReachedError as reached:
        return reached.args[0], reached.args[1]
    raise AssertionError("the trunk skipped one of its layers")


def _moments(inputs: Tensor, outputs: Tensor, passage: Passage) -> Tensor:
    """Sums of products between [1, patch] and [1, patch, output], over every position."""
    conv = passage.reader
    patches = functional.unfold(inputs, conv.kernel_size, conv.dilation, conv.padding, conv.stride)
    known = functional.pad(patches.mT.flatten(0, 1), (1, 0), value=1)
    return (known.T @ torch.cat([known, outputs.flatten(2).mT.flatten(0, 1)], 1)).double()


def _refit(passage: Passage, width: int, moments: Tensor) -> None:
    conv, norm, size = passage.reader, passage.reader_norm, len(moments) - 1
    means = moments[0, 1:] / moments[0, 0]
    covariance = moments[1:, 1:] / moments[0, 0] - means[:size, None] * means
    spread = covariance.diagonal()
    ridge = _RIDGE * (spread + _RIDGE * spread.mean() + 1e-12)
    inverse = torch.linalg.inv(covariance[:, :size] + ridge.diag())
    # The ridge pulls towards the old weights, which thus stay where the examples say nothing.
    old = conv.weight.flatten(1).double()
    weight = (covariance[:, size:].T + old * ridge) @ inverse
    gain = (norm.weight / (norm.running_var + norm.eps).sqrt()).double()
    kept = _eliminate(weight, inverse, gain, channels=passage.width, width=width)
    conv.weight.copy_(weight.view_as(conv.weight))
    norm.running_mean += (weight @ means[:size] - means[size:]).float()
    passage.keep(kept)


def _eliminate(
    weight: Tensor, inverse: Tensor, gain: Tensor, *, channels: int, width: int
) -> Tensor:
    """The channels to keep. The others' columns of `weight` are emptied into theirs."""
    columns = torch.arange(len(inverse)).view(channels, -1)
    kept = torch.ones(channels, dtype=torch.bool)
    for _ in range(channels - width):
        own = columns[kept]
        parts = (gain[:, None] * weight)[:, own].permute(1, 2, 0)
        costs = parts * torch.linalg.solve(inverse[own[:, :, None], own[:, None]], parts)
        channel = kept.nonzero()[costs.sum((1, 2)).argmin(), 0]
        gone = columns[channel]
        shares = torch.linalg.solve(inverse[gone[:, None], gone], inverse[gone])
        weight -= weight[:, gone] @ shares
        inverse = inverse - inverse[:, gone] @ shares
        kept[channel] = False
    return kept.nonzero()[:, 0]
