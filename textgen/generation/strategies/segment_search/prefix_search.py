"""A stochastic beam search over the tokens of one segment.

At each step, each prefix is extended by a few sampled tokens and by those that the constraints
propose. Every extension that finishes the segment is a candidate, and the best of the others
continue. No token is forced, and the model never runs twice on the same prefix.
"""

import math
from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from textgen.generation.batch_ops import count_earlier_equal
from textgen.generation.constraints.base import (
    Branches,
    BranchProgress,
    CheckedTokens,
    ConstraintStatus,
    FinishReason,
    StoppingCriterion,
    select_best_branches,
)
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import MIN_PROBABILITY, FinishedHypothesis, HypothesisBatch
from textgen.generation.samplers import Sampler
from textgen.generation.strategies.segment_search.history import Words
from textgen.generation.strategies.segment_search.scoring.scorer import PrefixScores, SegmentScorer

_MAX_SAMPLES_PER_PREFIX = 12  # while the beam is filling
_MAX_DRAWS = 3  # for the first step
_MAX_REJECTED_MASS = 0.8  # of the scores, above which the first tokens are drawn again
# If no prefix has finished this many steps before the limit, each also tries closing punctuation.
_CLOSING_STEPS = 12
_CLOSING_BRANCHES = 6
_MAX_CANDIDATES = 16  # each keeps the model's state for a whole batch in memory
# In nats, for each better prefix with the same first word. It keeps the beam diverse.
_SHARED_OPENING_PENALTY = 0.4
_PRUNING_MARGIN = 5  # in nats below the best candidate, at which a prefix is dropped
_PHRASE_BONUS = 4  # for each optional phrase that a candidate contains


class Candidate(NamedTuple):
    """A complete segment.

    Attributes:
        score: Its final score.
        words: Its words, including any that are in the prompt.
        hypothesis: Its generated tokens.
        batch: The batch from before its last token.
        row: Its row of `batch`.
    """

    score: float
    words: Words
    hypothesis: FinishedHypothesis
    batch: HypothesisBatch
    row: int


class _Prefixes(NamedTuple):
    """Prefixes of equal length, with one row each."""

    scores: PrefixScores
    token_ids: np.ndarray  # (prefix_count, length)
    probabilities: np.ndarray  # (prefix_count, length)


class _Extensions(NamedTuple):
    """The prefixes of one step that the constraints accept."""

    prefixes: _Prefixes
    parent_batch: HypothesisBatch
    parent_rows: np.ndarray
    checked_indices: np.ndarray  # into the step's `CheckedTokens`
    is_finished: np.ndarray
    progress: BranchProgress


class _Segment(NamedTuple):
    """A finished extension. Only the best become a `Candidate`."""

    score: float
    priority: float
    extensions: _Extensions
    row: int


