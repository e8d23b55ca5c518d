"""The small networks that label moiré and reflections. Pictures are (N, 3, H, W) RGB in [0, 1]."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.models.backbones import Backbone, conv_block
from train.recipes import MOBILE_TRUNK

WINDOW_PX = 64
_HOP_PX = WINDOW_PX // 2
_WIDTH = 16
# Neighbouring windows overlap, so their evidence counts as that of only a few.
_AGREEMENT = 4.0
_NEIGHBOURS = 2
# Moiré is a few grey levels deep, which is too faint for freshly drawn weights.
_RESIDUAL_GAIN = 10.0
# Orthonormal: brightness, then two colour differences.
_OPPONENTS = functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))


class CueNetwork(nn.Module, ABC):
    @abstractmethod
    def loss(self, outputs: Any, wanted: Tensor) -> Tensor:
        """From what `forward` gives while training."""


class ReflectionEstimator(CueNetwork):
    """Pictures to maps of 1/4 size: a U-Net whose falling half is a mobile trunk."""

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.trunk = Backbone(MOBILE_TRUNK, stride=16, size_px=64, pretrained=pretrained, maps=3)
        widths = self.trunk.channels
        self.up = nn.ModuleList(conv_block(coarse, fine) for fine, coarse in pairwise(widths))
        last = nn.Conv2d(_WIDTH, 1, 3, padding=1)
        last.bias = nn.Parameter(torch.tensor([-2.5]))
        self.paint = nn.Sequential(
            conv_block(widths[0] + 2, _WIDTH), conv_block(_WIDTH, _WIDTH), last
        )

    def forward(self, pictures: Tensor) -> Tensor:
        mean, deviation = (
            pictures.new_tensor(values).view(3, 1, 1)
            for values in (self.trunk.mean, self.trunk.deviation)
        )
        *skips, features = self.trunk((pictures - mean) / deviation)
        for up, skip in zip(reversed(self.up), reversed(skips), strict=True):
            features = skip + functional.interpolate(up(features), skip.shape[2:], mode="bilinear")
        # Added light lifts the darkest level around it, which a bright surface does not.
        darkest = -functional.max_pool2d(-pictures.amin(1, keepdim=True), 4)
        grey = functional.avg_pool2d(pictures.mean(1, keepdim=True), 4)
        logits: Tensor = self.paint(torch.cat([features, 8 * darkest - 3, 8 * grey - 4], 1))
        return logits if self.training else logits.sigmoid()

    def loss(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        # Marking what is not there counts double, or every doubt would show as haze.
        return functional.binary_cross_entropy_with_logits(outputs, wanted, 1.0 + (wanted < 0.01))


class Demoireing(CueNetwork):
    """Our own, in place of the paper's MRGAN, which has no licence: a learned notch filter.

    Fringes of any pitch are a few peaks in a window's spectrum. One head picks the peaks to take
    away, and another says whether they are moiré at all, and not cloth or lettering.
    """

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(conv_block(7, _WIDTH), conv_block(_WIDTH, _WIDTH))
        self.notch = nn.Conv2d(_WIDTH, 3, 1)
        widths = _WIDTH, _WIDTH, 2 * _WIDTH, 3 * _WIDTH
        self.presence = nn.Sequential(
            *(conv_block(fine, coarse, stride=2) for fine, coarse in pairwise(widths)),
            nn.AdaptiveMaxPool2d(1),
            nn.Conv2d(widths[-1], 1, 1),
        )

    def forward(self, pictures: Tensor) -> Tensor | tuple[Tensor, Tensor, Tensor]:
        """The cleaned pictures; while training, each window's spectra and both heads' logits."""
        opponents = _opponents(pictures)
        spectra = _spectra(opponents)
        grid, spectra = spectra.shape[:3], spectra.flatten(0, 2)
        cycles = torch.fft.fftfreq(WINDOW_PX, device=pictures.device)
        pitch = (cycles[:, None].hypot(cycles[: spectra.shape[3]]) + 0.01).log() + 1.5
        levels = (255 * spectra.abs() + 2).log() - 2
        ripples = _spectra(_ripples(opponents)).flatten(0, 2).abs().log1p()
        shown = torch.cat([levels, 3 * ripples - 1, pitch.expand(len(levels), 1, -1, -1)], 1)
        shown = torch.fft.fftshift(shown, 2).contiguous(memory_format=torch.channels_last)
        features = self.read(shown)
        notches = torch.fft.ifftshift(self.notch(features), 2)
        presence = self.presence(features).flatten()
        if self.training:
            return spectra, notches, presence
        # A screen's moiré spreads over the face too, while a shirt's checks stay on the shirt.
        # Windows at the edge therefore take the verdict of the nearest whole neighbourhood.
        reach = min(_NEIGHBOURS, (min(grid[1:]) - 1) // 2)
        agreed = functional.avg_pool2d(presence.view(grid), 2 * reach + 1, 1)
        agreed = functional.pad(agreed, [reach] * 4, "replicate")
        taken = spectra * notches.sigmoid() * (_AGREEMENT * agreed).sigmoid().view(-1, 1, 1, 1)
        return pictures - _pictures(taken, pictures.shape)

    def loss(self, outputs: tuple[Tensor, Tensor, Tensor], wanted: Tensor) -> Tensor:
        """`wanted` is the added pattern, in pictures of one window."""
        (spectra, notches, presence), present = outputs, wanted.flatten(1).any(1).float()
        # An error on the cleaned picture teaches a notch to stay shut, so each is told its share.
        share = (_spectra(_opponents(wanted)).flatten(0, 2) / (spectra + 1e-9)).real.clamp(0, 1)
        weight = spectra.abs() / (spectra.abs().mean((1, 2, 3), keepdim=True) + 1e-9)
        missed = functional.binary_cross_entropy_with_logits(
            notches, share, weight * present.view(-1, 1, 1, 1)
        )
        return 2 * missed + functional.binary_cross_entropy_with_logits(presence, present)


def _opponents(pictures: Tensor) -> Tensor:
    return torch.einsum("oc,nchw->nohw", _OPPONENTS.to(pictures.device), pictures)


def _ripples(pictures: Tensor) -> Tensor:
    """Detail over its local contrast, so that one sharp edge cannot hide faint fringes."""

    def smoothed(values: Tensor, side: int) -> Tensor:
        box = values.new_full((3, 1, side, side), side**-2)
        return functional.conv2d(functional.pad(values, [side // 2] * 4, "reflect"), box, groups=3)

    detail = 255 * (pictures - smoothed(pictures, 9))
    return detail / (smoothed(detail.abs(), 7) + 2)


def _taper(device: torch.device) -> Tensor:
    taper: Tensor = torch.signal.windows.cosine(WINDOW_PX, device=device)
    return taper.outer(taper)


def _spectra(pictures: Tensor) -> Tensor:
    """(N, rows, columns, 3, 64, 33), for windows that overlap by half."""
    windows = pictures.unfold(2, WINDOW_PX, _HOP_PX).unfold(3, WINDOW_PX, _HOP_PX).movedim(1, 3)
    centred = windows - windows.mean((4, 5), keepdim=True)
    spectra: Tensor = torch.fft.rfft2(centred * _taper(pictures.device), norm="ortho")
    return spectra


def _pictures(spectra: Tensor, shape: torch.Size) -> Tensor:
    """The inverse of `_spectra`, less each window's mean, and fading at the very edge."""
    taper = _taper(spectra.device)

    def overlaid(windows: Tensor) -> Tensor:
        columns = windows.reshape(shape[0], len(spectra) // shape[0], -1).mT
        return functional.fold(columns, shape[2:], WINDOW_PX, stride=_HOP_PX)

    cover = overlaid(taper.square().expand(len(spectra), -1, -1)).clamp(min=0.05)
    opponents = overlaid(torch.fft.irfft2(spectra, norm="ortho") * taper) / cover
    return torch.einsum("oc,nohw->nchw", _OPPONENTS.to(spectra.device), opponents)


class MoireEstimator(CueNetwork):
    """A picture stacked on what a frozen demoiréing network made of it, to a map of 1/8 size."""

    def __init__(self) -> None:
        super().__init__()
        self.adapt, self.refine = _two_convolutions(3), _two_convolutions(1)

    def forward(self, stacked: Tensor) -> Tensor:
        pictures, cleaned = stacked[:, :3], stacked[:, 3:]
        # Our reading: adapting adds a small correction. A full one would drown the pattern.
        adapted = cleaned + self.adapt(cleaned - 0.5) / _RESIDUAL_GAIN**3
        return functional.avg_pool2d(self.refine(_RESIDUAL_GAIN * (pictures - adapted)), 8)

    def loss(self, outputs: Tensor, wanted: Tensor) -> Tensor:
        # Squared error would hedge, and paint a faint moiré on every clean picture.
        return functional.l1_loss(outputs, wanted)


def _two_convolutions(outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(3, _WIDTH, 3, padding=1, padding_mode="replicate"),
        nn.ReLU(),
        nn.Conv2d(_WIDTH, outputs, 3, padding=1, padding_mode="replicate"),
    )
