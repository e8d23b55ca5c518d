"""Where a model looked: Grad-CAM and guided Grad-CAM (Selvaraju et al.) for each colour stream."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import cv2
import torch
from torch import Tensor, nn

from sdk.preprocess import Image, model_input

_RECTIFIERS = (nn.ReLU, nn.ReLU6, nn.Hardswish, nn.SiLU, nn.GELU, nn.LeakyReLU)


class Attention(NamedTuple):
    """Both are (size, size) and at least 0; their scale means nothing."""

    grad_cam: Image
    guided: Image


def attend(model: nn.Module, crop_bgr: Image, *, towards_live: bool) -> dict[str, Attention]:
    """The evidence for one verdict, by colour space. MEGC's spaces share one trunk, so one CAM."""
    sign, trunk = 1 if towards_live else -1, model.get_submodule("trunk")
    logit, streams, features = _traced(model, crop_bgr)
    [slopes] = torch.autograd.grad(sign * logit, features)
    cams = (slopes.mean((2, 3), keepdim=True) * features.detach()).sum(1).relu().numpy()
    with _guided(trunk):
        logit, streams, _ = _traced(model, crop_bgr)
        saliences = torch.autograd.grad(sign * logit, list(streams.values()))
    attention = {}
    for index, (name, salience) in enumerate(zip(streams, saliences, strict=True)):
        cam = cv2.resize(cams[index % len(cams)], crop_bgr.shape[:2])
        attention[name] = Attention(cam, cam * salience[0].abs().amax(0).numpy())
    return attention


def _traced(model: Any, crop_bgr: Image) -> tuple[Tensor, dict[str, Tensor], Tensor]:
    """The logit, each (1, channels, size, size) colour stream, and the trunk's last map."""
    levels = torch.from_numpy(model_input(crop_bgr)).float().permute(0, 3, 1, 2).requires_grad_()
    streams, maps = {"rgb": levels}, []

    def keep_streams(colours: Any, _: Any, converted: list[Tensor]) -> None:
        streams.clear()
        streams.update(zip(colours.spaces, converted, strict=True))

    with ExitStack() as hooks:
        if hasattr(model, "colours"):
            hooks.enter_context(model.colours.register_forward_hook(keep_streams))
        hooks.enter_context(model.trunk.register_forward_hook(lambda *call: maps.append(call[2])))
        logit = model(levels.permute(0, 2, 3, 1))[0]
    return logit, streams, maps[0][-1] if isinstance(maps[0], list) else maps[0]


@contextmanager
def _guided(trunk: nn.Module) -> Iterator[None]:
    """Guided backpropagation: only positive gradients pass back through a rectifier."""

    def guide(_module: nn.Module, _inputs: Any, output: Any) -> None:
        output.register_hook(torch.relu)

    with ExitStack() as hooks:
        for module in trunk.modules():
            if isinstance(module, _RECTIFIERS):
                hooks.enter_context(module.register_forward_hook(guide))
        yield
