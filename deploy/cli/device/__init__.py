"""Commands for a device and its GPU."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
