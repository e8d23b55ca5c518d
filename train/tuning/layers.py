"""Finding one's way about a student's layers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn

from train.models.student import Student
from train.models.widths import layers_of, residual_blocks


def rounding_points(model: Student) -> list[nn.Module]:
    """The modules whose outputs INT8 rounds. timm's batch norms include the activation."""
    norms = [norm for _, norm in layers_of(model.trunk)]
    return [*norms, *residual_blocks(model), model.fbc.u, model.fbc.v]


@contextmanager
def watching(
    modules: Sequence[nn.Module], see: Callable[[nn.Module, Tensor], None]
) -> Iterator[None]:
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(module.register_forward_hook(lambda it, _, out: see(it, out)))
        yield
