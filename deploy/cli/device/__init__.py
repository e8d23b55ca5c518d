"""Commands for a device and its GPU."""

from collections.abc import Callable

from deploy.cli.device import benchmark, build_engine, doctor

COMMANDS: tuple[Callable[..., None], ...] = (
    build_engine.build_engine,
    benchmark.benchmark,
    doctor.doctor,
)
