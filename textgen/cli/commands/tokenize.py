"""`textgen tokenize`."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import declare_flag, derive_flags, drop_none, json_flag
from textgen.cli.output import write_json, write_table, write_text
from textgen.cli.schemas import VECTORISER_SCHEMA
from textgen.errors import TextgenError
from textgen.options import OptionGroup, get_option_specs
from textgen.text.escapes import escape_to_single_line
from textgen.text.files import read_text
from textgen.text.sequences import PADDING_SIDES, build_prefix_sequences, pad_sequences
from textgen.text.standardiser import Standardiser
from textgen.text.tokenizers import TOKEN_LEVELS
from textgen.text.vectoriser import MATRIX_MODES, Vectoriser
from textgen.training.options import RunOptions

_MAX_LISTED_TOKENS = 20
# The flags that are passed on to `Vectoriser` and to `pad_sequences`, by parameter name.
_VECTORISER_PARAMETERS = ("level", "max_words", "oov_token", "ngrams", "hash_size")
_PADDING_PARAMETERS = ("length", "padding", "truncating", "value")


@click.command(
    cls=ErrorReportingCommand, examples=["textgen tokenize corpora/irish.txt --prefixes --pad 10"]
)
@click.argument("file", type=click.Path())
@declare_flag(
    "--level",
    type=click.Choice(TOKEN_LEVELS),
    default="word",
    help="The token level. [default: word]",
    group=OptionGroup.TOKENS,
)
@declare_flag(
    "--max-words", type=int, metavar="N", help="Use only ids below N.", group=OptionGroup.TOKENS
)
@declare_flag(
    "--oov-token",
    metavar="T",
    help="Replaces out-of-vocabulary tokens, with id 1.",
    group=OptionGroup.TOKENS,
)
@declare_flag(
    "--ngrams",
    type=int,
    metavar="N",
    help="Include n-grams of up to N tokens.",
    group=OptionGroup.TOKENS,
)
@declare_flag(
    "--hash",
    "hash_size",
    type=int,
    metavar="N",
    help="Hash tokens to ids below N.",
    group=OptionGroup.TOKENS,
)
@click.option("--prefixes", is_flag=True, help="Output every prefix of each line.")
@declare_flag(
    "--pad",
    "length",
    type=int,
    metavar="N",
    help="Pad or truncate to N ids.",
    group=OptionGroup.PADDING,
)
@declare_flag(
    "--padding",
    type=click.Choice(PADDING_SIDES),
    help="The side to pad. [default: pre]",
    group=OptionGroup.PADDING,
)
@declare_flag(
    "--truncating",
    type=click.Choice(PADDING_SIDES),
    help="The side to truncate. [default: pre]",
    group=OptionGroup.PADDING,
)
@declare_flag(
    "--pad-value",
    "value",
    type=int,
    metavar="N",
    help="The padding id. [default: 0]",
    group=OptionGroup.PADDING,
)
@click.option("--decode", is_flag=True, help="Also decode the ids to text.")
@click.option(
    "--matrix", "mode", type=click.Choice(MATRIX_MODES), help="Also output a bag-of-words matrix."
)
@derive_flags(Standardiser, default_descriptions={"strip_punctuation": "strip at word level"})
@derive_flags(RunOptions, ["encoding"])
@json_flag
def command(
    file: str,
    prefixes: bool,
    decode: bool,
    mode: str | None,
    encoding: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Convert each line of FILE to token ids, like Keras's legacy Tokenizer."""
    lines = _read_lines(file, encoding)
    vectoriser = _fit_vectoriser(lines, options)
    sequences = vectoriser.sequences(lines)
    if prefixes:
        sequences = build_prefix_sequences(sequences)

    decodable_sequences = sequences
    padding_options = _select_options(options, _PADDING_PARAMETERS)
    if padding_options:
        # For decoding, pad with zeros, since another padding value may be a token's id.
        zero_padding_options: dict[str, Any] = padding_options | {"value": 0}
        decodable_sequences = pad_sequences(sequences, **zero_padding_options).tolist()
        sequences = pad_sequences(sequences, **padding_options).tolist()

    record = VECTORISER_SCHEMA.serialize(vectoriser)
    record["sequences"] = sequences
    if decode:
        record["texts"] = vectoriser.texts(decodable_sequences)
    if mode:
        record["matrix"] = vectoriser.matrix(lines, mode).tolist()

    if as_json:
        write_json(record)
    else:
        _write_vocabulary(vectoriser)
        _write_sections(record)


def _read_lines(path: str, encoding: str | None) -> list[str]:
    text = read_text(path, encoding)
    if not text.strip():
        raise TextgenError(f"{path} is empty: it contains no text.")
    return text.removesuffix("\n").split("\n")


def _fit_vectoriser(lines: list[str], options: dict[str, Any]) -> Vectoriser:
    standardiser_options = _select_options(options, get_option_specs(Standardiser))
    standardiser_options.setdefault("strip_punctuation", options["level"] == "word")
    standardiser = Standardiser(**standardiser_options)
    vectoriser_options = _select_options(options, _VECTORISER_PARAMETERS)
    return Vectoriser(lines, standardiser=standardiser, **vectoriser_options)


def _select_options(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return the `options` with these `names`, without those whose flag was omitted."""
    return drop_none({name: options[name] for name in names})


def _write_vocabulary(vectoriser: Vectoriser) -> None:
    rows = []
    for token, token_id in islice(vectoriser.vocabulary.items(), _MAX_LISTED_TOKENS):
        token_count = vectoriser.word_counts.get(token, 0)
        line_count = vectoriser.document_counts.get(token, 0)
        rows.append((token_id, escape_to_single_line(token), token_count, line_count))
    title = f"The most frequent of {len(vectoriser.vocabulary):,} tokens (--json gives all)"
    write_table(["id", "token", "count", "lines"], rows, title)


def _write_sections(record: dict[str, Any]) -> None:
    write_text("\nSequences")
    for token_ids in record["sequences"]:
        write_text(" ".join(map(str, token_ids)))
    if "matrix" in record:
        write_text("\nMatrix")
        for row in record["matrix"]:
            write_text(" ".join([f"{weight:.4g}" for weight in row]))
    if "texts" in record:
        write_text("\n".join(["\nTexts", *record["texts"]]))
