"""Commands for a device and its GPU."""

from collections.abc import Callable

from deploy.cli.device import build_engine, doctor

COMMANDS: tuple[Callable[..., None], ...] = (build_engine.build_engine, doctor.doctor)
