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
