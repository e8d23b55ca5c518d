"""DINOv2, frozen. Its features hold across cameras as a small model's do not."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Dinov2Model
from transformers.utils import logging as transformers_logging

from sdk.errors import InputError
from sdk.preprocess import Crop
from train.distillation.teachers.answers import GRID, Answers, crops_of
from train.distillation.teachers.checkpoint import weights_digest
from train.distillation.teaching import DinoSettings

_MEAN, _DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class DinoTeacher:
    """It sees as much as the student does, so that their grids line up."""

    groups: Sequence[str] = ()

    def __init__(self, settings: DinoSettings, context: float, device: torch.device) -> None:
        transformers_logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            network = Dinov2Model.from_pretrained(settings.model)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot load the teacher {settings.model!r}; give a training run, an ONNX file, "
                "or a DINOv2 model's folder or name on huggingface.co."
            ) from error
        crop = Crop(settings.size_px, context)
        self.context, self.look = context, partial(crops_of, crop=crop)
        self.identity = weights_digest(network) + repr(crop).encode()
        # Unlike the student's small convolutions, its matrix products gain from any bf16 hardware.
        fast = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
        self._device, self._dtype = device, torch.bfloat16 if fast else torch.float32
        self._network = torch.nn.Module.to(network, device, self._dtype)

    @torch.no_grad()
    def answer(self, seen: Sequence[Tensor]) -> Answers:
        rgb = seen[0].to(self._device).flip(3) / 255
        pixels = ((rgb - _MEAN.to(rgb)) / _DEVIATION.to(rgb)).permute(0, 3, 1, 2).to(self._dtype)
        tokens = self._network(pixel_values=pixels).last_hidden_state.float()
        patches = tokens[:, 1:]
        side = round(patches.shape[1] ** 0.5)
        grid = functional.adaptive_avg_pool2d(patches.mT.unflatten(2, (side, side)), GRID)
        whole = torch.cat([tokens[:, 0], patches.mean(1)], 1)
        return Answers(torch.empty(len(rgb), 0), whole, grid.flatten(2).mT)
