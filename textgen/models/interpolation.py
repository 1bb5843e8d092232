"""The next-token distribution: a neural model, interpolated with n-grams and a neural cache.

The neural model generalizes, the n-grams recall phrases of the training text, and the cache recalls
tokens of the current text. A fourth component puts all its probability on the unknown token.

Context-dependent n-gram weights together with caches at four temperatures lowered perplexity by
only 0.3% to 1.4%, and a temperature for the neural model did not lower it.

By character, held-out blocks understate the cache's value for new text: each is shorter than the
cache, and its proper nouns also occur in the training split. Doubling the fitted `cache_weight`, at
an inverse temperature of 20, lowered the test loss by up to 0.03 nats. It is not done, because
samples then repeated more words, and their model-judged style fell by 0.6 out of 10.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.generation.batch_ops import PerRow
from textgen.generation.profile import CorpusProfile
from textgen.models.neural_cache import (
    INVERSE_TEMPERATURES,
    MIN_PROBABILITY,
    CacheScores,
    CacheState,
    NeuralCache,
    score_with_cache,
)
from textgen.models.neural_lm import WARMUP_TOKENS, NeuralLM, RecurrentLM
from textgen.models.ngram.kneser_ney import KneserNeyLM
from textgen.text.vocabulary import UNKNOWN_ID

_SCORING_CHUNK_TOKENS = 100_000
_MAX_PROMPT_TOKENS_BEFORE_CACHE = 500  # the network does not remember more than this
_FIT_ITERATIONS = 20
_FIT_PSEUDOCOUNT = 10  # tokens; keeps a small validation set from driving a weight to zero


@dataclass(frozen=True, kw_only=True)
class InterpolationConfig:
    """The weight of each component, relative to a weight of 1 for the neural model.

    Attributes:
        ngram_weight: The weight of the n-gram model.
        cache_weight: The weight of the cache when its mass is 1.
        unknown_weight: The weight of the unknown token, which is never a training target.
        cache_inverse_temperature: See `NeuralCache`.
        cache_size: See `NeuralCache`. 0 disables the cache.
    """

    ngram_weight: float = 0.0
    cache_weight: float = 0.0
    unknown_weight: float = 0.0
    cache_inverse_temperature: float = 10.0
    cache_size: int = 0

    def compute_mixture_weights(self, cache_mass: Any) -> tuple[Any, Any, Any, Any]:
        """Return the normalized weights of the neural model, n-grams, cache and unknown token.

        The cache's weight grows with the square root of `cache_mass` (a scalar or an array), so it
        is small when the cache is nearly empty or holds no similar context.
        """
        cache_weight = self.cache_weight * cache_mass**0.5
        scale = 1 / (cache_weight + (1 + self.ngram_weight + self.unknown_weight))
        return scale, scale * self.ngram_weight, scale * cache_weight, scale * self.unknown_weight


@dataclass(frozen=True, kw_only=True)
class ComponentScores:
    """Each component's output for each token of a text. Each array is (token_count,)."""

    is_unknown: np.ndarray
    neural_probabilities: np.ndarray
    is_top_prediction: np.ndarray  # of the neural model
    ngram_probabilities: np.ndarray
    cache_scores: dict[float, CacheScores]  # by inverse temperature; empty without a cache

    def select_tokens(self, mask: np.ndarray) -> ComponentScores:
        """Return the scores at the positions where `mask` is true."""
        return ComponentScores(
            is_unknown=self.is_unknown[mask],
            neural_probabilities=self.neural_probabilities[mask],
            is_top_prediction=self.is_top_prediction[mask],
            ngram_probabilities=self.ngram_probabilities[mask],
            cache_scores={
                inverse_temperature: CacheScores(scores.probabilities[mask], scores.masses[mask])
                for inverse_temperature, scores in self.cache_scores.items()
            },
        )

    def stack_components(self, config: InterpolationConfig) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities, and their weights under `config`. Each is (4, token_count)."""
        cache = self.cache_scores.get(config.cache_inverse_temperature)
        if cache is None:
            zeros = np.zeros(len(self.is_unknown), np.float32)
            cache = CacheScores(zeros, zeros)
        probabilities = [
            self.neural_probabilities,
            self.ngram_probabilities,
            cache.probabilities,
            self.is_unknown,
        ]
        return np.stack(probabilities), np.stack(config.compute_mixture_weights(cache.masses))

    def interpolate(self, config: InterpolationConfig) -> np.ndarray:
        """Return the probability of each token under `config`."""
        probabilities, mixture_weights = self.stack_components(config)
        return (probabilities * mixture_weights).sum(0)


class InterpolatedState(NamedTuple):
    """The state of each component. It is None for a component that the model lacks."""

    neural: Any
    ngram: Any
    cache: CacheState | None


class InterpolatedLM:
    """The `Predictor` of a `LanguageModel`. That protocol documents the decoding methods.

    Args:
        neural_lm: The main component.
        ngram_lm: The n-gram component, if there is one.
        config: The weights, and the settings of the cache.
        profile: The training text's profile, which determines the effect of `familiarity`.

    Attributes:
        reads_speaker_labels: Whether the network reads a conversation in order, with each token
            labelled by its speaker. An adapter has one label for a whole text.
    """

    def __init__(
        self,
        neural_lm: NeuralLM,
        ngram_lm: KneserNeyLM | None,
        config: InterpolationConfig,
        profile: CorpusProfile,
    ) -> None:
        self.neural_lm = neural_lm
        self.ngram_lm = ngram_lm
        self.config = config
        self.reads_speaker_labels = profile.is_conversation and isinstance(neural_lm, RecurrentLM)
        self._cache = NeuralCache(config.cache_size, config.cache_inverse_temperature)
        self._max_prompt_tokens = _MAX_PROMPT_TOKENS_BEFORE_CACHE + config.cache_size
        order = ngram_lm.order if ngram_lm else 0
        boost_by_length = profile.get_familiarity_boosts(order)
        self._context_boosts = tuple(boost_by_length.get(length, 1) for length in range(1, order))

    def prefill(self, token_ids: np.ndarray, label_index: int | None = None) -> InterpolatedState:
        token_ids = token_ids[-self._max_prompt_tokens :]
        neural_state, features = self.neural_lm.prefill_with_features(token_ids, label_index)
        return self._complete_state(neural_state, features, token_ids)

    def _complete_state(
        self, neural_state: Any, features: np.ndarray, token_ids: np.ndarray
    ) -> InterpolatedState:
        """Add the other components' states after `token_ids` to the neural model's results."""
        return InterpolatedState(
            neural_state,
            self.ngram_lm.prefill(token_ids) if self.ngram_lm else None,
            self._cache.prefill(features, token_ids) if self.config.cache_size else None,
        )

    def decode_step(self, state: InterpolatedState, token_ids: np.ndarray) -> InterpolatedState:
        neural_state = self.neural_lm.decode_step(state.neural, token_ids)
        ngram_state = self.ngram_lm.decode_step(state.ngram, token_ids) if self.ngram_lm else None
        cache_state = None
        if state.cache:
            cache_state = self._cache.decode_step(state.cache, token_ids, neural_state.features)
        return InterpolatedState(neural_state, ngram_state, cache_state)

    def reorder_state(self, state: InterpolatedState, row_indices: np.ndarray) -> InterpolatedState:
        return InterpolatedState(
            self.neural_lm.reorder_state(state.neural, row_indices),
            self.ngram_lm.reorder_state(state.ngram, row_indices) if self.ngram_lm else None,
            self._cache.reorder_state(state.cache, row_indices) if state.cache else None,
        )

    def predict(
        self, state: InterpolatedState, familiarity: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        cache_mass: PerRow = 0.0
        if state.cache:
            own_scores, shared_scores, cache_mass = self._cache.compute_attention_scores(
                state.cache
            )
        mixture_weights = self.config.compute_mixture_weights(cache_mass)
        neural_weight, ngram_weight, cache_weight, unknown_weight = mixture_weights

        # Each component adds its weighted probabilities to one (batch_size, vocab_size) array.
        probabilities = self.neural_lm.compute_probabilities(state.neural, neural_weight)
        if state.cache:
            cache_scale = cache_weight / (cache_mass + MIN_PROBABILITY)
            self._cache.add_scores(
                probabilities, state.cache, own_scores, shared_scores, cache_scale
            )
        if len(probabilities) == 1:  # the weight is a scalar; see `batch_ops`
            probabilities[0, UNKNOWN_ID] += unknown_weight
        else:
            probabilities[:, UNKNOWN_ID, None] += unknown_weight
        if self.ngram_lm:
            boost_successors = self.ngram_lm.add_probabilities(
                probabilities, state.ngram, ngram_weight
            )

        scores = self.neural_lm.compute_sampling_scores(state.neural, probabilities)
        if self.ngram_lm and familiarity:
            boost_successors(scores, _scale_boosts(self._context_boosts, familiarity))
        return probabilities, scores

    def score_sequence(self, sequence: TokenSequence, is_list: bool) -> np.ndarray:
        chunks = self.score_in_chunks(sequence, is_list)
        return np.concatenate([interpolated for interpolated, _ in chunks])

    def score_continuation(
        self, prompt_ids: np.ndarray, token_ids: np.ndarray, label_index: int | None
    ) -> np.ndarray:
        """Return the probability of each of `token_ids` after `prompt_ids`, for `label_index`."""
        all_ids = np.append(prompt_ids[-self._max_prompt_tokens :], token_ids)
        sequence = self._build_sequence(all_ids, label_index)
        return self.score_sequence(sequence, is_list=False)[len(sequence) - len(token_ids) :]

    def _build_sequence(self, token_ids: np.ndarray, label_index: int | None) -> TokenSequence:
        """Return all that the model reads for `token_ids`, with `label_index` as their label."""
        label_ids = None if label_index is None else np.full(len(token_ids), label_index)
        return TokenSequence(token_ids, label_ids)

    def score_in_chunks(self, sequence: TokenSequence, is_list: bool) -> Iterator[np.ndarray]:
        """Score `sequence` in bounded memory, line by line if `is_list`.

        Yields:
            Arrays of shape (2, chunk_length). Row 0 holds the interpolated probability of each
            token, and row 1 holds the neural model's.
        """
        config = self.config
        start = 0
        while start < len(sequence):
            end = start + _SCORING_CHUNK_TOKENS
            # Absorb a short remainder, which would take as many time steps as a full chunk.
            if len(sequence) - end < _SCORING_CHUNK_TOKENS // 2:
                end = len(sequence)
            context_length = 0
            if not is_list:
                context_length = min(start, config.cache_size + WARMUP_TOKENS)
            elif end < len(sequence):
                end = sequence.line_offsets[sequence.line_offsets.searchsorted(end)]

            chunk = sequence[start - context_length : end]
            scores = self.score_components(chunk, is_list, [config.cache_inverse_temperature])
            probabilities = np.stack([scores.interpolate(config), scores.neural_probabilities])
            yield probabilities[:, context_length:]
            start = end

    def score_components(
        self,
        sequence: TokenSequence,
        is_list: bool,
        inverse_temperatures: Sequence[float] = INVERSE_TEMPERATURES,
    ) -> ComponentScores:
        """Run each component over a text.

        Args:
            sequence: The text.
            is_list: Whether each line is independent.
            inverse_temperatures: The values at which to run the cache.
        """
        has_independent_lines = is_list and not self.reads_speaker_labels
        neural_scores = self.neural_lm.evaluate_sequence(sequence, has_independent_lines)
        if self.ngram_lm:
            ngram_probabilities = self.ngram_lm.score_sequence(sequence, is_list)
        else:
            ngram_probabilities = np.zeros(len(sequence), np.float32)
        cache_scores = {}
        if cache_size := self.config.cache_size:
            cache_scores = score_with_cache(
                neural_scores.features, sequence.token_ids, cache_size, inverse_temperatures
            )
        return ComponentScores(
            is_unknown=sequence.token_ids == UNKNOWN_ID,
            neural_probabilities=neural_scores.probabilities,
            is_top_prediction=neural_scores.is_top_prediction,
            ngram_probabilities=ngram_probabilities,
            cache_scores=cache_scores,
        )


def fit_interpolation(
    scores: ComponentScores, initial_config: InterpolationConfig
) -> tuple[InterpolationConfig, float]:
    """Fit the n-gram weight, the cache weight and the cache temperature to validation `scores`.

    Returns:
        `initial_config` with the fitted values, and its mean loss.
    """
    fits = []
    for inverse_temperature in scores.cache_scores or [initial_config.cache_inverse_temperature]:
        config = replace(
            initial_config,
            ngram_weight=1.0,
            cache_weight=1.0 if scores.cache_scores else 0.0,
            cache_inverse_temperature=inverse_temperature,
        )
        for _ in range(_FIT_ITERATIONS):
            config = _update_weights(scores, config)
        fits.append((config, compute_mean_loss(scores.interpolate(config))))
    return min(fits, key=lambda fit: fit[1])


def compute_losses(probabilities: np.ndarray) -> np.ndarray:
    """Return the negative logarithm of `probabilities`, in float64."""
    return -np.log(np.maximum(probabilities, MIN_PROBABILITY), dtype=np.float64)


def compute_mean_loss(probabilities: np.ndarray) -> float:
    """Return the cross-entropy in nats, given the `probabilities` of the targets."""
    return float(compute_losses(probabilities).mean())


def _update_weights(scores: ComponentScores, config: InterpolationConfig) -> InterpolationConfig:
    """Take an EM step: scale each weight by its total posterior over its total prior."""
    probabilities, priors = scores.stack_components(config)  # each (4, token_count)
    joint = priors * probabilities + MIN_PROBABILITY
    posteriors = joint / joint.sum(0)
    ratios = (posteriors.sum(1) + _FIT_PSEUDOCOUNT) / (priors.sum(1) + _FIT_PSEUDOCOUNT)
    neural_ratio, ngram_ratio, cache_ratio, _ = ratios.tolist()
    return replace(
        config,
        ngram_weight=config.ngram_weight * ngram_ratio / neural_ratio,
        cache_weight=config.cache_weight * cache_ratio / neural_ratio,
    )


@lru_cache(maxsize=8)
def _scale_boosts(boosts: tuple[float, ...], familiarity: float) -> tuple[float, ...]:
    """Return the multiplier for each context length at the strength `familiarity`."""
    return tuple((np.array(boosts, np.float32) ** familiarity).tolist())
