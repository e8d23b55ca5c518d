"""Checks that need a process of their own, because they load one version of TensorRT."""

import ast
import ctypes
import gc
import inspect
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sdk import BackendError, LivenessDetector, Verdict
from sdk.bundle import Bundle
from tests.scenes import REPLAY, person

ROOT = Path(__file__).parents[2]
SOURCES = [*(ROOT / "sdk/backends/tensorrt").glob("*.py"), *(ROOT / "deploy/engine").glob("*.py")]
# The class behind each of our names for a TensorRT object.
CLASSES = {
    "builder": "Builder", "config": "IBuilderConfig", "parser": "OnnxParser",
    "timings": "ITimingCache", "_runtime": "Runtime", "_engine": "ICudaEngine",
    "_execution": "IExecutionContext", "get_plugin_registry": "IPluginRegistry",
    "expressions": "IExprBuilder", "desc": "PluginTensorDesc", "field": "PluginField",
    "get_error": "ParserError",
}  # fmt: skip
RTX_ONLY = {
    "ComputeCapability",
    "ComputeCapability.__members__",
    "ComputeCapability.__members__.items",
    "IBuilderConfig.num_compute_capabilities",
    "IBuilderConfig.set_compute_capability",
}
WEAK_TYPING = {"BuilderFlag.FP16", "BuilderFlag.INT8"}


def names_used():
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute):
                owner = node.value.func if isinstance(node.value, ast.Call) else node.value
                name = getattr(owner, "id", None) or getattr(owner, "attr", None)
                if name == "desc" and isinstance(node.value, ast.Call):
                    continue  # A parser error's text.
                if name in CLASSES:
                    yield f"{CLASSES[name]}.{node.attr}"
                elif (dotted := ast.unparse(node)).startswith("trt.") and "(" not in dotted:
                    yield dotted.removeprefix("trt.")


def missing_from(trt):
    missing = set()
    for dotted in names_used():
        try:
            owner = trt
            for part in dotted.split("."):
                owner = getattr(owner, part)
        except AttributeError:
            missing.add(dotted)
    return missing


def names_exist():
    import tensorrt as fake
    import tensorrt_bindings as trt

    from deploy.engine.builder import make_monitor
    from sdk.backends.tensorrt import library, plugin

    assert len(set(names_used())) > 60
    assert missing_from(trt) == RTX_ONLY | (WEAK_TYPING if trt.__version__ > "11" else set())
    fakes = [c for c in vars(fake).values() if inspect.isclass(c) and c.__module__ == "tensorrt"]
    assert len(fakes) > 5
    for imitation in fakes:
        public = {name for name in vars(imitation) if not name.startswith("_")}
        assert public <= set(dir(getattr(trt, imitation.__name__))), imitation
    # A misspelt override or property would be ignored in silence.
    creator = plugin.make_creator(trt, None)
    made = plugin._plugin_class(trt)(plugin.Pooling(None, 1, 0.0))
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(made))  # Under 10.3, only C++ may free a plugin.
    for ours in (creator, made, make_monitor(trt, print), library.logger_of(trt)):
        public = {name for name in (*vars(ours), *vars(type(ours))) if not name.startswith("_")}
        inherited = {name for base in type(ours).__bases__ for name in dir(base)}
        assert public - {"take_errors"} <= inherited, ours


def rtx_names_exist():
    import tensorrt_rtx

    assert missing_from(tensorrt_rtx) <= WEAK_TYPING


def rtx_parser_finds_the_plugin():
    import tensorrt_rtx as trt

    from deploy.engine.graphs import engine_graph
    from sdk.backends.tensorrt import library, plugin

    def report(kernel, rank, sparsity):
        print(f"Created at rank {rank}, sparsity {sparsity:.4g}", file=sys.stderr, flush=True)
        os._exit(0)  # TensorRT-RTX would abort next.

    plugin.Pooling = report
    creator, logger = plugin.make_creator(trt, None), library.logger_of(trt)
    assert trt.get_plugin_registry().register_creator(creator, plugin.NAMESPACE)
    builder = trt.Builder(logger)
    network = builder.create_network(0)
    trt.OnnxParser(network, logger).parse(engine_graph(Bundle.load(), "int8", with_plugin=True))


def plugin_lives_its_whole_life():
    import tensorrt as trt

    from sdk.backends.tensorrt import plugin
    from sdk.backends.tensorrt.kernel import FbcKernel

    creator, rng = plugin.make_creator(trt, FbcKernel()), np.random.default_rng(0)
    for dtype in (np.float32, np.float16):
        u, v = rng.normal(size=(2, 3, 10, 5, 7)).astype(dtype)

        z = trt.host_plugin(creator, u, v, rank=2, sparsity=0.5, stream=2**40 + 3)

        codes = (u.astype(float) * v).reshape(3, 5, 2, 35).sum(2)
        expected = (np.sign(codes) * np.maximum(abs(codes) - 0.25, 0)).max(2)
        np.testing.assert_allclose(z, expected, rtol=1e-5)
    assert ctypes.c_void_p.in_dll(ctypes.CDLL("libcuda.so.1"), "last_stream").value == 2**40 + 3
    with pytest.raises(AssertionError, match="shape_change"):
        trt.host_plugin(creator, u, v, rank=3, sparsity=0.5, stream=0)


def threads_share_an_engine():
    with LivenessDetector() as detector:
        assert detector.backend == "tensorrt"
        frames = [person(), REPLAY] * 12
        alone = [detector.check(frame) for frame in frames[:2]]
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(detector.check, frames))
            pool.submit(detector.close).result()

    assert [result.verdict for result in alone] == [Verdict.LIVE, Verdict.SPOOF]
    assert [result.score for result in together] == [result.score for result in alone] * 12
    with pytest.raises(BackendError, match="closed"):
        detector.check(person())


def faults_are_errors_and_all_is_freed():
    import tensorrt as trt
    from pycuda import driver

    detector = LivenessDetector(backend="tensorrt")
    for fault, message in (("cannot-run", "could not run"), ("writes-nothing", "nan")):
        assert detector.check(person())
        trt.faults.append(fault)
        with pytest.raises(BackendError, match=message):
            detector.check(REPLAY)
        trt.faults.clear()
    forgotten = LivenessDetector(backend="tensorrt")
    assert len(driver.allocations) == 4
    detector.close()
    del forgotten
    gc.collect()
    assert not driver.allocations

    trt.faults.append("cannot-load")
    with pytest.raises(BackendError, match="could not load"):
        LivenessDetector(backend="tensorrt")
    assert LivenessDetector().backend == "onnx"
    assert driver.depth() == 0


def the_cpu_needs_no_gpu_library():
    assert LivenessDetector().backend == "onnx"
    assert not {"tensorrt", "tensorrt_rtx", "pycuda", "sdk.backends.tensorrt"} & set(sys.modules)
