"""Commands that make models."""

from deploy.cli.models import explain, export, grid, inspect, quantize, train

COMMANDS = (
    train.train,
    export.export,
    quantize.quantize,
    inspect.inspect,
    grid.grid,
    explain.explain,
)
