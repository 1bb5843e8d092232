"""The states of decoding. A hypothesis is one candidate continuation of a prompt."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from textgen.generation.constraints.base import ConstraintList, FinishReason, StoppingCriterion
from textgen.generation.resources import PredictorState
from textgen.generation.token_table import EncodedText

MIN_PROBABILITY = 1e-37  # keeps logarithms and quotients finite in float32
_INVALID_REASONS = (FinishReason.STUCK, FinishReason.FAILED, FinishReason.BANNED_WORD)


class HypothesisBatch(NamedTuple):
    """Unfinished hypotheses that are all `length` tokens past the same prefix."""

    predictor_state: PredictorState
    constraints: ConstraintList
    constraint_states: Sequence[Any]
    initial_rows: np.ndarray  # (batch_size,), the row of the first step that each descends from
    token_ids: np.ndarray  # (batch_size, max_new_tokens)
    probabilities: np.ndarray  # (batch_size, max_new_tokens), the model's, of each token
    length: int


class FinishedHypothesis(NamedTuple):
    """The generated tokens of a hypothesis that has ended."""

    token_ids: np.ndarray
    probabilities: np.ndarray
    finish_reason: FinishReason
    stopping_criterion: StoppingCriterion[Any] | None = None  # the one that ended it
    initial_row: int = 0

    @property
    def is_valid(self) -> bool:
        """Whether it satisfies its constraints."""
        return self.finish_reason not in _INVALID_REASONS

    @property
    def log_probability(self) -> float:
        """The model's log-probability of its tokens."""
        return sum_log_probabilities(self.probabilities)


class GenerationState(NamedTuple):
    """One sample that is being generated a segment at a time."""

    batch: HypothesisBatch  # one row, positioned after `text`
    text: EncodedText  # the prompt and the generated tokens
    token_ids: list[int]  # the generated tokens only
    probabilities: list[float]

    def to_hypothesis(
        self,
        finish_reason: FinishReason,
        length: int | None = None,
        stopping_criterion: StoppingCriterion[Any] | None = None,
    ) -> FinishedHypothesis:
        """Return the first `length` generated tokens, or all, as ended by `finish_reason`."""
        token_ids = np.array(self.token_ids[:length], int)
        probabilities = np.array(self.probabilities[:length])
        return FinishedHypothesis(token_ids, probabilities, finish_reason, stopping_criterion)


def sum_log_probabilities(probabilities: np.ndarray) -> float:
    """Return the sum of the logarithms of `probabilities`, computed in float64."""
    return float(np.log(np.maximum(probabilities, MIN_PROBABILITY), dtype=np.float64).sum())
