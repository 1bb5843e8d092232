"""What a model's score means, for a reader who does not know the term."""

import math
from collections.abc import Mapping
from typing import Any

from textgen.storage.schema import GENERATOR

RECALL_EXPLANATION = "Recall is how many of a label's texts the model finds."
CLASS_METRICS_EXPLANATION = (
    "Precision is how often a label is correct when the model predicts it. "
    f"{RECALL_EXPLANATION} F1 is high only if both are, and macro F1 is its average "
    "over the labels."
)
AUC_EXPLANATION = (
    "An AUC of 1 separates the two labels perfectly, and 0.5 is no better than random."
)
_TOKEN_NOUN_BY_LEVEL = {"word": "word", "subword": "word piece", "char": "character"}


def explain_score(info: Mapping[str, Any]) -> str | None:
    """Explain the held-out score in a model's `info()`, or return None if it has no score."""
    if "valid_loss" not in info:
        return None
    if info["kind"] == GENERATOR:
        return explain_perplexity(math.exp(info["valid_loss"]), info["level"], "held-out text")
    return explain_accuracy(info["valid_accuracy"])


def explain_perplexity(perplexity: float, level: str, text_description: str) -> str:
    """Explain a generator's `perplexity`.

    Args:
        perplexity: The score.
        level: The generator's token level.
        text_description: The text that was scored, such as "this text".
    """
    noun = _TOKEN_NOUN_BY_LEVEL[level]
    return (
        f"A perplexity of {perplexity:,.1f} means that, reading {text_description}, the model is "
        f"as unsure of each next {noun} as if it had to pick from about {perplexity:,.0f} equally "
        "likely ones. The lower it is, the better the model knows the style. It does not say "
        "whether the model's writing makes sense, and two scores are comparable only for the same "
        "text and token level."
    )


def explain_accuracy(accuracy: float) -> str:
    """Explain a classifier's `accuracy`."""
    return (
        f"An accuracy of {accuracy:.1%} means that the model labels about {100 * accuracy:.0f} of "
        "every 100 such texts correctly."
    )
