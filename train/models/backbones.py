"""Any timm or torchvision network, or MEGC's own, as a source of feature maps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import timm
import torch
import torchvision  # type: ignore[import-untyped]
from torch import Tensor, nn

from sdk.errors import InputError
from train.models.trunks import naming_failures

_TORCHVISION = "torchvision:"
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_UNSCALED = {"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 1.0)}


class Backbone(nn.Module):
    """Normalised pictures to the last `maps` stages that are no coarser than `stride`."""

    def __init__(
        self, name: str, *, stride: int, size_px: int, pretrained: bool, maps: int = 1
    ) -> None:
        super().__init__()
        self.network: Any
        with naming_failures(name):
            if name == "depthnet":
                self.network, config = _Stages(_depthnet(), stride, size_px, maps), _UNSCALED
            elif name.startswith(_TORCHVISION):
                layers = _torchvision_layers(name.removeprefix(_TORCHVISION), pretrained)
                self.network, config = _Stages(layers, stride, size_px, maps), _IMAGENET
            else:
                self.network, config = _timm_stages(name, stride, size_px, maps, pretrained)
            with torch.no_grad():
                probes = self.eval()(torch.zeros(1, 3, size_px, size_px))
        self.channels: list[int] = [probe.shape[1] for probe in probes]
        self.mean, self.deviation = config["mean"], config["std"]
        self.train()

    def forward(self, pictures: Tensor) -> list[Tensor]:
        # Convolutions on a CPU are much faster in this layout. An exported graph has none.
        if self.training:
            pictures = pictures.contiguous(memory_format=torch.channels_last)
        return list(self.network(pictures))

    def widen_input(self, pictures: int) -> None:
        """Take several pictures stacked as channels, each with a share of the first weights."""
        stem = next(module for module in self.modules() if isinstance(module, nn.Conv2d))
        stem.weight = nn.Parameter(stem.weight.detach().repeat(1, pictures, 1, 1) / pictures)
        stem.in_channels *= pictures


def conv_block(inputs: int, outputs: int, *, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _depthnet() -> list[nn.Module]:
    """Our reading of MEGC's conv1 to conv6: DepthNet's stem, and five of its pooled blocks."""
    blocks = [
        nn.Sequential(
            conv_block(inputs, 128),
            conv_block(128, 196),
            conv_block(196, 128),
            nn.MaxPool2d(3, 2, padding=1),
        )
        for inputs in (64, 128, 128, 128, 128)
    ]
    return [conv_block(3, 64), *blocks]


def _last_stages(strides: Sequence[int], stride: int, maps: int) -> list[int]:
    chosen = [index for index, found in enumerate(strides) if found <= stride][-maps:]
    if len(chosen) < maps:
        raise InputError(
            f"The model needs {maps} of the trunk's stages, whose strides are {list(strides)}; "
            "raise trunk_stride, or name another trunk."
        )
    return chosen


def _timm_stages(
    name: str, stride: int, size_px: int, maps: int, pretrained: bool
) -> tuple[nn.Module, Any]:
    # Only a whole model tells which stages it has.
    with torch.random.fork_rng(devices=[]):
        outline: Any = timm.create_model(name)
    strides = [stage["reduction"] for stage in outline.feature_info]
    options: dict[str, Any] = {"out_indices": _last_stages(strides, stride, maps)}
    if hasattr(outline, "forward_intermediates"):
        # This wrapper drops the unused layers, and gives a transformer's tokens as a map.
        options["feature_cls"] = "getter"
    if outline.pretrained_cfg.get("fixed_input_size"):
        options["img_size"] = size_px
    network = timm.create_model(name, pretrained=pretrained, features_only=True, **options)
    return network, outline.pretrained_cfg


def _torchvision_layers(name: str, pretrained: bool) -> list[nn.Module]:
    network = torchvision.models.get_model(name, weights="DEFAULT" if pretrained else None)
    if not type(network).__name__.endswith(("VGG", "Net", "NeXt", "V2", "V3")):
        raise InputError(f"torchvision's {name} is no chain of convolutions; use timm's version.")

    def layers() -> Iterator[nn.Module]:
        heads = ("avgpool", "classifier", "fc")
        for _, child in takewhile(lambda named: named[0] not in heads, network.named_children()):
            yield from child if isinstance(child, nn.Sequential) else [child]

    return list(layers())


class _Stages(nn.Module):
    """A chain of layers, cut wherever its maps shrink."""

    def __init__(self, layers: list[nn.Module], stride: int, size_px: int, maps: int) -> None:
        super().__init__()
        probe, last_layer_at = torch.zeros(1, 3, size_px, size_px), {}
        with torch.no_grad():
            for index, layer in enumerate(layers):
                probe = layer.eval()(probe)
                last_layer_at[round(size_px / probe.shape[2])] = index
        ends = list(last_layer_at.values())
        self.ends = [ends[stage] for stage in _last_stages(list(last_layer_at), stride, maps)]
        self.layers = nn.ModuleList(layers[: self.ends[-1] + 1])

    def forward(self, features: Tensor) -> list[Tensor]:
        maps = []
        for index, layer in enumerate(self.layers):
            features = layer(features)
            if index in self.ends:
                maps.append(features)
        return maps
