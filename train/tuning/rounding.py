"""A student that rounds as its INT8 graph will, and passes gradients straight through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call

from sdk import integer_grids
from train.models.student import FrozenNormStudent, Student
from train.models.trunks import centred_pixels
from train.recipes import StudentRecipe
from train.tuning.layers import rounding_points, watching


class RoundingStudent(FrozenNormStudent):
    """Its state is a plain student's, so it exports and quantises like any other."""

    def __init__(self, recipe: StudentRecipe, plain: Student, batches: Sequence[Tensor]) -> None:
        """A copy of `plain`, with the ranges and means that its activations have in `batches`."""
        super().__init__(recipe, pretrained=False)
        self.load_state_dict(plain.state_dict())
        for own, theirs in zip(self.parameters(), plain.parameters(), strict=True):
            own.requires_grad_(theirs.requires_grad)
        grids, self._input_means = _measure(plain, batches)
        for module, grid in zip(rounding_points(self), grids, strict=True):
            module.register_forward_hook(partial(_round_activation, *grid))
        self.eval()

    def forward(self, crops_bgrx: Tensor) -> Tensor:
        features = functional_call(self.trunk, self._rounded("trunk"), crops_bgrx)
        return self.logits(functional_call(self.fbc, self._rounded("fbc"), (features, features)))

    def _rounded(self, part: str) -> dict[str, Tensor]:
        """Batch norm scales whole filters, so rounding before it is folded in changes nothing."""
        state = {}
        for name, conv in self.get_submodule(part).named_modules():
            if not isinstance(conv, nn.Conv2d):
                continue
            weight = conv.weight
            limit = integer_grids.weight_limit(weight.shape, input_channels=conv.in_channels)
            largest = weight.detach().abs().amax((1, 2, 3))
            scales = (largest / limit).clamp(min=integer_grids.SMALLEST_WEIGHT_SCALE)
            zeros = torch.zeros_like(scales, dtype=torch.int32)
            rounded = torch.fake_quantize_per_channel_affine(
                weight, scales, zeros, 0, -limit, limit
            )
            means = self._input_means[f"{part}.{name}"]
            error = (rounded - weight).detach().cpu().numpy()
            shift = weight.new_tensor(integer_grids.mean_shift(error, means))
            state[f"{name}.weight"] = rounded
            state[f"{name}.bias"] = -shift if conv.bias is None else conv.bias - shift
        return state


@torch.no_grad()
def _measure(
    model: Student, batches: Sequence[Tensor]
) -> tuple[list[tuple[float, int]], dict[str, NDArray[Any]]]:
    """The grid of each rounding point, and the mean of each channel that a convolution reads."""
    extremes, means = defaultdict(list), defaultdict(list)

    def see_output(module: nn.Module, values: Tensor) -> None:
        extremes[module].append(torch.stack([values.amin((1, 2, 3)), values.amax((1, 2, 3))]))

    def see_input(name: str, _module: nn.Module, inputs: tuple[Tensor]) -> None:
        means[name].append(inputs[0].mean((2, 3)))

    with watching(rounding_points(model), see_output), ExitStack() as stack:
        for name, conv in model.named_modules():
            if isinstance(conv, nn.Conv2d):
                stack.enter_context(conv.register_forward_pre_hook(partial(see_input, name)))
        for batch in batches:
            model(batch)
            # The stem is not called as a module, so no hook sees it.
            see_input("trunk.stem", model, (centred_pixels(batch)[:, :3],))
    grids = []
    for module in rounding_points(model):
        lows, highs = torch.cat(extremes[module], 1).numpy()
        low, high = integer_grids.covered_range(lows=lows, highs=highs)
        grids.append(integer_grids.unsigned_grid(low, high))
    return grids, {name: torch.cat(seen).mean(0).numpy() for name, seen in means.items()}


def _round_activation(
    scale: float, zero_point: int, _module: nn.Module, _inputs: object, values: Tensor
) -> Tensor:
    return torch.fake_quantize_per_tensor_affine(values, scale, zero_point, 0, 255)
