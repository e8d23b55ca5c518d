"""Running the site commands in this process, which is quicker than starting one for each."""

import json

from typer.testing import CliRunner

from deploy.cli.main import program


def run(*arguments, typed=None):
    """What the command printed. Its errors are raised."""
    done = CliRunner().invoke(program(), list(map(str, arguments)), typed, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def report(*arguments, typed=None):
    return json.loads(run(*arguments, "--json", typed=typed).stdout)
