"""`textgen embeddings near` and `textgen embeddings export`."""

import click

from textgen import embeddings
from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import json_flag, model_flag
from textgen.cli.model_selection import select_model
from textgen.cli.output import write_json, write_table, write_text
from textgen.loading import load
from textgen.text.escapes import escape_to_single_line


@click.group()
def command() -> None:
    """Inspect the token embeddings of a model.

    \b
      textgen embeddings near love --model irish -n 5
    """


@command.command(
    "near", cls=ErrorReportingCommand, examples=["textgen embeddings near love --model irish -n 5"]
)
@click.argument("word")
@model_flag
@click.option("-n", "count", default=10, metavar="COUNT", help="The number of tokens to show.")
@json_flag
def list_neighbours(word: str, model: str | None, count: int, as_json: bool) -> None:
    """List the nearest neighbours of WORD, by cosine similarity."""
    neighbours = embeddings.near(load(select_model(model)), word, count)
    if as_json:
        write_json(dict(neighbours))
        return
    rows = [(escape_to_single_line(token), f"{cosine:.3f}") for token, cosine in neighbours]
    write_table(["token", "cosine"], rows)


@command.command(
    "export", cls=ErrorReportingCommand, examples=["textgen embeddings export --model irish"]
)
@model_flag
@click.option(
    "--out",
    type=click.Path(),
    metavar="DIR",
    help="The output directory. [default: embeddings/ beside the model]",
)
@click.option("--overwrite", is_flag=True, help="Replace the two files if they exist.")
def export_embeddings(model: str | None, out: str | None, overwrite: bool) -> None:
    """Write vectors.tsv and metadata.tsv for the Embedding Projector."""
    output_directory = embeddings.export(load(select_model(model)), out, overwrite=overwrite)
    write_text(f"Saved vectors.tsv and metadata.tsv in {output_directory}")
