"""Changes too slight to alter the teachers' answer, but enough to stop rote learning.

They work on whole batches, on the student's device: no number of workers could keep up with a GPU.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

_MOST_TRIMMED = 0.07


class Retouching:
    """Takes and gives (N, size, size, 3) levels of 0 to 255."""

    def __init__(self, generator: torch.Generator, count: int) -> None:
        self._generator, self._each = generator, (count, 1, 1)

    def reframe(self, crops: Tensor, mirrored: Tensor) -> Tensor:
        """Trims the sides of half of the crops, and changes every one's exposure a little."""
        trims = _MOST_TRIMMED * self._uniform(4) * self._chosen(0.5)
        left, top, right, bottom = trims.flatten(1).T
        across, zero = (1 - left - right) * (1 - 2 * mirrored.float()), torch.zeros_like(left)
        affine = torch.stack([across, zero, left - right, zero, 1 - top - bottom, top - bottom], 1)
        planes = crops.permute(0, 3, 1, 2).float()
        grid = functional.affine_grid(affine.view(-1, 2, 3), [*planes.shape], align_corners=False)
        planes = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
        gain = (0.07 * self._normal() + 0.02 * self._normal(3)).exp()
        return (planes.permute(0, 2, 3, 1) * gain).clamp(0, 255)

    def regrade(self, crops: Tensor) -> Tensor:
        """Varies colour, tone, focus and noise."""
        saturation = (0.25 * self._normal() * self._chosen(0.6)).exp()
        crops = crops.mean(3, keepdim=True).lerp(crops, saturation).clamp(0, 255)
        toned = self._chosen(0.5)
        gain, gamma = ((0.15 * self._normal() * toned).exp() for _ in range(2))
        black = (0.18 * self._uniform() - 0.08) * toned
        crops = 255 * (black + (1 - black) * gain * (crops / 255) ** gamma)
        soft = functional.avg_pool2d(crops.permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False)
        # A negative share sharpens: a camera's own frames are crisper than resampled scenes.
        softness = (1.6 * self._uniform() - 1) * self._chosen(0.5)
        grain = torch.randn(crops.shape, generator=self._generator, device=crops.device)
        crops = crops.lerp(soft.permute(0, 2, 3, 1), softness)
        return (crops + 5 * self._uniform() * self._chosen(0.25) * grain).clamp(0, 255)

    def _uniform(self, width: int = 1) -> Tensor:
        generator = self._generator
        return torch.rand(*self._each, width, generator=generator, device=generator.device)

    def _normal(self, width: int = 1) -> Tensor:
        generator = self._generator
        return torch.randn(*self._each, width, generator=generator, device=generator.device)

    def _chosen(self, share: float) -> Tensor:
        return self._uniform() < share
