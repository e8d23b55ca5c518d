"""From checkpoints to a bundle of ONNX graphs that match PyTorch."""

from __future__ import annotations

import json
import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxsim
import torch
from torch import Tensor, nn

from sdk.backends.onnx import OnnxModel
from sdk.bundle import FINDER, LIVENESS_FP32, Bundle
from sdk.errors import BackendError, InputError
from sdk.preprocess import FINDER_STRIDE_PX, finder_size, model_input
from sdk.settings import FinderSettings
from train.camera_effects import smooth_field
from train.checkpoint import ORIGIN_NAME, Checkpoint
from train.models.factory import restore_model
from train.models.fbc import CodePool
from train.recipes import FILE_SETTINGS, FinderRecipe, LivenessRecipe, TuningRecipe

_OPSET = 18
_TOLERANCE = 5e-3
_FBC_TENSORS = ("fbc_u", "fbc_v", "fbc_z")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    bundle: Bundle
    largest_difference: float


def export(checkpoint_path: Path, *, finder: Path | None = None) -> Exported:
    """Bundle a liveness checkpoint with a finder: a checkpoint's, a bundle's or the starter's.

    A fine-tuned model keeps the finder, policy and gates of the bundle that it started from.
    """
    checkpoint = _load(checkpoint_path)
    if not isinstance(checkpoint.recipe, LivenessRecipe):
        raise InputError(
            f"{checkpoint_path} is a face finder or a cue estimator; export a liveness "
            "checkpoint, and pass a finder as --finder."
        )
    origin = None
    if isinstance(checkpoint.recipe, TuningRecipe):
        folder = checkpoint_path if checkpoint_path.is_dir() else checkpoint_path.parent
        origin = folder / ORIGIN_NAME
        if not origin.is_file():
            raise InputError(f"{origin} is missing; copy the bundle that was fine-tuned there.")
    finder_graph, finder_settings, finder_provenance = _finder(finder or origin)
    crop = checkpoint.recipe.crop
    model = restore_model(checkpoint)
    graph = _liveness_graph(model, crop.size_px)
    difference = check_parity(model, graph, [(crop.size_px, crop.size_px)] * 4)
    bundle = Bundle(
        {LIVENESS_FP32: graph, FINDER: finder_graph},
        crop,
        finder_settings,
        {"liveness": _provenance(checkpoint), "finder": finder_provenance},
    )
    if origin:
        donor = Bundle.load(origin)
        bundle = replace(bundle, policy=donor.policy, gates=donor.gates)
    return Exported(bundle, difference)


def _load(path: Path) -> Checkpoint:
    checkpoint = Checkpoint.load(path)
    if checkpoint.step < checkpoint.recipe.steps:
        _log.warning("%s is at step %d of %d.", path, checkpoint.step, checkpoint.recipe.steps)
    return checkpoint


def _finder(path: Path | None) -> tuple[bytes, FinderSettings, Any]:
    if path is None or path.suffix.lower() == ".fas":
        donor = Bundle.load(path)
        return donor.members[FINDER], donor.finder, donor.provenance["finder"]
    checkpoint = _load(path)
    recipe = checkpoint.recipe
    if not isinstance(recipe, FinderRecipe):
        raise InputError(f"{path} is a liveness model; --finder takes a run of the finder recipe.")
    model = restore_model(checkpoint)
    sizes = [finder_size(aspect, 1, recipe.area_px) for aspect in (4 / 3, 1, 9 / 16)]
    cells = {axis: FINDER_STRIDE_PX * torch.export.Dim(f"cells{axis}", max=256) for axis in (1, 2)}
    graph = _to_onnx(model, (80, 64), ("face_logits", "geometry"), (cells,)).SerializeToString()
    check_parity(model, graph, sizes)
    provenance = _provenance(checkpoint)
    del provenance["data"]["groups"]
    return graph, FinderSettings(recipe.area_px, recipe.min_confidence), provenance


def _provenance(checkpoint: Checkpoint) -> dict[str, Any]:
    recipe = checkpoint.recipe.model_dump()
    # A bundle is handed on, and should not tell of the trainer's folders.
    recipe |= {name: Path(recipe[name]).name for name in FILE_SETTINGS if name in recipe}
    data = dict(checkpoint.data)
    return {"recipe": recipe, "step": checkpoint.step, "data": data, "metrics": checkpoint.metrics}


class _WithFbcTensors(nn.Module):
    """Returns the FBC pooling's inputs and output too, so that they get names in the graph."""

    def __init__(self, model: nn.Module, pool: CodePool) -> None:
        super().__init__()
        self.model = model
        self._hook_pool = pool.register_forward_hook

    def forward(self, crops_bgrx: Tensor) -> tuple[Tensor, ...]:
        seen: list[Tensor] = []
        with self._hook_pool(lambda _, inputs, output: seen.extend([*inputs, output])):
            return (self.model(crops_bgrx), *seen)


def _liveness_graph(model: nn.Module, size_px: int) -> bytes:
    pool = next((module for module in model.modules() if isinstance(module, CodePool)), None)
    if pool is None:
        return bytes(_to_onnx(model, (size_px, size_px), ("logit",)).SerializeToString())
    graph = _to_onnx(
        _WithFbcTensors(model, pool).eval(), (size_px, size_px), ("logit", *_FBC_TENSORS)
    )
    del graph.graph.output[1:]
    fbc = {"tensors": _FBC_TENSORS, "rank": pool.rank, "sparsity": pool.sparsity}
    onnx.helper.set_model_props(graph, {"fbc": json.dumps(fbc)})
    return bytes(graph.SerializeToString())


def _to_onnx(
    model: nn.Module, size: tuple[int, int], outputs: Sequence[str], dynamic_shapes: Any = None
) -> onnx.ModelProto:
    example = torch.zeros(1, size[1], size[0], 4, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            model,
            (example,),
            input_names=["bgrx"],
            output_names=list(outputs),
            dynamic_shapes=dynamic_shapes,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = onnxsim.simplify(program.model_proto)[0]
    # The exporter's notes hold stack traces, with the trainer's paths in them.
    body = graph.graph
    parts: list[Any] = [graph, body, *body.node, *body.input, *body.output, *body.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    del body.value_info[:]
    return graph


@torch.no_grad()
def check_parity(model: nn.Module, graph: bytes, sizes: Sequence[tuple[int, int]]) -> float:
    """The largest difference between PyTorch's outputs and the graph's on probe pictures."""
    runtime, rng, differences = OnnxModel(graph), np.random.default_rng(0), []
    for width, height in sizes:
        channels = [smooth_field(rng, (height, width), cells=12)[..., 0] for _ in range(3)]
        probe = model_input(np.dstack(channels))
        expected = model(torch.from_numpy(probe))
        wanted = expected if isinstance(expected, tuple) else (expected,)
        for want, got in zip(wanted, runtime(probe), strict=True):
            differences.append(np.abs(want.numpy() - got).max())
    largest = float(np.max(differences))
    if not largest <= _TOLERANCE:
        raise BackendError(
            f"The exported graph differs from PyTorch by {largest:.3g}, so it was not saved; "
            "upgrade torch and onnx-simplifier, or train again if the loss was NaN."
        )
    return largest
