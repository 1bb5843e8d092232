"""Token selectors, which choose the next tokens from the scores: sampling and beam search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from textgen.generation.batch_ops import compute_row_maxima
from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.base import Branches, CheckedTokens, ConstraintStatus
from textgen.generation.hypotheses import MIN_PROBABILITY

_NOISE_BUFFER_SIZE = 4096  # drawn at once, since each call of the generator has a fixed cost
_NOISE_OFFSET = 110  # with the next constant, keeps log(score) + noise above zero
_GUMBEL_OFFSET = 4
_KEPT_TOKEN_SCALE = np.float32(1e24)  # ranks every token that passes the filters above the rest
_JUST_BELOW_ONE = 0.999999  # makes a threshold inclusive

# `ConstraintList.check_tokens` for the current step, called with `(parent_rows, token_ids)`.
type TokenChecker = Callable[[np.ndarray | None, np.ndarray], CheckedTokens]


class TokenSelector(Protocol):
    """Chooses the tokens with which `DecodingLoop` extends its hypotheses."""

    # Whether a hypothesis with a banned word restarts before that word, instead of being dropped.
    allows_backtracking: bool

    def select_tokens(self, scores: np.ndarray, check_tokens: TokenChecker) -> CheckedTokens:
        """Return the result of `check_tokens` for the chosen tokens.

        `scores` has shape (batch_size, vocab_size), and may be overwritten.
        """

    def keep_rows(self, row_indices: np.ndarray) -> None:
        """Record that, of the tokens last selected, only `row_indices` continue."""


@dataclass(slots=True)
class SamplingStats:
    """Counts of the tokens that one request has sampled."""

    token_count: int = 0
    rejected_copy_count: int = 0  # first draws that would have copied the training text


def compute_top_k_threshold(scores: np.ndarray, top_k: int) -> np.ndarray:
    """Return the `top_k`-th largest of each row of `scores`, with shape (batch_size, 1)."""
    index = max(0, scores.shape[1] - top_k)
    return np.partition(scores, index, axis=1)[:, index, None]


def compute_top_p_threshold(
    scores: np.ndarray, top_p: float, temperature: float, top_k: int | None
) -> np.ndarray:
    """Return the smallest score in each row's `top_p` nucleus, with shape (batch_size, 1).

    The nucleus is taken from the `top_k` largest `scores`, after applying `temperature`.
    """
    sorted_scores = np.sort(scores, axis=1)[:, ::-1][:, :top_k]
    relative_scores = sorted_scores / (sorted_scores[:, :1] + MIN_PROBABILITY)
    cumulative_mass = (relative_scores ** (1 / temperature)).cumsum(1)
    last_indices = (cumulative_mass < top_p * cumulative_mass[:, -1:]).sum(1, keepdims=True)
    return np.take_along_axis(sorted_scores, last_indices, 1)


class Sampler:
    """Draws a token for each row, and replaces a rejected token with that row's next best draw.

    This has the same distribution as masking the rejected tokens first, but it usually checks one
    token per row instead of the whole vocabulary.

    Args:
        config: Supplies `temperature`, `top_k`, `top_p` and `min_p`.
        rng: The source of noise.
        stats: Updated at each step.
        max_retries: The rejected tokens per step after which a hypothesis is abandoned. With None,
            every token is tried, and a banned word causes backtracking.
    """

    def __init__(
        self,
        config: GenerationConfig,
        rng: np.random.Generator,
        stats: SamplingStats,
        max_retries: int | None = None,
    ) -> None:
        self.allows_backtracking = max_retries is None
        self._config = config
        self._rng = rng
        self._stats = stats
        self._max_retries = max_retries
        # `min_p` applies after temperature. This is the equivalent ratio before it.
        self._min_score_ratio = config.min_p**config.temperature
        self._noise_buffer = np.zeros(0, np.float32)

    def select_tokens(self, scores: np.ndarray, check_tokens: TokenChecker) -> CheckedTokens:
        if self._config.temperature:
            self._add_gumbel_noise(scores)
        checked = check_tokens(None, scores.argmax(1))
        self._stats.token_count += len(scores)
        if checked.statuses is None:
            return checked
        copy_flags = ConstraintStatus.REJECTED_AS_COPY
        is_copy = (checked.statuses & copy_flags) == copy_flags
        self._stats.rejected_copy_count += int(np.count_nonzero(is_copy))
        return self._replace_rejected_tokens(checked, scores, check_tokens)

    def keep_rows(self, row_indices: np.ndarray) -> None:
        pass

    def draw_branches(self, scores: np.ndarray, count: int) -> Branches:
        """Draw up to `count` distinct tokens for each row of `scores`.

        A token that the filters exclude is never drawn. The temperature must be above zero.
        """
        indices, keys = self._draw_keys(scores)
        rows, token_ids = np.divmod(indices, scores.shape[1])  # `rows` is sorted
        # By row and then by descending key. It is several times as fast as `np.lexsort`.
        order = (rows * (2.0 * float(np.abs(keys).max(initial=0)) + 1) - keys).argsort(
            kind="stable"
        )
        is_drawn = np.ones(len(rows), bool)
        is_drawn[count:] = rows[count:] != rows[:-count]
        return Branches(rows[is_drawn], token_ids[order[is_drawn]])

    def _replace_rejected_tokens(
        self, checked: CheckedTokens, scores: np.ndarray, check_tokens: TokenChecker
    ) -> CheckedTokens:
        for _ in range(self._max_retries or scores.shape[1]):
            if checked.statuses is None:
                break
            rejected_rows = np.flatnonzero(checked.statuses & ConstraintStatus.REJECTED)
            token_ids = checked.token_ids.copy()
            scores[rejected_rows, token_ids[rejected_rows]] = 0
            alternative_ids = scores[rejected_rows].argmax(1)
            has_alternative = scores[rejected_rows, alternative_ids] > 0
            if not has_alternative.any():
                break
            token_ids[rejected_rows[has_alternative]] = alternative_ids[has_alternative]
            checked = check_tokens(None, token_ids)
        return checked

    def _add_gumbel_noise(self, scores: np.ndarray) -> None:
        """Replace `scores` with keys whose argmax is a draw in proportion to `score ** (1 / T)`.

        A filtered token keeps its score, so that it is still available if the constraints reject
        all the others.
        """
        kept_indices, keys = self._draw_keys(scores)
        scores.ravel()[kept_indices] = keys * _KEPT_TOKEN_SCALE

    def _draw_keys(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the flat indices of the `scores` that pass the filters, and a key for each.

        This is the Gumbel-max trick: the key is `log(score) + T * noise`.
        """
        config = self._config
        threshold = compute_row_maxima(scores) * self._min_score_ratio
        if config.top_k:
            top_k_threshold = compute_top_k_threshold(scores, config.top_k)
            threshold = np.maximum(threshold, _JUST_BELOW_ONE * top_k_threshold)
        if config.top_p < 1:
            top_p_threshold = compute_top_p_threshold(
                scores, config.top_p, config.temperature, config.top_k
            )
            threshold = np.maximum(threshold, _JUST_BELOW_ONE * top_p_threshold)
        kept_indices = (scores > threshold).ravel().nonzero()[0]

        kept_count = len(kept_indices)
        if len(self._noise_buffer) < kept_count:
            self._noise_buffer = self._draw_noise(kept_count + _NOISE_BUFFER_SIZE)
        noise = self._noise_buffer[:kept_count]
        self._noise_buffer = self._noise_buffer[kept_count:]
        return kept_indices, np.log(scores.ravel()[kept_indices]) + noise

    def _draw_noise(self, size: int) -> np.ndarray:
        exponentials = self._rng.standard_exponential(size, np.float32)
        gumbel_noise = _GUMBEL_OFFSET - np.log(exponentials + np.float32(1e-30))
        return _NOISE_OFFSET + self._config.temperature * gumbel_noise


