"""MixStyle (Zhou et al.): a scene takes on some of another's light and colour, inside the trunk."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_SHARE_OF_BATCHES = 0.5
_EPSILON = 1e-6


def mix_styles(stage: nn.Module, _inputs: object, features: Tensor, *, most: float) -> Tensor:
    """A forward hook that moves each channel's mean and deviation towards the previous scene's."""
    if not stage.training:
        return features
    variance, mean = torch.var_mean(features.detach().float(), (2, 3), keepdim=True)
    deviation = (variance + _EPSILON).sqrt()
    # A product, not a branch, so that a CUDA graph can replay it.
    is_mixed = torch.rand((), device=features.device) < _SHARE_OF_BATCHES
    shares = most * is_mixed * torch.rand(len(features), 1, 1, 1, device=features.device)
    gain = deviation.lerp(deviation.roll(1, 0), shares) / deviation
    shift = mean.lerp(mean.roll(1, 0), shares) - mean * gain
    return torch.addcmul(shift.to(features), features, gain.to(features))
