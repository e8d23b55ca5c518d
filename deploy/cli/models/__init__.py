"""Commands that make models."""

from deploy.cli.models import export, inspect, quantize, train

COMMANDS = (train.train, export.export, quantize.quantize, inspect.inspect)
