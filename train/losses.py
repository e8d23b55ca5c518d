"""Training losses."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional


def focal_loss(logits: Tensor, targets: Tensor, *, gamma: float) -> Tensor:
    """−(1 − p_true)^γ log p_true for each element, with targets of 0 or 1.

    The paper's α is 1 and multiplies both classes, so it is left out.
    """
    margin = logits * (2 * targets - 1)
    return -torch.exp(gamma * functional.logsigmoid(-margin)) * functional.logsigmoid(margin)


def cue_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """MEGC's (1/B) Σ_i ‖map_i − target_i‖². A target of NaN adds 0, and stays in B.

    Maps of another size are weighed as the paper's 32×32, so that the loss keeps its balance.
    """
    errors = (maps - targets.nan_to_num()) * targets.isfinite()
    return 32 * 32 * errors.square().mean()
