"""`textgen next`."""

import sys

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import derive_flags, json_flag, model_flag
from textgen.cli.loading import load_generator_with_progress
from textgen.cli.output import write_json, write_notes, write_text
from textgen.generation.config import GenerationConfig
from textgen.text.escapes import escape_to_single_line

_MAX_BAR_WIDTH = 40
_PARTIAL_BLOCKS = " ▏▎▍▌▋▊▉"  # 0 to 7 eighths of a character cell


@click.command(cls=ErrorReportingCommand, examples=['textgen next "Laurence went to" --top 5'])
@click.argument("prompt", default="")
@model_flag
@click.option("--top", "n", default=10, metavar="N", help="The number of tokens to show.")
@derive_flags(GenerationConfig, ["label"])
@json_flag
def command(prompt: str, model: str | None, n: int, label: str | None, as_json: bool) -> None:
    """Show the most probable next tokens after PROMPT, with their probabilities."""
    language_model = load_generator_with_progress(model, [prompt])
    candidates = language_model.next_tokens(prompt, n, label)
    write_notes(language_model.create_generator(prompt, GenerationConfig(plain=True)).notes)
    if as_json:
        for text, probability in candidates:
            write_json({"text": text, "probability": probability})
    else:
        _write_bar_chart(candidates)


def _write_bar_chart(candidates: list[tuple[str, float]]) -> None:
    from rich.cells import cell_len, set_cell_size

    names = [escape_to_single_line(text).strip(" ") or "(space)" for text, _ in candidates]
    probabilities = [probability for _, probability in candidates]
    name_width = max(map(cell_len, names))
    max_probability = max(probabilities)
    for name, probability in zip(names, probabilities, strict=True):
        bar = _format_bar(probability / max_probability) if sys.stdout.isatty() else ""
        write_text(f"{set_cell_size(name, name_width)}  {probability:6.1%}  {bar}".rstrip())


def _format_bar(fraction: float) -> str:
    eighth_count = round(8 * _MAX_BAR_WIDTH * fraction)
    full_block_count, remaining_eighths = divmod(eighth_count, 8)
    return "█" * full_block_count + _PARTIAL_BLOCKS[remaining_eighths]
