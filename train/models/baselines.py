"""The ways of pooling two feature maps that MC_FBC is compared with."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from train.models.fbc import normalise


class BilinearPooling(nn.Module):
    """Σ_v x_v y_vᵀ, flattened. Our reading: it gets FBC's signed root and unit length."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return normalise(_outer_products(x, y))


class CompactBilinearPooling(nn.Module):
    """Our reading: Tensor Sketch, then the signed root and unit length.

    The circular convolution of two count sketches equals one count sketch of the outer product,
    which is how it is computed here, because TensorRT has no Fourier transform.
    """

    bins: Tensor
    signs: Tensor

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("bins", torch.randint(size, (2, channels)))
        self.register_buffer("signs", torch.randint(2, (2, channels)) * 2.0 - 1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        products = _outer_products(
            x * self.signs[0, :, None, None], y * self.signs[1, :, None, None]
        )
        bins = (self.bins[0, :, None] + self.bins[1]).flatten() % self.size
        sketch = products.new_zeros(products.shape[0], self.size)
        return normalise(sketch.scatter_add(1, bins.expand_as(products), products))


def _outer_products(x: Tensor, y: Tensor) -> Tensor:
    return (x.flatten(2) @ y.flatten(2).transpose(1, 2)).flatten(1).float()


def mean_score_logit(logits: Tensor) -> Tensor:
    """The logit of the mean probability of (streams, N) logits, without ever leaving logarithms."""
    log_live, log_attack = -nn.functional.softplus(-logits), -nn.functional.softplus(logits)
    return log_live.logsumexp(0) - log_attack.logsumexp(0)
