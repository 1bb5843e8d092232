"""`textgen generate`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import derive_flags, drop_none, json_flag, model_flag
from textgen.cli.loading import load_generator_with_progress
from textgen.cli.output import write_json, write_notes, write_text
from textgen.cli.schemas import serialize_sample
from textgen.generation.config import GenerationConfig
from textgen.generation.generator import Shard, TextGenerator
from textgen.generation.output import Sample
from textgen.parallel import limit_blas_threads

_SAMPLE_SEPARATOR = "\n---\n"
# BLAS threads wait for each other after every small product. While another program used one of two
# cores, they made a search of the bundled verse take three times as long.
_MIN_MULTITHREADED_OUTPUT_WEIGHTS = 1_000_000


@click.command(
    cls=ErrorReportingCommand,
    examples=[
        'textgen generate "Laurence went to dublin"',
        "textgen generate --model irish --form limerick --include rain",
        "textgen generate --rhyme ABAB --syllables 8,6 -n 3",
    ],
)
@click.argument("prompt", default="")
@model_flag
@click.option("-n", default=1, metavar="COUNT", help="The number of samples.")
@derive_flags(GenerationConfig)
@json_flag
def command(prompt: str, model: str | None, n: int, as_json: bool, **options: Any) -> None:
    """Continue PROMPT, or generate text without a prompt."""
    config = GenerationConfig(**drop_none(options))
    language_model = load_generator_with_progress(model, [prompt])
    generator = language_model.create_generator(prompt, config)
    weight_count = language_model.config.vocab_size * language_model.config.embedding_dim
    is_small = weight_count < _MIN_MULTITHREADED_OUTPUT_WEIGHTS and not language_model.base_name
    if is_small and generator.strategy.uses_shards:
        click.get_current_context().with_resource(limit_blas_threads(1))
    initial_notes = generator.notes
    write_notes(initial_notes)
    if n == 1 and not as_json:
        _stream_sample(generator, prompt)
    else:
        assert language_model.path is not None
        with _generate_samples(generator, language_model.path, n) as samples:
            _write_samples(generator, samples, as_json)
    write_notes(generator.notes[len(initial_notes) :])


def _stream_sample(generator: TextGenerator, prompt: str) -> None:
    pieces = generator.stream_text()
    first_piece = next(pieces, "")  # before the prompt is written, since it may raise an error
    write_text(prompt + first_piece, end="")
    for piece in pieces:
        write_text(piece, end="")
    write_text("")


@contextmanager
def _generate_samples(
    generator: TextGenerator, model_path: Path, sample_count: int
) -> Iterator[Iterator[Sample]]:
    """Yield an iterator of `sample_count` samples, which workers may load `model_path` for."""
    with ExitStack() as exit_stack:

        def map_shards(shards: list[Shard]) -> Iterator[Iterable[Sample]]:
            from textgen.cli.workers import map_in_processes

            return map_in_processes(generator, model_path, exit_stack, shards)

        samples = generator.generate_samples(sample_count, map_shards)
        if sample_count > 1 and sys.stderr.isatty():
            from textgen.cli.progress import track_items

            tracked_samples = track_items(samples, sample_count, "samples")
            samples = exit_stack.enter_context(closing(tracked_samples))
        yield samples


def _write_samples(generator: TextGenerator, samples: Iterable[Sample], as_json: bool) -> None:
    context = generator.context
    is_one_line_each = context.is_list_item and not context.config.num_lines
    for index, sample in enumerate(samples):
        if as_json:
            write_json(serialize_sample(sample))
        else:
            separator = "" if index == 0 or is_one_line_each else _SAMPLE_SEPARATOR
            write_text(separator + sample.text)
