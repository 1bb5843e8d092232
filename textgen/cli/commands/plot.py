"""`textgen plot`."""

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import model_argument, model_flag
from textgen.cli.model_selection import merge_model_arguments, select_model
from textgen.cli.output import write_text
from textgen.plotting import plot


@click.command(cls=ErrorReportingCommand, examples=["textgen plot irish --out curves.png"])
@model_argument
@model_flag
@click.option(
    "--out",
    type=click.Path(),
    metavar="FILE.png",
    help="The image to write. [default: curves.png or confusion.png in the run directory]",
)
@click.option("--overwrite", is_flag=True, help="Replace --out if it exists.")
def command(model_path: str | None, model: str | None, out: str | None, overwrite: bool) -> None:
    """Plot the training curves of MODEL (by default the newest), or else its confusion matrix."""
    model = merge_model_arguments(model_path, model)
    image_path = plot(select_model(model), out, overwrite=overwrite)
    write_text(f"Saved the plot: {image_path}")
