"""The small networks that label moiré and reflections. Pictures are (N, 3, H, W) RGB in [0, 1]."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from train.models.backbones import conv_block

_WIDTH = 16
# Moiré is a few grey levels deep, which is too faint for freshly drawn weights.
_RESIDUAL_GAIN = 10.0


class UNet(nn.Module):
    def __init__(self, outputs: int, *, levels: int) -> None:
        super().__init__()
        widths = [_WIDTH * (level + 1) for level in range(levels + 1)]
        self.stem = conv_block(3, _WIDTH)
        self.down = nn.ModuleList(
            nn.Sequential(conv_block(fine, coarse, stride=2), conv_block(coarse, coarse))
            for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList(conv_block(coarse, fine) for fine, coarse in pairwise(widths))
        self.last = nn.Conv2d(_WIDTH, outputs, 3, padding=1)
        nn.init.zeros_(self.last.weight)
        self.last.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, pictures: Tensor) -> Tensor:
        maps = [self.stem(pictures - 0.5)]
        for down in self.down:
            maps.append(down(maps[-1]))
        features = maps.pop()
        for up, skip in zip(reversed(self.up), reversed(maps), strict=True):
            features = skip + nn.functional.interpolate(
                up(features), skip.shape[2:], mode="bilinear"
            )
        painted: Tensor = self.last(features)
        return painted


class Demoireing(nn.Module):
    """Our own, in place of the paper's MRGAN, which has no licence."""

    def __init__(self) -> None:
        super().__init__()
        self.pattern = UNet(3, levels=2)

    def forward(self, pictures: Tensor) -> Tensor:
        cleaned: Tensor = pictures - self.pattern(pictures) / _RESIDUAL_GAIN
        return cleaned


class MoireEstimator(nn.Module):
    """A picture stacked on what a frozen demoiréing network made of it, to a map of 1/8 size."""

    def __init__(self) -> None:
        super().__init__()
        self.adapt, self.refine = _two_convolutions(3), _two_convolutions(1)

    def forward(self, stacked: Tensor) -> Tensor:
        pictures, cleaned = stacked[:, :3], stacked[:, 3:]
        # Our reading: adapting adds a small correction. A full one would drown the pattern.
        adapted = cleaned + self.adapt(cleaned - 0.5) / _RESIDUAL_GAIN**2
        return nn.functional.avg_pool2d(self.refine(_RESIDUAL_GAIN * (pictures - adapted)), 8)


def _two_convolutions(outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(3, _WIDTH, 3, padding=1, padding_mode="replicate"),
        nn.ReLU(),
        nn.Conv2d(_WIDTH, outputs, 3, padding=1, padding_mode="replicate"),
    )
