"""Commands that fit a threshold to a site, and measure it."""

from collections.abc import Callable

from deploy.cli.site.calibrate import calibrate
from deploy.cli.site.evaluate import evaluate
from deploy.cli.site.import_dataset import import_dataset
from deploy.cli.site.record import record

COMMANDS: tuple[Callable[..., None], ...] = (record, calibrate, evaluate, import_dataset)
