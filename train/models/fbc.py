"""The layer of Jia et al., 3D Face Anti-Spoofing with Factorized Bilinear Coding."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_ROOT_EPSILON = 1e-6


class FactorizedBilinearCoding(nn.Module):
    """Two (N, channels, h, w) feature maps to one unit-length (N, atoms) code.

    The paper's equations have two projections, but the counts in its Table V only fit one
    applied twice, which is `tied`. Biases and initialisation follow the original FBC work.
    """

    def __init__(
        self,
        channels: int,
        *,
        atoms: int,
        rank: int,
        sparsity: float,
        tied: bool = False,
        pooling: str = "max",
    ) -> None:
        super().__init__()
        self.pool = (CodePool if pooling == "max" else MeanCodePool)(rank=rank, sparsity=sparsity)
        self.u = nn.Conv2d(channels, atoms * rank, 1)
        self.v = self.u if tied else nn.Conv2d(channels, atoms * rank, 1)
        for projection in (self.u, self.v):
            nn.init.xavier_normal_(projection.weight)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        # The root magnifies rounding near zero, so all after the projections is full precision.
        precise = self.u.weight.dtype
        return normalise(self.pool(self.u(x).to(precise), self.v(y).to(precise)))


class _Coder(nn.Module):
    """c_v = shrink(P(Uᵀx_v ∘ Vᵀy_v)); `sparsity` is λ. Our reading: equal locations are paired."""

    def __init__(self, *, rank: int, sparsity: float) -> None:
        super().__init__()
        self.rank, self.sparsity = rank, sparsity

    def _products(self, u_x: Tensor, v_y: Tensor) -> Tensor:
        codes = u_x * v_y
        return torch.unflatten(codes, 1, (-1, self.rank)).sum(2) if self.rank > 1 else codes

    def _shrink(self, codes: Tensor) -> Tensor:
        return codes - codes.clamp(-self.sparsity / 2, self.sparsity / 2)


class CodePool(_Coder):
    """z = max_v c_v, as in the paper. This is what the TensorRT plugin computes."""

    def forward(self, u_x: Tensor, v_y: Tensor) -> Tensor:
        # Shrinkage never decreases, so it commutes with the maximum and runs once per atom.
        return self._shrink(self._products(u_x, v_y).amax((2, 3)))


class MeanCodePool(_Coder):
    """z = mean_v c_v, as in the original FBC work."""

    def forward(self, u_x: Tensor, v_y: Tensor) -> Tensor:
        return self._shrink(self._products(u_x, v_y)).mean((2, 3))


def normalise(z: Tensor) -> Tensor:
    """Signed root, then unit length. Not in the paper: this follows the original FBC work.

    Written as z / sqrt(|z| + ε), whose gradient is finite at the zeros that shrinkage makes.
    """
    rooted = z / torch.sqrt(z.abs() + _ROOT_EPSILON)
    return rooted / torch.sqrt((rooted * rooted).sum(1, keepdim=True) + _ROOT_EPSILON)
