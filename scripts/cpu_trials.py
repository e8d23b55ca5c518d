"""Inputs on which CPUs could disagree about an INT8 bundle, and the judging of their answers."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

from quantize.graph import Graph
from sdk import LivenessDetector
from sdk.backends.agreement import as_written
from sdk.backends.onnx import OnnxModel
from sdk.bundle import FINDER, Bundle
from sdk.preprocess import Image, crop_face, model_input, shrink_for_finder

Answers = Mapping[str, NDArray[Any]]

# A tie that rounds the other way moves a layer by one level, and later layers spread that.
MOST_LEVELS, MOST_LOGITS, MOST_SCORE = 1, 0.25, 0.05
_LAYER_PX = 6


def write_trials(bundle: Bundle, frames: Sequence[Image], folder: Path) -> Answers:
    """Fill the folder for cpu_probe.py. Returns the single layers' answers, computed in floats."""
    detector = LivenessDetector(bundle, backend="onnx")
    faces = [(frame, box) for frame in frames for box in detector.find_faces(frame)[:1]]
    crops = [crop_face(frame, box, bundle.crop) for frame, box in faces]
    scenes = [shrink_for_finder(frame, bundle.finder.area_px) for frame in frames]
    if not crops:
        raise SystemExit("No face was found in the pictures; give others.")
    bundle.save(folder / "bundle.fas")
    np.savez(folder / "frames.npz", *frames)

    def write(name: str, graph: bytes, batches: Sequence[NDArray[np.uint8]]) -> None:
        (folder / f"{name}.onnx").write_bytes(graph)
        np.savez(folder / f"{name}.npz", *batches)

    graphs = bundle.members[bundle.liveness_member], bundle.members[FINDER]
    for name, graph, pictures in zip(("liveness", "finder"), graphs, (crops, scenes), strict=True):
        write(name, graph, [model_input(p) for p in (*pictures, *_extremes(pictures[0].shape))])
    convolutions = [found for graph in graphs for found in _integer_convolutions(graph)]
    exact = {}
    for name, full_range in (("layers", False), ("control", True)):
        graph, channels = _side_by_side(convolutions, full_range=full_range)
        batches = [planes[None] for planes in _extremes((channels, _LAYER_PX, _LAYER_PX))]
        write(name, graph, batches)
        reference = as_written(graph)
        exact[name] = np.concatenate([out for b in batches for out in reference(b)], axis=None)
    return exact


def judge(found: Answers, *, native: Answers, exact: Answers, saturates: bool) -> tuple[bool, str]:
    """Whether a CPU's answers pass, and their largest differences."""
    levels, control = (np.abs(found[name] - exact[name]).max() for name in ("layers", "control"))
    liveness, finder = (np.abs(found[n] - native[n]).max() for n in ("liveness", "finder"))
    score = np.nanmax(np.abs(found["scores"] - native["scores"]), initial=0)
    changed = int((found["reasons"] != native["reasons"]).sum())
    passed = (
        levels <= MOST_LEVELS
        and liveness <= MOST_LOGITS
        and finder <= MOST_LOGITS
        and score <= MOST_SCORE
        and changed <= len(native["reasons"]) // 100
        # Where too large weights do no harm, the trial has missed the kernels that it is for.
        and (control > MOST_LEVELS or not saturates)
    )
    return bool(passed), (
        f"logit {liveness:.2g}, finder {finder:.2g}, score {score:.2g}, "
        f"{changed} of {len(native['reasons'])} results changed; "
        f"layers {levels:.0f} levels, control {control:.0f}"
    )


def _extremes(shape: tuple[int, ...]) -> list[NDArray[np.uint8]]:
    """All 255, and 255 or 0 by chance: the bytes that make the largest products."""
    chance = np.random.default_rng(0).random(shape)
    return [(chance < share).astype(np.uint8) * np.uint8(255) for share in (1, 0.5)]


def _integer_convolutions(model: bytes) -> Iterator[tuple[NDArray[np.int8], int]]:
    """The weights and group count of each convolution that onnxruntime runs in integers."""
    with tempfile.TemporaryDirectory() as folder:
        options, path = ort.SessionOptions(), Path(folder) / "fused.onnx"
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(path)
        OnnxModel(model, options=options)
        fused = Graph(path.read_bytes())
    for node in fused.source:
        if node.op_type == "QLinearConv":
            groups = next((a.i for a in node.attribute if a.name == "group"), 1)
            yield fused.constants[node.input[3]], groups


def _side_by_side(
    convolutions: Sequence[tuple[NDArray[np.int8], int]], *, full_range: bool
) -> tuple[bytes, int]:
    """A graph that feeds its input to every convolution, and that input's channels.

    No picture drives a deep layer's inputs to 255, so each layer is fed directly. `full_range`
    stretches the weights to 127, which must overflow a CPU that sums products in 16 bits.
    """
    if not convolutions:
        raise SystemExit("The bundle has no integer convolution; quantise it first.")
    channels = max(weights.shape[1] * groups for weights, groups in convolutions)
    outputs = [f"layer{index}" for index in range(len(convolutions))]
    describe, uint8 = onnx.helper.make_tensor_value_info, onnx.TensorProto.UINT8
    body = onnx.helper.make_graph(
        [],
        "layers",
        [describe("bytes", uint8, (1, channels, _LAYER_PX, _LAYER_PX))],
        [describe(name, uint8, None) for name in outputs],
    )
    opsets = [onnx.helper.make_opsetid("", 18)]
    graph = Graph(
        onnx.helper.make_model(body, opset_imports=opsets, ir_version=10).SerializeToString()
    )
    for name, (weights, groups) in zip(outputs, convolutions, strict=True):
        kernel = weights.astype(np.float64)
        if full_range:
            kernel = np.round(kernel * 127 / np.abs(kernel).max().clip(1))
        # These scales keep most sums inside the output's range, where an error shows.
        scales = 1 / (8 * np.sqrt((kernel**2).sum((1, 2, 3))).clip(1))
        limits = {"start": 0, "end": weights.shape[1] * groups, "axis": 1}
        cut = [graph.constant(f"{name}.{key}", np.array([n])) for key, n in limits.items()]
        grid = graph.grid(name, 1.0, np.array(128, np.uint8))
        fed = graph.add("Slice", ["bytes", *cut], f"{name}.bytes")
        inputs = [
            graph.add("DequantizeLinear", [fed, *grid], f"{name}.input"),
            graph.per_channel(f"{name}.kernel", kernel.astype(np.int8), scales),
        ]
        sums = graph.add("Conv", inputs, f"{name}.sums", group=groups)
        graph.add("QuantizeLinear", [sums, *grid], name)
    return graph.serialise(), channels
