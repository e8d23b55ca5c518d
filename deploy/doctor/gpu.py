"""TensorRT, CUDA and the engines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing

from deploy.doctor.finding import Finding, Status
from sdk.backends.engine_cache import Engine, cached_engines
from sdk.backends.selection import open_model
from sdk.backends.tensorrt import gpu
from sdk.backends.tensorrt.library import load_tensorrt
from sdk.backends.tensorrt.nvrtc import load_nvrtc
from sdk.bundle import Bundle
from sdk.errors import LivenessError, needs_extra


def libraries(*, expected: bool) -> Iterator[Finding]:
    """What is missing is a problem only where a GPU is `expected`."""
    missing: Status = "problem" if expected else "note"
    yield _probe("TensorRT", _tensorrt, missing)
    pycuda = _probe("pycuda", _pycuda, missing)
    yield pycuda
    if pycuda.status == "ok":
        yield _probe("CUDA", _cuda, missing)
    else:
        yield Finding("CUDA", "note", "not checked; install pycuda first.")
    yield _probe("NVRTC", _nvrtc, "note")


def engines(bundle: Bundle) -> Iterator[Finding]:
    def load() -> str:
        with closing(open_model(bundle, "tensorrt", threads=1)):
            return f"loads, so model {bundle.model_id} runs on the GPU"

    if cached_engines():
        yield _probe("Engine", load, "problem" if cached_engines(bundle.model_id) else "note")
    else:
        advice = "for the GPU, run fas-edge build-engine"
        yield Finding("Engine", "note", f"none, so the model runs on the CPU; {advice}.")
    for path in cached_engines():
        try:
            engine = Engine.load(path)
        except LivenessError:
            yield Finding("Cached", "problem", f"{path} is damaged; delete it.")
        else:
            built_on = f"{engine.platform.library} {engine.platform.version}, {engine.platform.gpu}"
            kind = f"{engine.precision.upper()} {engine.fbc}"
            yield Finding("Cached", "ok", f"{path.name}: {kind}, from {built_on}")


def self_test(bundle: Bundle) -> Iterator[Finding]:
    """Build, compare and time every kind of engine. None is kept."""
    platform = gpu.current_platform()
    with needs_extra("jetson"):
        from deploy.engine.reference import Reference
        from deploy.engine.trials import Bench, fbc_modes

    bench = Bench(bundle, platform, Reference(bundle))
    on_cpu = f"{bundle.precision.upper()} on one CPU thread: {bench.reference.latency_ms:.2f} ms"
    yield Finding("Self-test", "ok", on_cpu)
    for precision in ("int8", "fp16", "fp32") if bundle.precision == "int8" else ("fp16", "fp32"):
        for fbc in fbc_modes(bundle, platform.library, "auto"):
            trial = bench.build(precision, fbc)
            yield Finding("Self-test", "problem" if trial.problem else "ok", str(trial))


def _probe(topic: str, describe: Callable[[], str], on_failure: Status) -> Finding:
    try:
        return Finding(topic, "ok", describe())
    except LivenessError as error:
        return Finding(topic, on_failure, str(error))


def _tensorrt() -> str:
    trt = load_tensorrt()
    return f"{trt.__name__} {trt.__version__}"


def _pycuda() -> str:
    gpu.load_pycuda()
    import pycuda

    return str(pycuda.VERSION_TEXT)


def _cuda() -> str:
    return f"{gpu.gpu_name()}; the driver takes CUDA {gpu.cuda_version()}"


def _nvrtc() -> str:
    load_nvrtc()
    return "found, so the FBC plugin can be compiled"
