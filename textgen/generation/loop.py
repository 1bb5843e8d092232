"""The token-level decoding loop, which every strategy uses.

At each step the predictor gives scores, score processors modify them, a selector chooses a token
for each row, and the constraints accept it, reject it or finish the hypothesis.
"""

from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import numpy as np

from textgen.cancellation import raise_if_cancelled
from textgen.generation.batch_ops import get_row_offsets
from textgen.generation.constraints.base import (
    AnyConstraint,
    CheckedTokens,
    ConstraintList,
    ConstraintStatus,
    FinishReason,
)
from textgen.generation.hypotheses import MIN_PROBABILITY, FinishedHypothesis, HypothesisBatch
from textgen.generation.resources import Predictor
from textgen.generation.samplers import TokenSelector
from textgen.generation.token_table import EncodedText, TokenTable
from textgen.text.vocabulary import UNKNOWN_ID

_MAX_BACKTRACK_TOKENS = 40


def run_to_completion[Result](generator: Generator[Any, None, Result]) -> Result:
    """Exhaust `generator` and return its return value."""
    try:
        while True:
            next(generator)
    except StopIteration as stop:
        return stop.value


class DecodingLoop:
    """Advances a batch of hypotheses one token at a time, until each has finished.

    Args:
        predictor: The model.
        token_table: The model's tokens.
        familiarity: Passed to `predictor.predict`.
    """

    def __init__(self, predictor: Predictor, token_table: TokenTable, familiarity: float) -> None:
        self._predictor = predictor
        self._token_table = token_table
        self._familiarity = familiarity

    def prefill(
        self, prompt: EncodedText, label_index: int | None, constraints: Sequence[AnyConstraint]
    ) -> HypothesisBatch:
        """Return a one-row batch after `prompt`, for `label_index`, under `constraints`."""
        constraint_list = ConstraintList(constraints)
        return HypothesisBatch(
            predictor_state=self._predictor.prefill(prompt.token_ids, label_index),
            constraints=constraint_list,
            constraint_states=constraint_list.create_states(prompt),
            initial_rows=np.zeros(1, int),
            token_ids=np.zeros((1, 0), np.int32),
            probabilities=np.zeros((1, 0), np.float32),
            length=0,
        )

    def add_constraints(
        self,
        batch: HypothesisBatch,
        constraints: Sequence[AnyConstraint],
        prompt: EncodedText,
        token_ids: Sequence[int] = (),
    ) -> HypothesisBatch:
        """Return the one-row `batch` with more `constraints`, whose states come last.

        The new constraints start after `prompt` and are advanced by `token_ids`.
        """
        added = ConstraintList(constraints)
        states: Sequence[Any] = added.create_states(prompt)
        for step_token_ids in np.array(token_ids, np.int64)[:, None]:
            states = _advance_states(added, states, step_token_ids)
        return batch._replace(
            constraints=ConstraintList([*batch.constraints.constraints, *constraints]),
            constraint_states=[*batch.constraint_states, *states],
        )

    def force_tokens(
        self, batch: HypothesisBatch, token_ids: Sequence[int]
    ) -> tuple[HypothesisBatch, list[float]]:
        """Return the one-row `batch` after `token_ids`, and the probability of each token.

        The constraints are advanced, but cannot reject the tokens.
        """
        batch = self._select_rows(batch, np.zeros(1, int))  # a copy, since steps work in place
        token_probabilities = []
        for step_token_ids in np.array(token_ids, np.int64)[:, None]:
            probabilities, _ = self._predictor.predict(batch.predictor_state)
            token_probabilities.append(probabilities.item(step_token_ids.item()))
            states = _advance_states(batch.constraints, batch.constraint_states, step_token_ids)
            predictor_state = self._predictor.decode_step(batch.predictor_state, step_token_ids)
            batch = batch._replace(predictor_state=predictor_state, constraint_states=states)
        return batch, token_probabilities

    def score_tokens(
        self, batch: HypothesisBatch, token_ids: np.ndarray, is_scored: np.ndarray
    ) -> np.ndarray:
        """Return the log-probability of each token of some continuations, or 0 if it is unscored.

        Args:
            batch: The one row that they continue.
            token_ids: (continuation_count, length), with any padding.
            is_scored: Has the same shape. The model runs only as far as its last true value.
        """
        rows = np.zeros(len(token_ids), int)
        state = self._predictor.reorder_state(batch.predictor_state, rows)
        log_probabilities = np.zeros(token_ids.shape)
        for position in range(np.flatnonzero(is_scored.any(0)).max(initial=-1) + 1):
            raise_if_cancelled()
            if position:
                state = self._predictor.decode_step(state, token_ids[:, position - 1].copy())
            rows = np.flatnonzero(is_scored[:, position])
            if len(rows):
                probabilities, _ = self._predictor.predict(state)
                selected = probabilities[rows, token_ids[rows, position]]
                log_probabilities[rows, position] = np.log(selected + MIN_PROBABILITY)
        return log_probabilities

    def predict_scores(self, batch: HypothesisBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictor's `(probabilities, scores)` for the next token of `batch`."""
        probabilities, scores = self._predictor.predict(batch.predictor_state, self._familiarity)
        scores[:, UNKNOWN_ID] = 0
        return probabilities, scores

    def extend_rows(
        self, batch: HypothesisBatch, checked: CheckedTokens, indices: np.ndarray
    ) -> HypothesisBatch:
        """Return a batch of the extensions of `batch` that are at `indices` of `checked`.

        It does not record their tokens, and `batch` remains usable.
        """
        assert checked.parent_rows is not None
        raise_if_cancelled()
        states = batch.constraints.reorder_states(checked.constraint_states, indices)
        parents = self._select_rows(batch, checked.parent_rows[indices], states)
        token_ids = checked.token_ids[indices]
        predictor_state = self._predictor.decode_step(parents.predictor_state, token_ids)
        return parents._replace(predictor_state=predictor_state)

    def extract_row(
        self, batch: HypothesisBatch, row: int, constraints: ConstraintList
    ) -> HypothesisBatch:
        """Return `row` of `batch` under `constraints` only, which undoes `add_constraints`."""
        states = batch.constraint_states[: len(constraints.constraints)]
        batch = batch._replace(constraints=constraints, constraint_states=states)
        return self._select_rows(batch, np.array([row]))

    def decode(
        self, start: HypothesisBatch, batch_size: int, max_new_tokens: int, selector: TokenSelector
    ) -> list[FinishedHypothesis]:
        """Return continuations of a hypothesis, in the order in which they finish.

        Args:
            start: A one-row batch, which is not modified.
            batch_size: The number of copies of `start` to decode.
            max_new_tokens: The limit on the length of each continuation.
            selector: Chooses the tokens.
        """
        return run_to_completion(self.iter_steps(start, batch_size, max_new_tokens, selector))

    def iter_steps(
        self, start: HypothesisBatch, batch_size: int, max_new_tokens: int, selector: TokenSelector
    ) -> Generator[HypothesisBatch, None, list[FinishedHypothesis]]:
        """Do the same as `decode`, and yield the unfinished hypotheses before each step."""
        initial_batch = self._select_rows(start, np.zeros(batch_size, int))._replace(
            initial_rows=np.arange(batch_size),
            token_ids=np.zeros((batch_size, max_new_tokens), np.int32),
            probabilities=np.ones((batch_size, max_new_tokens), np.float32),
            length=0,
        )
        can_backtrack = selector.allows_backtracking and not self._token_table.has_whole_word_tokens
        # A hypothesis that backtracks has its own length, so it continues later as its own batch.
        pending_batches = [initial_batch]
        # By `(initial_row, length)`, the tokens that started a banned word there.
        rejected_starts: dict[tuple[int, int], list[int]] = defaultdict(list)
        results = []
        while pending_batches:
            first_batch = pending_batches.pop()
            initial_row = int(first_batch.initial_rows[0])
            excluded_ids: Sequence[int] = rejected_starts[initial_row, first_batch.length]
            history = deque[HypothesisBatch](maxlen=_MAX_BACKTRACK_TOKENS if can_backtrack else 0)
            batch: HypothesisBatch | None = first_batch
            while batch is not None:
                raise_if_cancelled()
                yield batch
                history.append(batch)
                batch, finished = self._decode_step(batch, selector, excluded_ids)
                excluded_ids = ()
                for hypothesis in finished:
                    if can_backtrack and hypothesis.finish_reason == FinishReason.BANNED_WORD:
                        restart = self._rewind_last_word(hypothesis, history)
                        first_token_id = hypothesis.token_ids[restart.length]
                        rejected_starts[hypothesis.initial_row, restart.length].append(
                            first_token_id
                        )
                        pending_batches.append(restart)
                    else:
                        results.append(hypothesis)
        return results

    def _decode_step(
        self, batch: HypothesisBatch, selector: TokenSelector, excluded_ids: Sequence[int]
    ) -> tuple[HypothesisBatch | None, list[FinishedHypothesis]]:
        """Add one token to each row. Return the rows that continue, and those that finished."""
        constraints = batch.constraints
        probabilities, scores = self.predict_scores(batch)  # each is (batch_size, vocab_size)
        if excluded_ids:
            scores[:, excluded_ids] = 0
        states = constraints.process_scores(batch.constraint_states, scores)

        position = batch.length
        is_last_step = position + 1 == batch.token_ids.shape[1]
        check_tokens = partial(constraints.check_tokens, states, is_last_step)
        checked = selector.select_tokens(scores, check_tokens)
        next_token_ids = checked.token_ids
        if checked.parent_rows is None:  # sampling: token i extends row i
            flat_indices = next_token_ids
            if len(next_token_ids) > 1:
                flat_indices = next_token_ids + get_row_offsets(scores).ravel()
            batch.probabilities[:, position] = probabilities.take(flat_indices)
        else:  # beam search: a row can have any number of extensions
            batch = self._select_rows(batch, checked.parent_rows, checked.constraint_states)
            batch.probabilities[:, position] = probabilities[checked.parent_rows, next_token_ids]
        batch.token_ids[:, position] = next_token_ids

        states_after = checked.constraint_states
        finished = []
        if checked.statuses is not None:  # some rows end here
            finished_rows = np.flatnonzero(checked.statuses).tolist()
            finished = [_finish_hypothesis(batch, checked, row) for row in finished_rows]
            active_rows = np.flatnonzero(checked.statuses == ConstraintStatus.OK)
            selector.keep_rows(active_rows)
            if not len(active_rows):
                return None, finished
            states_after = constraints.reorder_states(states_after, active_rows)
            batch = self._select_rows(batch, active_rows, states_after)
            next_token_ids = next_token_ids[active_rows]

        next_batch = HypothesisBatch(
            self._predictor.decode_step(batch.predictor_state, next_token_ids),
            constraints,
            states_after,
            batch.initial_rows,
            batch.token_ids,
            batch.probabilities,
            position + 1,
        )
        return next_batch, finished

    def _select_rows(
        self,
        batch: HypothesisBatch,
        row_indices: np.ndarray,
        constraint_states: Sequence[Any] | None = None,
    ) -> HypothesisBatch:
        """Copy `row_indices` of `batch`. `constraint_states`, if given, are already selected."""
        if constraint_states is None:
            constraint_states = batch.constraints.reorder_states(
                batch.constraint_states, row_indices
            )
        return HypothesisBatch(
            predictor_state=self._predictor.reorder_state(batch.predictor_state, row_indices),
            constraints=batch.constraints,
            constraint_states=constraint_states,
            initial_rows=batch.initial_rows[row_indices],
            token_ids=batch.token_ids[row_indices],
            probabilities=batch.probabilities[row_indices],
            length=batch.length,
        )

    def _rewind_last_word(
        self, hypothesis: FinishedHypothesis, history: Sequence[HypothesisBatch]
    ) -> HypothesisBatch:
        """Return `hypothesis` as it was in `history` before its banned word.

        Rejecting only the token that terminates the word would produce a misspelling of it.
        """
        word_starts = np.flatnonzero(self._token_table.mark_word_starts(hypothesis.token_ids[:-1]))
        length = word_starts[-1] if len(word_starts) else 0
        batch = history[max(0, length - history[0].length)]
        row_indices = np.flatnonzero(batch.initial_rows == hypothesis.initial_row)
        return self._select_rows(batch, row_indices)


def _advance_states(
    constraints: ConstraintList, states: Sequence[Any], token_ids: np.ndarray
) -> Sequence[Any]:
    """Return the states after `token_ids`, ignoring the constraints' statuses."""
    checked = constraints.check_tokens(
        states, is_last_step=False, parent_rows=None, token_ids=token_ids
    )
    return checked.constraint_states


def _finish_hypothesis(
    batch: HypothesisBatch, checked: CheckedTokens, row: int
) -> FinishedHypothesis:
    """Return `row` of `batch`, whose token at index `batch.length` has a status other than OK."""
    assert checked.statuses is not None
    status = checked.statuses[row]
    length = batch.length + 1
    criterion = None
    if status & ConstraintStatus.REJECTED:  # the selector found no alternative
        finish_reason = FinishReason.STUCK
        length -= 1
    elif status & ConstraintStatus.FAILED:
        finish_reason = FinishReason.FAILED
    elif status & ConstraintStatus.BACKTRACK:
        finish_reason = FinishReason.BANNED_WORD
    else:
        criterion = batch.constraints.find_stopping_criterion(checked, row)
        finish_reason = criterion.finish_reason if criterion else FinishReason.LENGTH
    return FinishedHypothesis(
        token_ids=batch.token_ids[row, :length].copy(),
        probabilities=batch.probabilities[row, :length].copy(),
        finish_reason=finish_reason,
        stopping_criterion=criterion,
        initial_row=int(batch.initial_rows[row]),
    )
