"""The FBC pooling as a TensorRT plugin: two (N, atoms · rank, h, w) maps in, (N, atoms) out."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdk.backends.tensorrt.kernel import SOURCE, FbcKernel
from sdk.errors import BackendError

NAME, VERSION, NAMESPACE = "FasEdgeFbcPool", "1", ""

# TensorRT's registry keeps only a pointer to the creator.
_registered: list[Any] = []
_registering = threading.Lock()


def revision() -> str:
    """Changes with the kernel, so that no engine runs code that it was not checked with."""
    return f"{VERSION}.{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:8]}"


def register(trt: Any) -> None:
    """Call before parsing or loading, with the GPU's context current. TensorRT-RTX would abort."""
    with _registering:
        if not _registered:
            creator = make_creator(trt, FbcKernel())
            if not trt.get_plugin_registry().register_creator(creator, NAMESPACE):
                raise BackendError(
                    "TensorRT refused the FBC plugin; run `fas-edge build-engine --fbc native`."
                )
            _registered.append(creator)


@dataclass(frozen=True)
class Pooling:
    """What the plugin does, apart from TensorRT's classes. `sparsity` is λ."""

    kernel: FbcKernel
    rank: int
    sparsity: float

    def enqueue(
        self, input_descs: Sequence[Any], inputs: Sequence[int], outputs: Sequence[int], stream: int
    ) -> None:
        self.kernel.launch(
            [*inputs, *outputs],
            tuple(input_descs[0].dims),
            half=input_descs[0].type.name == "HALF",
            rank=self.rank,
            sparsity=self.sparsity,
            stream=stream,
        )


def make_creator(trt: Any, kernel: FbcKernel) -> Any:
    plugin_class = _plugin_class(trt)

    class Creator(trt.IPluginCreatorV3One):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IPluginCreatorV3One.__init__(self)
            self.name, self.plugin_version, self.plugin_namespace = NAME, VERSION, NAMESPACE
            self._fields = _Fields(trt, rank=1, sparsity=0.0)
            self.field_names = self._fields.collection

        def create_plugin(self, name: str, fields: Any, phase: Any) -> Any:
            given = {field.name: field.data.item() for field in fields}
            return plugin_class(Pooling(kernel, int(given["rank"]), float(given["sparsity"])))

    return Creator()


class _Fields:
    """Fields neither copy nor convert their values, so these are kept, in the declared types."""

    def __init__(self, trt: Any, *, rank: int, sparsity: float) -> None:
        self._rank, self._sparsity = np.array([rank], np.int32), np.array([sparsity], np.float32)
        self._fields = [
            trt.PluginField("rank", self._rank, trt.PluginFieldType.INT32),
            trt.PluginField("sparsity", self._sparsity, trt.PluginFieldType.FLOAT32),
        ]
        # The bindings convert to the C++ type unasked only on a thread that came from Python.
        self.collection = trt.PluginFieldCollection_(trt.PluginFieldCollection(self._fields))


def _plugin_class(trt: Any) -> Any:
    """Hand every instance to TensorRT: under 10.3, one that Python frees corrupts the heap."""
    bases = trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime

    class Plugin(*bases):  # type: ignore[misc]
        def __init__(self, pooling: Pooling) -> None:
            for base in bases:
                base.__init__(self)
            self.plugin_name, self.plugin_version, self.plugin_namespace = NAME, VERSION, NAMESPACE
            self.num_outputs = 1
            self._pooling = pooling
            self._fields = _Fields(trt, rank=pooling.rank, sparsity=pooling.sparsity)

        def get_capability_interface(self, kind: Any) -> Any:
            return self

        def clone(self) -> Any:
            return Plugin(self._pooling)

        def attach_to_context(self, resources: Any) -> Any:
            return self.clone()

        def get_fields_to_serialize(self) -> Any:
            return self._fields.collection

        def get_output_data_types(self, input_types: Any) -> list[Any]:
            # The signed root that follows would magnify half precision's rounding.
            return [trt.float32]

        def get_output_shapes(self, inputs: Any, shape_inputs: Any, expressions: Any) -> list[Any]:
            rank, shape = expressions.constant(self._pooling.rank), trt.DimsExprs(2)
            shape[0] = inputs[0][0]
            shape[1] = expressions.operation(trt.DimensionOperation.FLOOR_DIV, inputs[0][1], rank)
            return [shape]

        def supports_format_combination(self, position: int, tensors: Any, inputs: int) -> bool:
            allowed = [(trt.float32, trt.float16), (tensors[0].desc.type,), (trt.float32,)]
            desc = tensors[position].desc
            return bool(desc.format == trt.TensorFormat.LINEAR and desc.type in allowed[position])

        def configure_plugin(self, inputs: Any, outputs: Any) -> None:
            """Nothing to prepare: the kernel takes every size."""

        def set_tactic(self, tactic: int) -> None:
            """There is one kernel, but TensorRT calls this regardless."""

        def on_shape_change(self, input_descs: Any, output_descs: Any) -> None:
            u, v = (tuple(desc.dims) for desc in input_descs)
            if u != v or u[1] % self._pooling.rank:
                raise ValueError(f"Cannot pool {u} with {v} at rank {self._pooling.rank}.")

        def enqueue(
            self,
            input_descs: Any,
            output_descs: Any,
            inputs: Sequence[int],
            outputs: Sequence[int],
            workspace: int,
            stream: int,
        ) -> None:
            self._pooling.enqueue(input_descs, inputs, outputs, stream)

    return Plugin
