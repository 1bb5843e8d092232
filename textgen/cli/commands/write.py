"""`textgen write`."""

import sys
from pathlib import Path
from typing import Any

import click

from textgen.cli.draft_file import DraftFile
from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import derive_flags, drop_none, model_flag
from textgen.cli.loading import load_generator_with_progress
from textgen.cli.output import write_note, write_text
from textgen.errors import TextgenError
from textgen.generation.config import GenerationConfig
from textgen.models.suggestions import SAMPLE_OPTIONS


@click.command(
    cls=ErrorReportingCommand, examples=['textgen write "Laurence went" --out ballad.txt']
)
@click.argument("prompt", default="")
@model_flag
@click.option(
    "--out",
    type=click.Path(),
    metavar="FILE",
    help="The file to edit. An existing file is continued. [default: draft.txt]",
)
@derive_flags(GenerationConfig, exclude=SAMPLE_OPTIONS)
def command(prompt: str, model: str | None, out: str | None, **options: Any) -> None:
    """Edit a text with suggestions from a model. Every change is saved."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise TextgenError("textgen write needs a terminal. In a script, use textgen generate.")
    from textgen.cli.editor import Editor

    draft_file = DraftFile(Path(out) if out else None)
    language_model = load_generator_with_progress(model, [prompt])
    editor = Editor(language_model, draft_file.text + prompt, draft_file, drop_none(options))
    try:
        editor.run()
    finally:
        write_text(editor.text)  # so that the text is not lost if saving failed
        write_note(draft_file.status)
