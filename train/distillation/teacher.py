"""DINOv2, frozen, as a teacher. Its features hold across cameras as a small model's do not."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import Dinov2Model
from transformers.utils import logging as transformers_logging

from sdk.errors import InputError
from sdk.preprocess import Image

GRID = 4
_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class Teacher:
    def __init__(self, name: str, device: torch.device) -> None:
        transformers_logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            network = Dinov2Model.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load the teacher {name!r}; name a DINOv2 model on huggingface.co, or a "
                "folder that holds one."
            ) from error
        # Unlike the student's small convolutions, its matrix products gain from any bf16 hardware.
        fast = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
        self._device, self._dtype = device, torch.bfloat16 if fast else torch.float32
        self._network = torch.nn.Module.to(network, device, self._dtype)

    @torch.no_grad()
    def __call__(self, views_bgr: Sequence[Image]) -> Tensor:
        """(N, 2 + GRID², width): the class token, the mean patch, then patches pooled to a grid."""
        rgb = torch.from_numpy(np.stack(views_bgr)).flip(3) / 255
        pixels = ((rgb - _MEAN) / _DEVIATION).permute(0, 3, 1, 2).to(self._device, self._dtype)
        tokens = self._network(pixel_values=pixels).last_hidden_state.float().cpu()
        patches = tokens[:, 1:]
        side = round(patches.shape[1] ** 0.5)
        grid = functional.adaptive_avg_pool2d(patches.mT.unflatten(2, (side, side)), GRID)
        return torch.cat([tokens[:, :1], patches.mean(1, keepdim=True), grid.flatten(2).mT], 1)
