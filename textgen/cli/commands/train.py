"""`textgen train`."""

import math
from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import derive_flags, drop_none
from textgen.cli.output import write_paragraph, write_text
from textgen.cli.shell import format_model_flag, quote_argument
from textgen.cli.training import get_command_start_time, monitor_training
from textgen.display.scores import explain_score
from textgen.models.language_model import Baseline, LanguageModel
from textgen.models.train import train
from textgen.models.training.options import TrainOptions

_SMALL_CORPUS_WORD_COUNT = 1_000_000  # below this, a pretrained base model is recommended
_MIN_REPORTED_FRACTION = 0.005  # a smaller fraction would be printed as 0%
_BASELINE_DESCRIPTIONS = {"base": "the base's alone", "ngram": "an n-gram baseline's"}


@click.command(
    cls=ErrorReportingCommand,
    examples=[
        "textgen train corpora/irish.txt",
        "textgen train corpora/irish.txt --level char --time 60",
        "textgen train corpora/irish.txt --base small",
    ],
)
@click.argument(
    "paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="PATH..."
)
@derive_flags(TrainOptions)
def command(paths: tuple[str, ...], **options: Any) -> None:
    """Train a generator on text files, tables, e-books, subtitles, chat logs or directories."""
    with monitor_training() as callback:
        start_time = get_command_start_time()
        model = train(paths, on_event=callback, start_time=start_time, **drop_none(options))
    if model.path is None:  # in a cluster, only the chief saves the model
        return
    write_text(f"Saved the model: {model.path}")
    _write_summary(model)
    example_arguments = "-n 10" if model.profile.is_list else '"Your first words"'
    model_flag = format_model_flag(model.path)
    write_text(f"\nNext: textgen generate {example_arguments}{model_flag}")
    if model.speakers:
        speaker = quote_argument(model.select_speaker(None))
        write_text(f"  or: textgen chat --label {speaker}{model_flag}")


def _write_summary(model: LanguageModel) -> None:
    report = model.report
    if model.baseline:
        write_text(_format_baseline_comparison(report["valid_loss"], model.baseline))
    overlap_fraction = report.get("repeated_share", 0)
    if overlap_fraction >= _MIN_REPORTED_FRACTION:
        effect = "which inflates the score" if report["repeats_scored"] else "and was not scored"
        write_text(f"{overlap_fraction:.0%} of held-out text also occurs in training, {effect}.")
    if explanation := explain_score(model.info()):
        write_paragraph(explanation)
    if _would_benefit_from_base(model):
        write_paragraph("For text that makes more sense, train again with --base small.")


def _format_baseline_comparison(validation_loss: float, baseline: Baseline) -> str:
    perplexity = math.exp(validation_loss)
    baseline_perplexity = math.exp(baseline.loss)
    improvement = 1 - perplexity / baseline_perplexity
    if abs(improvement) < _MIN_REPORTED_FRACTION:
        comparison = "about as well"
    elif improvement > 0:
        comparison = f"{improvement:.0%} better"
    else:
        comparison = f"{-improvement:.0%} worse"
    return (
        f"On held-out text its perplexity is {perplexity:.1f} and "
        f"{_BASELINE_DESCRIPTIONS[baseline.kind]} is {baseline_perplexity:.1f}:\n"
        f"it predicts the next token {comparison}."
    )


def _would_benefit_from_base(model: LanguageModel) -> bool:
    """Whether `model` was trained from scratch on a small English corpus."""
    max_token_count = _SMALL_CORPUS_WORD_COUNT * model.profile.tokens_per_100_words / 100
    if model.base_name or model.report["training_tokens"] >= max_token_count:
        return False
    return model.form is not None and model.form.is_english
