"""Muon (Jordan et al.) for the layers that mix channels, and AdamW for the rest."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

_COLOURS = 3


class MuonWithAdamW(torch.optim.AdamW):
    """PyTorch's Muon takes only matrices, so it steps flat views of channels-last filters.

    Its steps are scaled to AdamW's size, so that one learning rate serves both.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, fused=True)
        self._mixers = [list(filter(_mixes_channels, group["params"])) for group in groups]
        flat_groups = [
            {
                "params": [weight.detach().movedim(1, -1).view(len(weight), -1) for weight in own],
                "weight_decay": group["weight_decay"],
            }
            for own, group in zip(self._mixers, groups, strict=True)
        ]
        self._muon = torch.optim.Muon(flat_groups, adjust_lr_fn="match_rms_adamw")

    def step(self) -> None:  # type: ignore[override]
        groups = zip(self._mixers, self.param_groups, self._muon.param_groups, strict=True)
        for mixers, group, flat in groups:
            flat["lr"] = group["lr"]
            for weight, matrix in zip(mixers, flat["params"], strict=True):
                matrix.grad = None if weight.grad is None else weight.grad.movedim(1, -1).flatten(1)
                # AdamW passes over a weight that has no gradient.
                weight.grad = None
        self._muon.step()  # type: ignore[no-untyped-call]
        super().step()

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "muon": self._muon.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._muon.load_state_dict(state_dict["muon"])


def _mixes_channels(weight: Tensor) -> bool:
    """Not a bias, a depthwise filter, the layer that reads pixels, or one with a lone output."""
    return weight.ndim > 1 and weight.shape[1] > _COLOURS and len(weight) > 1
