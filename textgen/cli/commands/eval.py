"""`textgen eval`."""

from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import INPUT_OPTION_NAMES, derive_flags, json_flag, model_flag
from textgen.cli.loading import load_generator_with_progress
from textgen.cli.output import write_json, write_notes, write_paragraph, write_table
from textgen.cli.schemas import serialize_generator_evaluation
from textgen.display.scores import explain_perplexity
from textgen.training.options import RunOptions


@click.command(cls=ErrorReportingCommand, examples=["textgen eval corpora/irish.txt --model irish"])
@click.argument("paths", nargs=-1, required=True, type=click.Path(), metavar="FILE...")
@model_flag
@derive_flags(RunOptions, INPUT_OPTION_NAMES)
@json_flag
def command(paths: tuple[str, ...], model: str | None, as_json: bool, **options: Any) -> None:
    """Measure a generator's loss and perplexity on a text."""
    language_model = load_generator_with_progress(model, paths)
    evaluation = language_model.evaluate(paths, **options)
    write_notes(evaluation.notes)
    if as_json:
        write_json(serialize_generator_evaluation(evaluation))
        return
    network_loss = f"(the network alone: {evaluation.network_loss:.4f})"
    rows = [
        ("Tokens", f"{evaluation.tokens:,}"),
        ("Loss", f"{evaluation.loss:.4f} nats per token {network_loss}"),
        ("Perplexity", f"{evaluation.perplexity:.2f}"),
        ("Bits per character", f"{evaluation.bits_per_char:.3f}"),
        ("Unknown tokens", f"{evaluation.unknown_rate:.2%}"),
    ]
    write_table(None, rows)
    write_paragraph(
        explain_perplexity(evaluation.perplexity, language_model.profile.level, "this text")
    )
