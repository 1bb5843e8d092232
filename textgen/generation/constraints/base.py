"""The interfaces of constraints, score processors and stopping criteria.

A `Constraint` tracks a state for each hypothesis and can reject tokens. Three subclasses each add a
capability: a `ScoreProcessor` changes the scores before a token is selected, a `StoppingCriterion`
finishes a hypothesis, and a `BranchingConstraint` proposes tokens to a search. A class may derive
from several.

A state is a `NamedTuple` whose fields have one row per hypothesis. For a single hypothesis, fields
and token ids of shape (batch_size,) are scalars instead: see `batch_ops.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, Final, NamedTuple

import numpy as np

from textgen.generation.batch_ops import PerRow, select_rows
from textgen.generation.token_table import EncodedText


class ConstraintStatus:
    """A constraint's response to a token, as bit flags that are combined with `|`.

    They are plain integers, not an `IntFlag`, because they are elements of NumPy arrays.
    """

    OK: Final = 0
    FINISHED: Final = 1  # the hypothesis ends with this token
    FAILED: Final = 2  # the hypothesis must be discarded
    BACKTRACK: Final = 4  # the word that this token terminates must be replaced
    REJECTED: Final = 8  # another token must be selected
    REJECTED_AS_COPY: Final = 16 | REJECTED  # because it would copy the training text


class FinishReason(StrEnum):
    """Why a hypothesis ended. `Sample.ended` holds the value."""

    FORM = "form"
    LENGTH = "length"
    LINES = "lines"
    SENTENCES = "sentences"
    STOP = "stop"
    ITEM = "item"
    ENDS_WITH = "ends_with"
    SUFFIX = "suffix"
    STUCK = "stuck"  # every token was rejected
    # The rest are internal, and never reach a `Sample`.
    SEGMENT = "segment"  # a line, sentence or phrase is complete, but the sample may continue
    FAILED = "failed"
    BANNED_WORD = "banned_word"


class Constraint[State](ABC):
    """A rule that is checked after each token."""

    # Whether `can_finish` applies at the end of each segment, or only at the end of the sample.
    applies_to_segments = True

    @abstractmethod
    def create_state(self, prompt: EncodedText) -> State:
        """Return the state of one hypothesis after `prompt`, which is never rejected."""

    @abstractmethod
    def advance_state(self, state: State, token_ids: PerRow) -> tuple[State, PerRow]:
        """Return the state after `token_ids`, and each row's `ConstraintStatus`.

        After a rejection, it is called again with the same `state` and other tokens.
        """

    def can_finish(self, state: State) -> PerRow:
        """Return whether each hypothesis may end in `state`."""
        return True

    def reorder_state(self, state: Any, row_indices: np.ndarray) -> State:
        """Return a copy of the rows `row_indices` of `state`."""
        return state._make([select_rows(field, row_indices) for field in state])


type AnyConstraint = Constraint[Any]


class ScoreProcessor[State](Constraint[State]):
    """A constraint that also changes the scores from which the next token is selected."""

    @abstractmethod
    def process_scores(self, state: State, scores: np.ndarray) -> State:
        """Modify `scores` in place, and return `state` with any decision that was made.

        Args:
            state: The state before the next token.
            scores: Unnormalized probabilities, with shape (batch_size, vocab_size).
        """


class StoppingCriterion[State](Constraint[State]):
    """A constraint that ends a hypothesis, by returning `ConstraintStatus.FINISHED`."""

    finish_reason: FinishReason

    def trim_text(self, text: str, last_piece: str) -> str:
        """Return the final text, from the `text` before the last token and that token's text."""
        return text + last_piece


class Branches(NamedTuple):
    """Tokens with which a search can extend some rows. Both arrays are (branch_count,)."""

    rows: np.ndarray
    token_ids: np.ndarray


class BranchProgress(NamedTuple):
    """How far hypotheses have followed the branches of some constraints."""

    completed_count: PerRow  # of the constraints that are satisfied
    depth: PerRow  # the tokens taken towards satisfying the others


class BranchingConstraint[State](Constraint[State]):
    """A constraint that proposes the tokens that lead to its final state, without forcing them."""

    @abstractmethod
    def list_branches(self, state: State, probabilities: np.ndarray) -> list[Branches]:
        """Return the tokens to try after `state`, given the model's `probabilities`."""

    def get_progress(self, state: State) -> BranchProgress:
        """Return how far each hypothesis has followed a branch that a search must not prune."""
        return BranchProgress(completed_count=0, depth=0)


def select_best_branches(
    probabilities: np.ndarray, rows: np.ndarray, token_ids: np.ndarray, count: int = 1
) -> Branches:
    """Pair each of `rows` with the `count` of `token_ids` that have the highest `probabilities`."""
    if not len(rows):
        return Branches(rows, rows)
    best_columns = (-probabilities[rows[:, None], token_ids]).argsort(1)[:, :count]
    return Branches(rows.repeat(best_columns.shape[1]), token_ids[best_columns.ravel()])


