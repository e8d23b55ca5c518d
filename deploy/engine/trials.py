"""Building, checking and timing one kind of engine."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from deploy.engine import jobs
from deploy.engine.child import in_child
from deploy.engine.graphs import engine_graph, has_fbc
from deploy.engine.reference import Reference
from sdk.backends.agreement import Stray
from sdk.backends.engine_cache import Platform, cache_folder
from sdk.backends.tensorrt.library import TENSORRT
from sdk.bundle import Bundle
from sdk.errors import BackendError, InputError, MissingExtraError


@dataclass(frozen=True)
class Trial:
    """It has either a `problem`, or a `stray` and a latency."""

    precision: str
    fbc: str
    plan: bytes = field(default=b"", repr=False)
    latency_ms: float | None = None
    stray: Stray | None = None
    problem: str | None = None

    def report(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "plan"}

    def __str__(self) -> str:
        outcome = self.problem or f"{self.latency_ms:.2f} ms; logits differ by {self.stray}"
        return f"{self.precision.upper()} {self.fbc}: {outcome}"


def fbc_modes(bundle: Bundle, library: str, wanted: str) -> list[str]:
    possible = ["native", "plugin"] if library == TENSORRT and has_fbc(bundle) else ["native"]
    if wanted == "auto":
        return possible
    if wanted not in possible:
        why = "This model has no FBC layer" if library == TENSORRT else "TensorRT-RTX takes none"
        raise InputError(f"Cannot use the plugin. {why}; leave out --fbc.")
    return [wanted]


@dataclass(frozen=True)
class Bench:
    """Tries engines of one bundle on this device."""

    bundle: Bundle
    platform: Platform
    reference: Reference
    log: Path | None = None

    def build(self, precision: str, fbc: str) -> Trial:
        job = partial(
            jobs.build_here,
            graph=engine_graph(self.bundle, precision, with_plugin=fbc == "plugin"),
            precision=precision,
            with_plugin=fbc == "plugin",
            timing_cache=cache_folder() / f"{self.platform.key}.timings",
        )
        try:
            plan = in_child(job, title=f"Building {precision.upper()} {fbc}", log=self.log)
        except (BackendError, MissingExtraError) as error:
            return Trial(precision, fbc, problem=str(error))
        return self.check(plan, precision, fbc)

    def check(self, plan: bytes, precision: str, fbc: str) -> Trial:
        probes = self.reference.probes
        job = partial(jobs.run_probes, plan=plan, with_plugin=fbc == "plugin", probes=probes)
        try:
            logits, ms = in_child(job, title=f"Checking {precision.upper()} {fbc}", log=self.log)
            return Trial(precision, fbc, plan, ms, self.reference.require_match(logits, precision))
        except BackendError as error:
            return Trial(precision, fbc, problem=str(error))
