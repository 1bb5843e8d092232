"""Sampling many short continuations for a search to choose among."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from textgen.generation.budget import compute_batch_size
from textgen.generation.constraints.base import AnyConstraint
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import FinishedHypothesis, GenerationState
from textgen.generation.samplers import Sampler
from textgen.generation.verse.pronunciation import split_words

_MAX_RETRIES = 3  # other candidates remain, so one that keeps being rejected is abandoned
_TEMPERATURE_INSTEAD_OF_ZERO = 0.5  # greedy candidates would all be the same


def create_candidate_sampler(context: GenerationContext, is_filtered: bool = True) -> Sampler:
    """Return a sampler that is random even if the request is greedy.

    Args:
        context: The request.
        is_filtered: Whether its `min_p`, `top_k` and `top_p` apply.
    """
    config = context.config
    if not is_filtered:
        config = replace(config, min_p=0, top_k=None, top_p=1)
    if not config.temperature:
        config = replace(config, temperature=_TEMPERATURE_INSTEAD_OF_ZERO)
    return Sampler(config, context.rng, context.stats, _MAX_RETRIES)


def sample_candidates(
    context: GenerationContext,
    state: GenerationState,
    constraints: Sequence[AnyConstraint],
    candidate_count: int,
    max_new_tokens: int,
) -> list[FinishedHypothesis]:
    """Sample continuations, and return those that are valid, without duplicates.

    Args:
        context: The request.
        state: The sample to continue.
        constraints: Constraints in addition to those of `state`.
        candidate_count: The number of continuations to sample.
        max_new_tokens: The limit on the length of each.
    """
    sampler = create_candidate_sampler(context)
    start = context.loop.add_constraints(state.batch, constraints, state.text)
    vocab_size = context.token_table.vocab_size
    max_batch_size = compute_batch_size(context.resources.settings, vocab_size, max_new_tokens)
    candidates: dict[bytes, FinishedHypothesis] = {}
    for offset in range(0, candidate_count, max_batch_size):
        batch_size = min(max_batch_size, candidate_count - offset)
        for hypothesis in context.loop.decode(start, batch_size, max_new_tokens, sampler):
            if hypothesis.is_valid:
                candidates[hypothesis.token_ids.tobytes()] = hypothesis
    return list(candidates.values())


def order_by_opening(
    context: GenerationContext, state: GenerationState, hypotheses: Sequence[FinishedHypothesis]
) -> list[FinishedHypothesis]:
    """Move the hypotheses that repeat an earlier one's first word to the end.

    Args:
        context: The request.
        state: The sample that they continue.
        hypotheses: Alternatives, best first.
    """
    use_counts: Counter[tuple[str, ...]] = Counter()

    def count_earlier_uses(hypothesis: FinishedHypothesis) -> int:
        text = context.token_table.decode(hypothesis.token_ids.tolist(), state.text)
        opening = tuple(split_words(text)[:1])
        use_counts[opening] += 1
        return use_counts[opening]

    return sorted(hypotheses, key=count_earlier_uses)