class CheckedTokens(NamedTuple):
    """Proposed next tokens, and the constraints' responses to them."""

    parent_rows: np.ndarray | None  # the row that each token extends; None if token i extends row i
    token_ids: np.ndarray  # (token_count,)
    constraint_states: Sequence[Any]  # after the tokens
    statuses: np.ndarray | None  # (token_count,), combined; None if all are OK
    statuses_by_constraint: Sequence[PerRow]


class ConstraintList:
    """Applies several `constraints` together. Its methods take a list with a state for each."""

    def __init__(self, constraints: Iterable[AnyConstraint]) -> None:
        self.constraints = list(constraints)
        self._score_processors = [
            (index, constraint)
            for index, constraint in enumerate(self.constraints)
            if isinstance(constraint, ScoreProcessor)
        ]
        self._stopping_criteria = [
            (index, constraint)
            for index, constraint in enumerate(self.constraints)
            if isinstance(constraint, StoppingCriterion)
        ]
        self.branching_constraints = [
            (index, constraint)
            for index, constraint in enumerate(self.constraints)
            if isinstance(constraint, BranchingConstraint)
        ]

    @np.errstate(over="ignore")  # hashes wrap around
    def create_states(self, prompt: EncodedText) -> list[Any]:
        """Return the states of one hypothesis after `prompt`."""
        return [constraint.create_state(prompt) for constraint in self.constraints]

    def reorder_states(self, states: Sequence[Any], row_indices: np.ndarray) -> list[Any]:
        """Return a copy of the rows `row_indices` of `states`."""
        return [
            constraint.reorder_state(state, row_indices)
            for constraint, state in zip(self.constraints, states, strict=True)
        ]

    def process_scores(self, states: Sequence[Any], scores: np.ndarray) -> list[Any]:
        """Apply each score processor to `scores` in place, and return the updated `states`."""
        updated_states = list(states)
        for index, processor in self._score_processors:
            updated_states[index] = processor.process_scores(states[index], scores)
        return updated_states

    @np.errstate(over="ignore")
    def check_tokens(
        self,
        states: Sequence[Any],
        is_last_step: bool,
        parent_rows: np.ndarray | None,
        token_ids: np.ndarray,
    ) -> CheckedTokens:
        """Advance every constraint by one token per hypothesis.

        Args:
            states: The states before the tokens.
            is_last_step: Whether the hypotheses reach their maximum length with these tokens.
            parent_rows: The row that each token extends, or None if token i extends row i.
            token_ids: The proposed tokens.
        """
        if parent_rows is not None:
            states = self.reorder_states(states, parent_rows)
        row_token_ids = token_ids[0] if len(token_ids) == 1 else token_ids
        next_states = []
        statuses_by_constraint = []
        combined: PerRow = ConstraintStatus.FINISHED if is_last_step else ConstraintStatus.OK
        for constraint, state in zip(self.constraints, states, strict=True):
            next_state, status = constraint.advance_state(state, row_token_ids)
            next_states.append(next_state)
            statuses_by_constraint.append(status)
            combined = combined | status

        statuses = None
        if combined.any() if isinstance(combined, np.ndarray) else combined:
            statuses = np.zeros(len(token_ids), np.int64) | combined
            self._reject_premature_finishes(statuses, next_states, statuses_by_constraint)
        return CheckedTokens(parent_rows, token_ids, next_states, statuses, statuses_by_constraint)

    def find_stopping_criterion(
        self, checked: CheckedTokens, row: int
    ) -> StoppingCriterion[Any] | None:
        """Return the first criterion that finished `row` of `checked`, if any did."""
        for index, criterion in self._stopping_criteria:
            status = checked.statuses_by_constraint[index]
            if status[row] if isinstance(status, np.ndarray) else status:
                return criterion
        return None

    def _reject_premature_finishes(
        self, statuses: np.ndarray, states: Sequence[Any], statuses_by_constraint: Sequence[PerRow]
    ) -> None:
        """Mark in `statuses` the tokens that would finish a hypothesis in a non-final state."""
        is_finishing = statuses == ConstraintStatus.FINISHED
        if not is_finishing.any():
            return
        ends_sample = is_finishing.copy()
        for index, criterion in self._stopping_criteria:
            if criterion.finish_reason == FinishReason.SEGMENT:
                ends_sample &= statuses_by_constraint[index] == ConstraintStatus.OK
        for constraint, state in zip(self.constraints, states, strict=True):
            if (can_finish := constraint.can_finish(state)) is not True:
                is_checked = is_finishing if constraint.applies_to_segments else ends_sample
                statuses[is_checked & np.logical_not(can_finish)] |= ConstraintStatus.REJECTED
