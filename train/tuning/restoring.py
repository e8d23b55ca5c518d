"""A trainable student from a bundle, whose graph has batch norm folded into its convolutions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from sdk.bundle import LIVENESS_FP32, Bundle
from sdk.errors import BackendError, BundleError
from train.export import check_parity
from train.models.student import FrozenNormStudent, Student
from train.models.widths import layers_of
from train.recipes import StudentRecipe

_SMALLEST_LENGTH = 1e-12


@torch.no_grad()
def restore_student(bundle: Bundle, recipe: StudentRecipe) -> Student:
    """The bundle's FP32 model, checked against it. `recipe` gives the architecture."""
    model = FrozenNormStudent(recipe, pretrained=False).eval()
    graph = bundle.members[LIVENESS_FP32]
    try:
        for (layer, norm), (weight, bias) in zip(layers_of(model), _weights(graph), strict=True):
            # The stem's fourth input channel is padding.
            _load(layer, norm, weight[:, : layer.weight.shape[1]], bias)
        check_parity(model, graph, [(recipe.size_px, recipe.size_px)] * 4)
    except (BackendError, KeyError, RuntimeError, ValueError) as error:
        raise BundleError(
            "The bundle's graph is not the student that its recipe describes, so it cannot be "
            "fine-tuned; start from a bundle that `fas-edge export` wrote."
        ) from error
    return model


def _weights(graph: bytes) -> Iterator[tuple[Tensor, Tensor]]:
    body = onnx.load_from_string(graph).graph
    constants = {tensor.name: tensor for tensor in body.initializer}
    for node in body.node:
        if node.op_type in ("Conv", "Gemm"):
            weight, *bias = (
                torch.tensor(numpy_helper.to_array(constants[name])) for name in node.input[1:]
            )
            yield weight, bias[0] if bias else torch.zeros(len(weight))


def _load(layer: Any, norm: nn.BatchNorm2d | None, weight: Tensor, bias: Tensor) -> None:
    if norm is None:
        layer.load_state_dict({"weight": weight, "bias": bias})
        return
    # Folded filters differ greatly in length. At length 1, a single learning rate suits them all.
    lengths = weight.flatten(1).norm(dim=1).clamp(min=_SMALLEST_LENGTH)
    layer.weight.copy_(weight / lengths.view(-1, 1, 1, 1))
    if layer.bias is not None:
        layer.bias.zero_()
    norm.reset_running_stats()
    norm.weight.copy_(lengths * (1 + norm.eps) ** 0.5).requires_grad_(False)
    norm.bias.copy_(bias)
