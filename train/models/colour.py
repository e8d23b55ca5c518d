"""Colour conversion as layers, so that every model takes the camera's own bytes."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.recipes import ColourSpace

_LUMA = (0.299, 0.587, 0.114)
# What multiplies B − Y and R − Y. Our reading: full-range BT.601, in the order Y, Cb, Cr.
_CHROMA_GAINS = {"ycbcr": (0.564, 0.713), "yuv": (0.492, 0.877)}


class ColourStreams(nn.Module):
    """(N, H, W, 4) uint8 BGRX to one normalised (N, 3, H, W) picture for each colour space.

    Our reading: each space lies in [0, 1], and takes the trunk's RGB mean and deviation.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, spaces: Sequence[ColourSpace], *, mean: Sequence[float], deviation: Sequence[float]
    ) -> None:
        super().__init__()
        self.spaces = tuple(spaces)
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("deviation", torch.tensor(deviation).view(1, 3, 1, 1))

    def forward(self, pictures_bgrx: Tensor) -> list[Tensor]:
        levels = pictures_bgrx.float().permute(0, 3, 1, 2)
        blue, green, red = levels[:, 0:1], levels[:, 1:2], levels[:, 2:3]
        streams = (torch.cat(_convert(space, red, green, blue), 1) for space in self.spaces)
        return [(stream / 255 - self.mean) / self.deviation for stream in streams]


def _convert(space: ColourSpace, red: Tensor, green: Tensor, blue: Tensor) -> list[Tensor]:
    """Levels of 0 to 255 in and out. They arrive whole, so every runtime breaks ties alike."""
    if space == "rgb":
        return [red, green, blue]
    if space == "hsv":
        value = torch.maximum(torch.maximum(red, green), blue)
        chroma = value - torch.minimum(torch.minimum(red, green), blue)
        sixths = torch.where(
            value == red,
            torch.where(green < blue, 6 * chroma + green - blue, green - blue),
            torch.where(value == green, 2 * chroma + blue - red, 4 * chroma + red - green),
        )
        return [255 / 6 * sixths / chroma.clamp(min=1), 255 * chroma / value.clamp(min=1), value]
    luma = _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue
    differences = zip(_CHROMA_GAINS[space], (blue - luma, red - luma), strict=True)
    return [luma, *((gain * difference + 128).clamp(0, 255) for gain, difference in differences)]
