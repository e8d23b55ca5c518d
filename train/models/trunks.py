"""ImageNet trunks that take camera bytes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import timm
import torch
from torch import Tensor, nn

from sdk.errors import InputError
from train.models.widths import narrow

_MID_GREY, _SPREAD = 128.0, 64.0


class MobileTrunk(nn.Module):
    """The first stages of a timm MobileNet: (N, H, W, 4) uint8 BGRX to (N, channels, h, w).

    Channel order and ImageNet's mean and deviation are folded into the first convolution,
    so that the INT8 graph can start from the camera's own bytes.
    """

    def __init__(
        self, name: str, *, stages: int, pretrained: bool, widths: Sequence[int] = ()
    ) -> None:
        super().__init__()
        with naming_failures(name):
            network: Any = timm.create_model(name, pretrained=pretrained)
        if not all(hasattr(network, part) for part in ("conv_stem", "bn1", "blocks")):
            raise InputError(f"The trunk {name!r} is not a MobileNet; name one from that family.")
        if stages > len(network.blocks):
            raise InputError(f"{name} has {len(network.blocks)} stages; lower trunk_stages.")
        self.stem = _absorb_normalisation(network.conv_stem, network.pretrained_cfg)
        self.layers = nn.Sequential(network.bn1, *network.blocks[:stages])
        if widths:
            narrow(self, widths)
        with torch.no_grad():
            probe = self.eval()(torch.zeros(1, 64, 64, 4, dtype=torch.uint8))
        self.channels: int = probe.shape[1]
        self.stride: int = 64 // probe.shape[2]
        self.train()

    def forward(self, pictures_bgrx: Tensor) -> Tensor:
        centred, stem = centred_pixels(pictures_bgrx), self.stem
        # The fourth byte meets weights of zero.
        weight = nn.functional.pad(stem.weight, (0, 0, 0, 0, 0, 1))
        stemmed = nn.functional.conv2d(centred, weight, stem.bias, stem.stride, stem.padding)
        features: Tensor = self.layers(stemmed)
        return features


def centred_pixels(pictures_bgrx: Tensor) -> Tensor:
    """What a trunk's first convolution reads, as (N, 4, H, W)."""
    return (pictures_bgrx.float().permute(0, 3, 1, 2) - _MID_GREY) / _SPREAD


@contextmanager
def naming_failures(name: str) -> Iterator[None]:
    """Turn whatever building a trunk raises into an error that says what to change."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot download the weights of {name!r}; connect to the internet once, or set "
            "pretrained = false in the recipe."
        ) from error
    except (RuntimeError, ValueError, AssertionError, AttributeError, TypeError) as error:
        raise InputError(
            f"Cannot build the trunk {name!r}: {error}; check its name, and size_px."
        ) from error


@torch.no_grad()
def _absorb_normalisation(stem_rgb: nn.Conv2d, config: dict[str, Any]) -> nn.Conv2d:
    mean, deviation = (torch.tensor(config[key]).view(1, 3, 1, 1) for key in ("mean", "std"))
    kernel = stem_rgb.kernel_size[0]
    stem = nn.Conv2d(3, stem_rgb.out_channels, kernel, stem_rgb.stride[0], kernel // 2)
    stem.weight.copy_((stem_rgb.weight * _SPREAD / 255 / deviation).flip(1))
    offset = (stem_rgb.weight * (_MID_GREY / 255 - mean) / deviation).sum((1, 2, 3))
    stem.bias = nn.Parameter(offset)
    return stem
