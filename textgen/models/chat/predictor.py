"""A predictor that has read the earlier turns of a conversation."""

from typing import Any, cast

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.generation.profile import CorpusProfile
from textgen.models.interpolation import InterpolatedLM, InterpolatedState
from textgen.models.neural_lm import RecurrentLM


class HistoryLM(InterpolatedLM):
    """Reads `history` before every prompt. Constraints see only the prompt and the reply.

    Args:
        predictor: The model's own predictor.
        profile: The model's profile.
        history: The earlier turns. They have labels if `predictor.reads_speaker_labels`.
    """

    def __init__(
        self, predictor: InterpolatedLM, profile: CorpusProfile, history: TokenSequence
    ) -> None:
        super().__init__(predictor.neural_lm, predictor.ngram_lm, predictor.config, profile)
        self._history = history

    def prefill(self, token_ids: np.ndarray, label_index: int | None = None) -> InterpolatedState:
        sequence = self._build_sequence(token_ids, label_index)[-self._max_prompt_tokens :]
        if not self.reads_speaker_labels:
            return super().prefill(sequence.token_ids, label_index)
        neural_lm = cast(RecurrentLM, self.neural_lm)
        neural_state, features = neural_lm.prefill_sequence(sequence, label_index)
        return self._complete_state(neural_state, features, sequence.token_ids)

    def _build_sequence(self, token_ids: np.ndarray, label_index: int | None) -> TokenSequence:
        history = self._history
        all_ids = np.append(history.token_ids, token_ids).astype(np.int64)
        sequence = super()._build_sequence(all_ids, label_index)
        if history.label_ids is not None:
            label_ids: Any = sequence.label_ids
            label_ids[: len(history)] = history.label_ids
        return sequence
