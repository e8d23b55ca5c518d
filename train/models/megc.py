"""MEGC (Learning Multiple Explainable and Generalizable Cues for Face Anti-spoofing).

A reconstruction: the paper leaves its layers to earlier work, so each width is our reading.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from train.models.backbones import Backbone, conv_block
from train.models.colour import ColourStreams
from train.models.fbc import FactorizedBilinearCoding
from train.models.mc_fbc import TwoClassLogit
from train.recipes import CUES, MegcRecipe


def map_size(recipe: MegcRecipe) -> int:
    """The side of a cue map: 32 at the paper's 256 pixels."""
    return recipe.size_px // 8


class Megc(nn.Module):
    """(N, size, size, 4) uint8 crops to (N,) logits; while training, the cue maps as well."""

    def __init__(self, recipe: MegcRecipe, *, pretrained: bool) -> None:
        super().__init__()
        self.trunk = Backbone(
            recipe.trunk,
            stride=recipe.trunk_stride,
            size_px=recipe.size_px,
            pretrained=pretrained,
            maps=4,
        )
        self.trunk.widen_input(len(recipe.colours))
        self.colours = ColourStreams(
            recipe.colours, mean=self.trunk.mean, deviation=self.trunk.deviation
        )
        self._map_size, width, channels = map_size(recipe), recipe.width, self.trunk.channels
        cues = [cue for cue in CUES if cue in recipe.cues]
        self.extractors = nn.ModuleDict(
            {
                cue: nn.Sequential(
                    conv_block(sum(channels[:3]), width, stride=2), conv_block(width, width // 2)
                )
                for cue in cues
            }
        )
        self.painters = nn.ModuleDict({cue: nn.Conv2d(width // 2, 1, 3, padding=1) for cue in cues})
        self.blocks = nn.Sequential(
            conv_block(sum(channels) + (width // 2 if cues else 0), width), conv_block(width, width)
        )
        self.fbc: nn.Module | None = None
        if recipe.head == "fbc":
            self.fbc = FactorizedBilinearCoding(
                width, atoms=recipe.atoms, rank=recipe.rank, sparsity=recipe.sparsity
            )
        self.classifier = TwoClassLogit(recipe.atoms if self.fbc else width, gain=recipe.logit_gain)

    def forward(self, crops_bgrx: Tensor) -> Tensor | tuple[Tensor, dict[str, Tensor]]:
        logits, cue_features = self._judge(crops_bgrx)
        return (logits, self._paint(cue_features)) if self.training else logits

    def cue_maps(self, crops_bgrx: Tensor) -> dict[str, Tensor]:
        """An (N, side, side) map for each cue."""
        return self._paint(self._judge(crops_bgrx)[1])

    def _paint(self, cue_features: dict[str, Tensor]) -> dict[str, Tensor]:
        return {cue: self.painters[cue](found)[:, 0].float() for cue, found in cue_features.items()}

    def _judge(self, crops_bgrx: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        stages = self.trunk(torch.cat(self.colours(crops_bgrx), 1))
        cue_features = {}
        if self.extractors:
            shared = _joined(stages[:3], 2 * self._map_size)
            cue_features = {cue: extractor(shared) for cue, extractor in self.extractors.items()}
            stages = [*stages, enrich(cue_features)]
        features = self.blocks(_joined(stages, self._map_size // 2))
        pooled = self.fbc(features, features) if self.fbc else features.mean((2, 3))
        return self.classifier(pooled), cue_features


def enrich(cue_features: dict[str, Tensor]) -> Tensor:
    """The depth feature less the spoof feature, which in our reading is the others' sum."""
    first, *others = (found if cue == "depth" else -found for cue, found in cue_features.items())
    return sum(others, first)


def _joined(maps: list[Tensor], side: int) -> Tensor:
    return torch.cat([_resized(found, side) for found in maps], 1)


def _resized(features: Tensor, side: int) -> Tensor:
    factor, remainder = divmod(features.shape[2], side)
    if remainder:
        resized: Tensor = nn.functional.interpolate(features, (side, side), mode="bilinear")
        return resized
    # Bilinear shrinking would skip most of the locations.
    return features if factor == 1 else nn.functional.avg_pool2d(features, factor)
