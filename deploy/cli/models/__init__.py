"""Commands that make models."""

from deploy.cli.models import distill, explain, export, grid, inspect, quantize, train

COMMANDS = (
    train.train,
    distill.distill,
    export.export,
    quantize.quantize,
    inspect.inspect,
    grid.grid,
    explain.explain,
)
