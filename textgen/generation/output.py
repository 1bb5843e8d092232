"""Converting finished hypotheses to the samples that the user receives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textgen.data.labels import Label
from textgen.generation.constraints.base import FinishReason
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import FinishedHypothesis, GenerationState, sum_log_probabilities
from textgen.text.vocabulary import NEWLINE_ID


@dataclass(frozen=True)
class Sample:
    """A generated text.

    Attributes:
        text: The prompt exactly as it was given, followed by the continuation and any suffix.
        tokens: The number of generated tokens.
        log_probability: The model's log-probability of those tokens, before any sampling filter.
        ended: "form", "length", "lines", "sentences", "stop", "item", "ends_with", "suffix" or
            "stuck".
        label: The label that the text was conditioned on, if any, or the speaker of a reply.
    """

    text: str
    tokens: int
    log_probability: float
    ended: str
    label: Label | None = None


def build_sample(
    context: GenerationContext,
    hypothesis: FinishedHypothesis,
    label_index: int | None,
    prefix: GenerationState | None = None,
) -> Sample:
    """Decode a hypothesis into a `Sample`.

    Args:
        context: The request.
        hypothesis: The last tokens of the sample.
        label_index: The label that they were conditioned on.
        prefix: The tokens that were generated before them, if there are any.
    """
    token_ids = hypothesis.token_ids.tolist()
    probabilities = hypothesis.probabilities
    if prefix is not None:
        token_ids = [*prefix.token_ids, *token_ids]
        probabilities = np.append(prefix.probabilities, probabilities)

    continuation = context.token_table.decode(token_ids, context.prompt)
    if hypothesis.stopping_criterion:
        before_last_token = context.token_table.decode(token_ids[:-1], context.prompt)
        last_piece = continuation[len(before_last_token) :]
        continuation = hypothesis.stopping_criterion.trim_text(before_last_token, last_piece)
        if continuation == before_last_token and token_ids[-1] != NEWLINE_ID:
            # The last token was only lookahead for the criterion, so it is not counted.
            token_ids = token_ids[:-1]
            probabilities = probabilities[:-1]

    if token_ids and (rescore_continuation := context.resources.rescore_continuation):
        prompt_ids = context.prompt.token_ids
        probabilities = rescore_continuation(prompt_ids, np.array(token_ids), label_index)

    label = None if label_index is None else context.profile.labels[label_index]
    if context.reply:
        label = context.reply.speaker
        continuation = continuation.strip()
    finish_reason = hypothesis.finish_reason if hypothesis.is_valid else FinishReason.STUCK
    return Sample(
        text=context.prompt.text + continuation,
        tokens=len(token_ids),
        log_probability=sum_log_probabilities(probabilities),
        ended=finish_reason.value,
        label=label,
    )


def join_list_items(items: Sequence[Sample]) -> Sample:
    """Return one sample that has each of `items` on its own line."""
    return Sample(
        text="\n".join(item.text for item in items),
        tokens=sum(item.tokens for item in items),
        log_probability=sum(item.log_probability for item in items),
        ended=FinishReason.LINES.value,
        label=items[0].label,
    )
