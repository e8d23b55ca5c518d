"""MC_FBC (Jia et al., 3D Face Anti-Spoofing with Factorized Bilinear Coding) and its baselines."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from train.models.backbones import Backbone
from train.models.baselines import BilinearPooling, CompactBilinearPooling, mean_score_logit
from train.models.colour import ColourStreams
from train.models.fbc import FactorizedBilinearCoding
from train.recipes import McFbcRecipe


class TwoClassLogit(nn.Linear):
    """The papers' softmax over attack and bona fide, as the one logit that says the same."""

    def __init__(self, features: int, *, gain: float = 1.0) -> None:
        super().__init__(features, 2)
        self.gain = gain

    def forward(self, features: Tensor) -> Tensor:
        classes = super().forward(features).float()
        return self.gain * (classes[:, 1] - classes[:, 0])


class McFbc(nn.Module):
    """(N, size, size, 4) uint8 crops to (N,) logits; higher is more live.

    While training, the score fusions give (2, N): each colour space answers for itself.
    """

    def __init__(self, recipe: McFbcRecipe, *, pretrained: bool) -> None:
        super().__init__()
        # Our reading of Table V: the colour spaces share one trunk.
        self.trunk = Backbone(
            recipe.trunk, stride=recipe.trunk_stride, size_px=recipe.size_px, pretrained=pretrained
        )
        self.colours = ColourStreams(
            recipe.colours, mean=self.trunk.mean, deviation=self.trunk.deviation
        )
        self.head = _head(recipe, self.trunk.channels[0])

    def forward(self, crops_bgrx: Tensor) -> Tensor:
        streams, count = self.colours(crops_bgrx), crops_bgrx.shape[0]
        # Our reading: one batch of both, so that batch norm trains on what it will infer with.
        [features] = self.trunk(torch.cat(streams))
        logits: Tensor = self.head([features[n * count :][:count] for n in range(len(streams))])
        return logits


def _head(recipe: McFbcRecipe, channels: int) -> nn.Module:
    streams = len(recipe.colours)
    pool: nn.Module
    if recipe.fusion == "fbc":
        pool = FactorizedBilinearCoding(
            channels,
            atoms=recipe.atoms,
            rank=recipe.rank,
            sparsity=recipe.sparsity,
            tied=recipe.tied,
            pooling=recipe.pooling,
        )
        features = recipe.atoms
    elif recipe.fusion == "bilinear":
        pool, features = BilinearPooling(), channels**2
    elif recipe.fusion == "compact-bilinear":
        pool, features = CompactBilinearPooling(channels, recipe.sketch_size), recipe.sketch_size
    elif recipe.fusion == "concat":
        return _Concatenation(channels * streams)
    else:
        return _ScoreFusion(channels, streams, by_maximum=recipe.fusion == "max")
    return _Pooled(pool, TwoClassLogit(features, gain=recipe.logit_gain))


class _Pooled(nn.Module):
    """A second-order pooling of the two streams. A lone stream is paired with itself."""

    def __init__(self, pool: nn.Module, classifier: nn.Module) -> None:
        super().__init__()
        self.pool, self.classifier = pool, classifier

    def forward(self, streams: list[Tensor]) -> Tensor:
        logits: Tensor = self.classifier(self.pool(streams[0], streams[-1]))
        return logits


class _Concatenation(nn.Module):
    """Our reading: each stream's global mean. With one stream, this is the plain network."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.classifier = TwoClassLogit(features)

    def forward(self, streams: list[Tensor]) -> Tensor:
        logits: Tensor = self.classifier(torch.cat(streams, 1).mean((2, 3)))
        return logits


class _ScoreFusion(nn.Module):
    """Our reading: a classifier for each stream, whose bona fide probabilities are fused."""

    def __init__(self, channels: int, streams: int, *, by_maximum: bool) -> None:
        super().__init__()
        self.classifiers = nn.ModuleList(_Concatenation(channels) for _ in range(streams))
        self.by_maximum = by_maximum

    def forward(self, streams: list[Tensor]) -> Tensor:
        pairs = zip(self.classifiers, streams, strict=True)
        logits = torch.stack([classifier([stream]) for classifier, stream in pairs])
        if self.training:
            return logits
        return logits.amax(0) if self.by_maximum else mean_score_logit(logits)
