"""The face finder's network."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sdk.errors import InputError
from sdk.preprocess import FINDER_STRIDE_PX
from train.models.trunks import MobileTrunk
from train.recipes import FinderRecipe

_RARE_FACE_LOGIT = -4.0


class FinderNetwork(nn.Module):
    """(N, H, W, 4) uint8 frames to a face logit and a box for each 16-pixel cell.

    The outputs are (N, 1, H/16, W/16) and (N, 5, H/16, W/16). A box is the offset of the face's
    centre from the cell's and the logarithms of its width and height, all in cells, then its turn.
    """

    def __init__(self, recipe: FinderRecipe, *, pretrained: bool) -> None:
        super().__init__()
        self.trunk = MobileTrunk(
            recipe.trunk,
            stages=recipe.trunk_stages,
            pretrained=pretrained,
            widths=recipe.trunk_widths,
        )
        if self.trunk.stride != FINDER_STRIDE_PX:
            raise InputError(
                f"The finder needs a stride of {FINDER_STRIDE_PX}, but {recipe.trunk_stages} "
                f"stages give {self.trunk.stride}; change trunk_stages."
            )
        channels = self.trunk.channels
        self.neck = nn.Sequential(
            nn.Conv2d(channels, channels, 5, padding=2, groups=channels, bias=False),
            nn.BatchNorm2d(channels),
            nn.Conv2d(channels, 128, 1, bias=False),
            nn.BatchNorm2d(128),
            nn.ReLU(),
        )
        # Two heads, because in INT8 the logits' wide range would coarsen the boxes.
        self.presence = nn.Conv2d(128, 1, 1)
        self.presence.bias = nn.Parameter(torch.tensor([_RARE_FACE_LOGIT]))
        self.geometry = nn.Conv2d(128, 5, 1)

    def forward(self, frames_bgrx: Tensor) -> tuple[Tensor, Tensor]:
        features = self.neck(self.trunk(frames_bgrx))
        return self.presence(features).float(), self.geometry(features).float()