class PrefixSearch:
    """Searches for one segment.

    Args:
        context: The request.
        sampler: Draws the tokens that extend each prefix.
        scorer: Ranks the prefixes and the candidates.
        beam_width: The number of prefixes that continue at each step.
        max_new_tokens: The limit on the length of a candidate.
        max_words: Once there is a candidate, a prefix with more words is dropped.
    """

    def __init__(
        self,
        context: GenerationContext,
        sampler: Sampler,
        scorer: SegmentScorer,
        beam_width: int,
        max_new_tokens: int,
        max_words: float,
    ) -> None:
        self._loop = context.loop
        self._token_table = context.token_table
        settings = context.resources.settings
        self._min_sample_count = settings.min_samples_per_prefix
        widening = max(1, beam_width / settings.segment_beam_width)
        self._beam_margin = settings.segment_beam_margin * widening
        self._sampler = sampler
        self._scorer = scorer
        self._beam_width = beam_width
        self._max_new_tokens = max_new_tokens
        self._max_words = max_words

    def find_candidates(self, batch: HypothesisBatch) -> list[Candidate]:
        """Return the best segments that continue the one-row `batch`, best first."""
        prefixes = _Prefixes(self._scorer.initial_scores, np.zeros((1, 0), int), np.zeros((1, 0)))
        prefix_rows = np.zeros(1, int)  # the row of `prefixes` for each row of `batch`
        segments: list[_Segment] = []
        for length in range(self._max_new_tokens):
            must_close = not segments and length >= self._max_new_tokens - _CLOSING_STEPS
            checked, probabilities = self._propose_extensions(batch, length == 0, must_close)
            if not len(probabilities):
                break
            extensions = self._extend_prefixes(prefixes, prefix_rows, batch, checked, probabilities)
            segments += self._score_segments(extensions)
            segments = nlargest(_MAX_CANDIDATES, segments, key=attrgetter("score"))

            prefixes = extensions.prefixes
            is_active = ~extensions.is_finished
            if segments:
                is_active &= prefixes.scores.priority > segments[0].priority - _PRUNING_MARGIN
                is_active &= prefixes.scores.complete.word_count <= self._max_words
            if not np.count_nonzero(is_active):
                break
            prefix_rows = self._select_extensions(extensions, is_active.nonzero()[0])
            batch = self._loop.extend_rows(batch, checked, extensions.checked_indices[prefix_rows])
        return [self._build_candidate(segment) for segment in segments]

    def _propose_extensions(
        self, batch: HypothesisBatch, is_first_step: bool, must_close: bool
    ) -> tuple[CheckedTokens, np.ndarray]:
        """Return the distinct tokens to try after the rows of `batch`, and their probabilities."""
        probabilities, scores = self._loop.predict_scores(batch)
        states = batch.constraints.process_scores(batch.constraint_states, scores)
        proposed = _list_constraint_branches(batch, states, probabilities)
        if must_close:
            all_rows = np.arange(len(scores))
            closing_ids = self._token_table.closing_token_ids
            proposed.append(select_best_branches(scores, all_rows, closing_ids, _CLOSING_BRANCHES))
        sample_count = min(self._beam_width // len(scores), _MAX_SAMPLES_PER_PREFIX)
        sample_count = max(sample_count, self._min_sample_count)
        for _ in range(_MAX_DRAWS):
            all_branches = [self._sampler.draw_branches(scores, sample_count), *proposed]
            rows, token_ids = map(np.concatenate, zip(*all_branches, strict=True))
            flat_indices = sorted(set((rows * scores.shape[1] + token_ids).tolist()))
            rows, token_ids = np.divmod(np.array(flat_indices, np.int64), scores.shape[1])
            if not len(rows):
                return CheckedTokens(rows, token_ids, states, None, ()), np.zeros(0)
            checked = batch.constraints.check_tokens(states, False, rows, token_ids)
            if checked.statuses is None or not is_first_step:
                break
            is_rejected = checked.statuses > ConstraintStatus.FINISHED
            if scores[rows, token_ids] @ is_rejected <= _MAX_REJECTED_MASS * scores.sum():
                break
            # The sampler's filters are relative to the best token, and so hid the alternatives.
            scores[rows[is_rejected], token_ids[is_rejected]] = 0
        return checked, probabilities[rows, token_ids].astype(float)

    def _extend_prefixes(
        self,
        prefixes: _Prefixes,
        prefix_rows: np.ndarray,
        batch: HypothesisBatch,
        checked: CheckedTokens,
        probabilities: np.ndarray,
    ) -> _Extensions:
        """Score the accepted tokens of `checked`.

        Args:
            prefixes: The extensions of the previous step.
            prefix_rows: The row of `prefixes` for each row of `batch`.
            batch: The rows that `checked` extends.
            checked: The proposed tokens.
            probabilities: The model's probability of each of them.
        """
        assert checked.parent_rows is not None
        statuses = checked.statuses
        if statuses is None:
            statuses = np.zeros(len(probabilities), int)
        indices = (statuses <= ConstraintStatus.FINISHED).nonzero()[0]
        parent_rows = checked.parent_rows[indices]
        token_ids = checked.token_ids[indices]
        probabilities = probabilities[indices]

        rows = prefix_rows[parent_rows]
        log_probabilities = np.log(probabilities + MIN_PROBABILITY)
        parent_scores = prefixes.scores.select_rows(rows)
        extended = _Prefixes(
            self._scorer.add_tokens(parent_scores, token_ids, log_probabilities),
            _append_column(prefixes.token_ids.take(rows, 0), token_ids),
            _append_column(prefixes.probabilities.take(rows, 0), probabilities),
        )
        is_finished = statuses[indices] == ConstraintStatus.FINISHED
        progress = _sum_progress(batch, checked, indices)
        return _Extensions(extended, batch, parent_rows, indices, is_finished, progress)

    def _score_segments(self, extensions: _Extensions) -> Iterator[_Segment]:
        """Yield the finished `extensions` that the scorer does not reject."""
        scores = extensions.prefixes.scores
        for row in extensions.is_finished.nonzero()[0].tolist():
            phrase_count = extensions.progress.completed_count.item(row)
            score = self._scorer.score_segment(scores, row) + _PHRASE_BONUS * phrase_count
            if score > -math.inf:
                yield _Segment(score, scores.priority.item(row), extensions, row)

    def _build_candidate(self, segment: _Segment) -> Candidate:
        extensions = segment.extensions
        row = segment.row
        scores, token_ids, probabilities = extensions.prefixes
        return Candidate(
            score=segment.score,
            words=self._scorer.get_words(scores, row),
            hypothesis=FinishedHypothesis(token_ids[row], probabilities[row], FinishReason.SEGMENT),
            batch=extensions.parent_batch,
            row=extensions.parent_rows.item(row),
        )

    def _select_extensions(self, extensions: _Extensions, rows: np.ndarray) -> np.ndarray:
        """Return the best `rows` of `extensions`, equally many for each stage of their progress.

        A prefix that has taken a branch would otherwise lose to those that have yet to.
        """
        scores = extensions.prefixes.scores
        rows = rows[(-scores.priority[rows]).argsort(kind="stable")]
        depths = extensions.progress.depth[rows]
        stages = 2 * extensions.progress.completed_count[rows] + (depths > 0)
        openings = self._scorer.identify_openings(scores)[rows] * (stages.max() + 1) + stages
        losses = _SHARED_OPENING_PENALTY * count_earlier_equal(openings) - scores.priority[rows]
        order = np.lexsort((rows, losses, -depths, -stages))
        interleaved = count_earlier_equal(stages[order]).argsort(kind="stable")
        selected = order[interleaved[: self._beam_width]]
        priorities = scores.priority[rows[selected]]
        return rows[selected[_mark_within_margin(priorities, stages[selected], self._beam_margin)]]


def _mark_within_margin(priorities: np.ndarray, stages: np.ndarray, margin: float) -> np.ndarray:
    """Return whether each of `priorities` is within `margin` of the highest of its `stages`."""
    best_by_stage = np.full(stages.max() + 1, -np.inf)
    np.maximum.at(best_by_stage, stages, priorities)
    return priorities >= best_by_stage[stages] - margin


def _append_column(matrix: np.ndarray, column: np.ndarray) -> np.ndarray:
    return np.concatenate([matrix, column[:, None]], axis=1)


def _list_constraint_branches(
    batch: HypothesisBatch, states: Sequence[Any], probabilities: np.ndarray
) -> list[Branches]:
    """Return what the constraints propose. An ending is kept only where all of them allow it."""
    can_finish = np.ones(len(probabilities), bool)
    for constraint, state in zip(batch.constraints.constraints, states, strict=True):
        if constraint.applies_to_segments:
            can_finish &= constraint.can_finish(state)

    all_branches = []
    for index, constraint in batch.constraints.branching_constraints:
        is_ending = isinstance(constraint, StoppingCriterion)
        for branches in constraint.list_branches(states[index], probabilities):
            if is_ending and len(branches.rows):
                is_kept = can_finish[branches.rows]
                branches = Branches(branches.rows[is_kept], branches.token_ids[is_kept])
            all_branches.append(branches)
    return all_branches


def _sum_progress(
    batch: HypothesisBatch, checked: CheckedTokens, indices: np.ndarray
) -> BranchProgress:
    """Return the progress over all constraints of `batch`, for `indices` of `checked`."""
    completed_counts = np.zeros(len(checked.token_ids), int)
    depths = completed_counts.copy()
    for index, constraint in batch.constraints.branching_constraints:
        progress = constraint.get_progress(checked.constraint_states[index])
        completed_counts += progress.completed_count
        depths += progress.depth
    return BranchProgress(completed_counts[indices], depths[indices])
