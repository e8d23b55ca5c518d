"""`fas-edge build-engine`: on the device, ahead of time, or from an engine built ahead of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from deploy.engine import jobs
from deploy.engine.child import in_child
from deploy.engine.graphs import engine_graph
from deploy.engine.reference import Reference, require_shared_calibration
from deploy.engine.trials import Bench, Trial, fbc_modes
from sdk.backends.engine_cache import Engine, Platform, engine_path
from sdk.backends.tensorrt.library import TENSORRT_RTX
from sdk.bundle import Bundle
from sdk.errors import BackendError, InputError


@dataclass(frozen=True)
class Built:
    path: Path
    kept: Trial
    trials: Sequence[Trial]
    cpu_ms: float


def default_precision(bundle: Bundle) -> str:
    return "int8" if bundle.precision == "int8" else "fp16"


def build_engine(
    bundle: Bundle, platform: Platform, *, precision: str, fbc: str, command: str, log: Path | None
) -> Built:
    """Keep the fastest engine that matches the model. `command` is how to do this again."""
    modes = fbc_modes(bundle, platform.library, fbc)
    bench = _bench(bundle, platform, precision, log)
    return _keep_fastest(bench, [bench.build(precision, mode) for mode in modes], command)


def build_ahead(
    bundle: Bundle, target: str, *, precision: str, fbc: str, log: Path | None
) -> Engine:
    """An engine for another machine. No detector runs it until `adopt_engine` has checked it."""
    [mode] = fbc_modes(bundle, TENSORRT_RTX, fbc)
    graph = engine_graph(bundle, precision, with_plugin=False)
    job = partial(jobs.build_ahead, graph=graph, precision=precision, target=target)
    plan, version = in_child(job, title=f"Building for {target}", log=log)
    platform = Platform(target, TENSORRT_RTX, version, cuda="", plugin="")
    return Engine(plan, bundle.model_id, platform, precision, mode, checked=False, command="")


def adopt_engine(
    bundle: Bundle, platform: Platform, path: Path, *, command: str, log: Path | None
) -> Built:
    engine = Engine.load(path)
    if engine.model_id != bundle.model_id:
        raise InputError(f"{path} was built from another model; name the bundle that it came from.")
    if (engine.platform.library, engine.platform.version) != (platform.library, platform.version):
        raise InputError(
            f"{path} needs {engine.platform.library} {engine.platform.version}, but TensorRT here "
            f"is {platform.library} {platform.version}; leave out --from to build it here."
        )
    bench = _bench(bundle, platform, engine.precision, log)
    return _keep_fastest(bench, [bench.check(engine.plan, engine.precision, engine.fbc)], command)


def _bench(bundle: Bundle, platform: Platform, precision: str, log: Path | None) -> Bench:
    require_shared_calibration(bundle, precision)
    # Now, so that a cache that cannot be written is found before minutes of building.
    folder = engine_path(bundle.model_id, platform).parent
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the engine cache {folder}: {error.strerror}; name another folder in "
            "FAS_EDGE_CACHE."
        ) from error
    return Bench(bundle, platform, Reference(bundle), log)


def _keep_fastest(bench: Bench, trials: Sequence[Trial], command: str) -> Built:
    passed = [trial for trial in trials if trial.problem is None]
    if not passed:
        raise BackendError(f"No engine was kept. {' '.join(map(str, trials))}")
    best = min(passed, key=lambda trial: trial.latency_ms or 0)
    model_id, platform = bench.bundle.model_id, bench.platform
    path = engine_path(model_id, platform)
    engine = Engine(best.plan, model_id, platform, best.precision, best.fbc, True, command)
    engine.save(path)
    return Built(path, best, trials, bench.reference.latency_ms)
