"""The `textgen` command. Each subcommand is a module in `commands`, imported on demand."""

import atexit
import gc
import importlib
import io
import os
import sys

import click

from textgen import __version__

_COMMAND_NAMES = (
    "read",
    "train",
    "generate",
    "chat",
    "write",
    "serve",
    "next",
    "eval",
    "models",
    "info",
    "export",
    "plot",
    "classify",
    "embeddings",
    "tokenize",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMAND_NAMES:
            return None
        return importlib.import_module(f"textgen.cli.commands.{cmd_name}").command


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="textgen")
def cli() -> None:
    """Train a language model on your own text and generate from it, or train a text classifier.

    \b
      textgen train corpora/irish.txt
      textgen generate "Laurence went to dublin"

    `textgen COMMAND --help` lists a command's flags, with examples.
    """


def main() -> None:
    """Configure this process, then run the command in `sys.argv`."""
    # By default, idle OpenBLAS threads busy-wait for 0.1 s, on cores that other work needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # 2**18 cycles
    atexit.register(gc.freeze)  # skips the final garbage collection, which is 5% of a short run
    _configure_output_encoding()
    cli(prog_name="textgen")


def _configure_output_encoding() -> None:
    # Windows would encode a pipe or a file in its legacy code page. Its console is UTF-8 already.
    force_utf8 = sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A character that the encoding lacks is written as an escape sequence.
            stream.reconfigure(encoding="utf-8" if force_utf8 else None, errors="backslashreplace")