class BeamSelector:
    """Keeps the `beam_width` most probable hypotheses at each step of one decoding run.

    The run starts from one row. Each hypothesis that finishes narrows the beam by one.
    """

    allows_backtracking = False

    def __init__(self, beam_width: int) -> None:
        self._beam_width = beam_width
        self._log_probabilities = np.zeros(1)  # (batch_size,)

    def select_tokens(self, scores: np.ndarray, check_tokens: TokenChecker) -> CheckedTokens:
        vocab_size = scores.shape[1]
        probabilities = scores / (scores.sum(1, keepdims=True) + MIN_PROBABILITY)
        with np.errstate(divide="ignore"):
            # (batch_size * vocab_size,), the log-probability of each possible extension
            totals = (self._log_probabilities[:, None] + np.log(probabilities)).ravel()

        # The short list nearly always has enough extensions that the constraints allow.
        for candidate_count in (4 * self._beam_width, 64 * self._beam_width + 1000):
            candidates = _find_largest_indices(totals, candidate_count)
            statuses = check_tokens(*np.divmod(candidates, vocab_size)).statuses
            is_allowed = np.isfinite(totals[candidates])
            if statuses is not None:
                is_allowed &= statuses <= ConstraintStatus.FINISHED
            allowed = candidates[is_allowed]
            if len(allowed) >= self._beam_width:
                break
        selected = allowed[: self._beam_width] if len(allowed) else candidates[:1]
        self._log_probabilities = totals[selected]
        return check_tokens(*np.divmod(selected, vocab_size))

    def keep_rows(self, row_indices: np.ndarray) -> None:
        finished_count = len(self._log_probabilities) - len(row_indices)
        self._beam_width -= finished_count
        self._log_probabilities = self._log_probabilities[row_indices]


def _find_largest_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` largest `values`, in descending order of value."""
    indices = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return indices[np.argsort(-values[indices], kind="stable")]
