"""A fake TensorRT on top of the real bindings, which supply every enum and base class.

Its "plan" is the ONNX graph, which onnxruntime runs, apart from the plugin. `faults` lists the
ways in which it misbehaves.
"""

import ctypes
import os

import numpy as np
import onnx
import onnxruntime as ort
import tensorrt_bindings as real
from onnx import helper
from pycuda import driver
from tensorrt_bindings import *  # noqa: F403

__version__ = os.environ.get("FAKE_VERSION", real.__version__)
faults = os.environ.get("FAKE_FAULTS", "").split()
_creators = {}


def host_plugin(creator, u, v, *, rank, sparsity, stream):
    """z, from a plugin that C++ has made, cloned, serialised, remade and run."""
    host = ctypes.PyDLL("libplugin_host.so").host_plugin
    host.restype = ctypes.c_char_p
    z = np.zeros((len(u), u.shape[1] // rank), np.float32)
    failed = host(
        # pybind11 keeps the C++ object's address straight after the Python header.
        ctypes.c_void_p.from_address(id(creator) + object.__basicsize__),
        rank,
        ctypes.c_float(sparsity),
        int(real.float16 if u.dtype == np.float16 else real.float32),
        (ctypes.c_int64 * 4)(*u.shape),
        (ctypes.c_void_p * 3)(*(tensor.ctypes.data for tensor in (u, v, z))),
        ctypes.c_void_p(stream),
    )
    assert failed is None, failed
    return z


class IPluginRegistry:
    def register_creator(self, creator, namespace):
        key = creator.name, creator.plugin_version, namespace
        return _creators.setdefault(key, creator) is creator


get_plugin_registry = IPluginRegistry


class INetworkDefinition:
    def __init__(self, flags):
        self._is_strong = flags == 1 << int(real.NetworkDefinitionCreationFlag.STRONGLY_TYPED)


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, graph):
        self._network._graph = graph
        return True


class ITimingCache:
    def __init__(self, content):
        self._content = content

    def serialize(self):
        return self._content + b"."


class IBuilderConfig:
    __slots__ = ("_flags", "profiling_verbosity", "progress_monitor")

    def __init__(self):
        self._flags = {"TF32"}

    def set_flag(self, flag):
        self._flags.add(flag.name)

    def clear_flag(self, flag):
        self._flags.remove(flag.name)

    def create_timing_cache(self, content):
        return None if content.strip(b".") else ITimingCache(content)

    def set_timing_cache(self, cache, ignore_mismatch):
        return True


class Builder:
    def __init__(self, logger):
        driver.require_context()
        self._logger = logger

    def create_network(self, flags):
        return INetworkDefinition(flags)

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        if "plugin-aborts" in faults and b"FasEdgeFbcPool" in network._graph:
            os.write(2, b"Assertion failed in the fake\n")
            os.abort()
        if "no-strong-typing" in faults and network._is_strong:
            self._logger.log(real.ILogger.ERROR, "No tactic for this type")
            return None
        assert config._flags == (set() if network._is_strong else {"INT8"})
        config.progress_monitor.phase_start("Timing", None, 1)
        assert config.progress_monitor.step_complete("Timing", 0) is True
        config.progress_monitor.phase_finish("Timing")
        return network._graph


class Runtime:
    def __init__(self, logger):
        self._logger = logger

    def deserialize_cuda_engine(self, plan):
        driver.require_context()
        return None if "cannot-load" in faults else ICudaEngine(onnx.load_from_string(plan))


class ICudaEngine:
    num_io_tensors = 2

    def __init__(self, model):
        self._model = model
        self._shapes = {
            tensor.name: [side.dim_value for side in tensor.type.tensor_type.shape.dim]
            for tensor in (*model.graph.output, *model.graph.input)
        }

    def get_tensor_name(self, index):
        return list(self._shapes)[index]

    def get_tensor_mode(self, name):
        return real.TensorIOMode.INPUT if name == "bgrx" else real.TensorIOMode.OUTPUT

    def get_tensor_shape(self, name):
        return real.Dims(self._shapes[name])

    def get_tensor_dtype(self, name):
        return real.uint8 if name == "bgrx" else real.float32

    def create_execution_context(self):
        return IExecutionContext(self._model, self._shapes)


class IExecutionContext:
    def __init__(self, model, shapes):
        self._shapes, self._addresses, body = shapes, {}, model.graph
        at = next((i for i, node in enumerate(body.node) if node.domain), None)
        if at is None:
            self._pool, self._trunk = None, _session(model, body.node, body.input, body.output)
            return
        self._pool = pool = body.node[at]
        maps = [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(pool.input)]
        code = helper.make_tensor_value_info(pool.output[0], onnx.TensorProto.FLOAT, None)
        self._trunk = _session(model, body.node[:at], body.input, maps)
        self._head = _session(model, body.node[at + 1 :], [code], body.output)

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return True

    def execute_async_v3(self, stream):
        driver.require_context()
        if not {"cannot-run", "writes-nothing"}.intersection(faults):
            driver.streams[stream].append(lambda: self._run(stream))
        return "cannot-run" not in faults

    def _run(self, stream):
        pixels = ctypes.cast(self._addresses["bgrx"], ctypes.POINTER(ctypes.c_uint8))
        made = self._trunk.run(None, {"bgrx": np.ctypeslib.as_array(pixels, self._shapes["bgrx"])})
        if self._pool:
            given = {a.name: helper.get_attribute_value(a) for a in self._pool.attribute}
            names = (given.pop(key).decode() for key in ("plugin_version", "plugin_namespace"))
            creator = _creators[(self._pool.op_type, *names)]
            z = host_plugin(creator, made[0], made[-1], stream=stream, **given)
            made = self._head.run(None, {self._pool.output[0]: z})
        lenience = 0.5 * ("lenient" in faults)
        ctypes.c_float.from_address(self._addresses["logit"]).value = made[0].item() + lenience


def _session(model, nodes, inputs, outputs):
    body = helper.make_graph(nodes, "part", inputs, outputs, model.graph.initializer)
    part = helper.make_model(body, opset_imports=model.opset_import, ir_version=model.ir_version)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return ort.InferenceSession(part.SerializeToString(), options)
