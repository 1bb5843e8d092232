"""`textgen export`."""

import math
from collections.abc import Iterator
from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import json_flag, model_flag
from textgen.cli.model_selection import select_model
from textgen.cli.output import write_json, write_text
from textgen.cli.schemas import serialize_export
from textgen.data.report import format_count
from textgen.models.export import ExportResult, export
from textgen.storage.schema import GENERATOR


@click.command(
    cls=ErrorReportingCommand, examples=["textgen export --model irish --out ballads.safetensors"]
)
@model_flag
@click.option("--out", type=click.Path(), required=True, metavar="FILE", help="The file to write.")
@click.option("--overwrite", is_flag=True, help="Replace --out if it exists.")
@click.option(
    "--allow-reciting", is_flag=True, help="Export even a model that has memorized its text."
)
@json_flag
def command(model: str | None, as_json: bool, **options: Any) -> None:
    """Save a generator to share, without the parts that could reconstruct its training text."""
    result = export(select_model(model, GENERATOR), **options)
    if as_json:
        write_json(serialize_export(result))
        return
    write_text(f"Saved the model to share: {result.path}")
    for sentence in (*_describe_removed_parts(result), *_describe_remaining_risks(result)):
        write_text(sentence)


def _describe_removed_parts(result: ExportResult) -> Iterator[str]:
    """Yield sentences about what the export omits, and the effect on quality."""
    if result.replaced_prefix_token_count:
        yield (
            "It leaves out the hashes of the training text and the prompt prefix, "
            f"{result.replaced_prefix_token_count:,} tokens of that text. The model generated a "
            "new prefix, so its style is a little weaker: `textgen eval` on both files shows by "
            "how much."
        )
    elif result.extraction_rate is not None:  # it is measured only if there were fingerprints
        yield (
            f"It leaves out the hashes of the training text and the {result.dropped_ngram_count:,} "
            "n-grams that were seen only once or are private, and keeps "
            f"{result.kept_ngram_count:,}."
        )
    if result.dropped_turn_count:
        turns = format_count(result.dropped_turn_count, "turn{s}")
        yield (
            f"It leaves out the transcript of {turns}, so replies no longer look up the text's "
            "own answers."
        )
    if result.removed_secret_count:
        secrets = format_count(result.removed_secret_count, "private string{s}")
        yield f"It leaves out {secrets}, such as passwords, that training did not mask."
    if result.removed_token_count:
        tokens = format_count(result.removed_token_count, "token{s}")
        yield f"Its vocabulary leaves out {tokens}: private ones, and rare ones with digits."

    if result.loss_before is not None and result.loss_after is not None:
        perplexity_before = math.exp(result.loss_before)
        perplexity_after = math.exp(result.loss_after)
        relative_change = perplexity_after / perplexity_before - 1
        yield (
            "With the interpolation weights refitted, held-out perplexity goes from "
            f"{perplexity_before:.1f} to {perplexity_after:.1f} ({relative_change:+.1%})."
        )
    elif not result.replaced_prefix_token_count:
        yield (
            "The run kept no held-out score for this, so the interpolation weights are not "
            "refitted and the cost is unknown."
        )


def _describe_remaining_risks(result: ExportResult) -> Iterator[str]:
    """Yield sentences about what the export can still reveal of its training text."""
    if result.extraction_rate is None:
        yield "It has no copy guard: it may reproduce its training text."
    else:
        yield (
            "It has no copy guard: in an extraction test, it reproduced its training text in "
            f"{result.extraction_rate:.1%} of attempts."
        )
    revealed_units = "words" if result.replaced_prefix_token_count else "phrases"
    yield (
        f"It still reveals its vocabulary ({result.vocab_size:,} tokens, rare names included), its "
        f"labels, and the {revealed_units} that the text repeats."
    )
    if result.recited_secret_count:
        secrets = format_count(result.recited_secret_count, "private string{s}")
        yield f"Its network has memorized {secrets}, which anyone with the file can extract."
    if not result.is_redacted:
        yield "The text was not masked before training, so its network has read any secrets in it."
