"""Options and exit codes. Commands import their work lazily, so that `--help` is instant."""
