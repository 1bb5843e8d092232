"""One module for each subcommand. Each defines `command`, whose docstring is its `--help`."""
