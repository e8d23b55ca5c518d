"""What the training loop needs to know about a job."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

Batch: TypeAlias = tuple[NDArray[Any] | Tensor, ...]


class Task(Protocol):
    def batch(self, rng: Generator) -> Batch:
        """The model's input, then its targets. The same generator state gives the same batch."""

    def loss(self, outputs: Any, targets: Sequence[Tensor]) -> Tensor: ...

    def validate(self, model: nn.Module) -> dict[str, float]:
        """Error rates on the dev split, or nothing when there is none."""
