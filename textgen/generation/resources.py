"""Everything that generation needs from a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from textgen.generation.constraints.base import AnyConstraint, StoppingCriterion
from textgen.generation.constraints.bloom_filter import NGramBloomFilter
from textgen.generation.token_table import EncodedText, TokenTable

if TYPE_CHECKING:
    from textgen.data.token_sequence import TokenSequence
    from textgen.generation.verse.lexicon import Lexicon

type PredictorState = Any  # a predictor's state for a batch, which is opaque to generation


class Predictor(Protocol):
    """An autoregressive model that gives next-token probabilities for a batch.

    `decode_step` may share arrays between its input and output states. After it, the input state
    may be used only as an argument of `reorder_state`.
    """

    def prefill(self, token_ids: np.ndarray, label_index: int | None = None) -> PredictorState:
        """Return the one-row state after `token_ids`, which start a line, for `label_index`."""

    def decode_step(self, state: PredictorState, token_ids: np.ndarray) -> PredictorState:
        """Return `state` advanced by `token_ids`, of shape (batch_size,)."""

    def reorder_state(self, state: PredictorState, row_indices: np.ndarray) -> PredictorState:
        """Return a copy of the rows `row_indices` of `state`. An index may be repeated."""

    def predict(
        self, state: PredictorState, familiarity: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `(probabilities, scores)` for `state`, each of shape (batch_size, vocab_size).

        Scores are unnormalized probabilities, not logits, biased towards the training text's
        n-grams by `familiarity`. The caller may modify them in place.
        """

    def score_sequence(self, sequence: TokenSequence, is_list: bool) -> np.ndarray:
        """Return the probability of each token of `sequence`, as `predict` would give it.

        With `is_list`, each line is scored independently.
        """


@dataclass(frozen=True, kw_only=True)
class FluencySettings:
    """How segment search scores a word. The defaults suit a model that memorizes rare phrases.

    A word's gain is its log-probability minus `unigram_weight` times the logarithm of its
    frequency, since raw likelihood favours frequent words.

    Attributes:
        weight: The weight of fluency, relative to the other terms of the score.
        unigram_weight: See above.
        min_frequency: A rarer word counts as having this frequency.
        max_gain: The limit on a gain, without which the same phrases win in every sample.
        weak_gain: One incoherent word spoils a segment, so a gain below this weighs more.
        weak_gain_weight: The additional weight of the distance below `weak_gain`.
        keyness_weight: The weight of the bonus for a word that is typical of the training text.
        noise_scale: The standard deviation of each word's random bonus at a temperature of 1.
    """

    weight: float = 1
    unigram_weight: float = 0.55
    min_frequency: float = 1e-3
    max_gain: float = 1.3
    weak_gain: float = -0.2
    weak_gain_weight: float = 2
    keyness_weight: float = 0.7
    noise_scale: float = 0.6

    def shape_gain(self, gain: np.ndarray) -> np.ndarray:
        """Return the score of each word, given its `gain`."""
        gain = gain + self.weak_gain_weight * np.minimum(gain - self.weak_gain, 0)
        return self.weight * np.minimum(gain, self.max_gain)


@dataclass(frozen=True, kw_only=True)
class DecodingSettings:
    """Limits and defaults that depend on the model. The defaults suit a small recurrent network.

    Attributes:
        max_batch_tokens: The limit on `batch_size * max_new_tokens`, which bounds memory use.
        max_beam_tokens: The limit on `beam * max_new_tokens`, if there is one.
        segment_beam_width: The prefixes of a line that segment search keeps at `effort=1`.
        min_segment_beam_width: The prefixes that it keeps at any effort.
        segment_beam_margin: It drops a prefix that is this many nats below the best. The margin
            grows with a beam that is wider than `segment_beam_width`.
        min_samples_per_prefix: The tokens that it draws to extend each prefix.
        draft_beam_width: The drafts that continue while a line waits for its rhyme.
        retry_effort_multiplier: Widens the beam of a segment after a dead end.
        widens_rhyme_search: Whether a line that must rhyme gets about twice the search effort.
        fluency: How segment search scores a word.
        poem_fluency: Replaces `fluency` in a poem.
        repetition_penalty: The default penalty. None selects the `CorpusProfile`'s.
        is_multithreaded: Whether the predictor uses every core, so that decoding two batches in
            parallel would gain nothing.
    """

    max_batch_tokens: int = 250_000
    max_beam_tokens: int | None = None
    segment_beam_width: int = 72
    min_segment_beam_width: int = 4
    segment_beam_margin: float = math.inf
    min_samples_per_prefix: int = 3
    draft_beam_width: int = 3
    retry_effort_multiplier: float = 2
    widens_rhyme_search: bool = False
    fluency: FluencySettings = field(default_factory=FluencySettings)
    # Metre and rhyme leave few fluent lines, so with less noise they recur across samples.
    poem_fluency: FluencySettings = FluencySettings(noise_scale=1.3)
    repetition_penalty: float | None = None
    is_multithreaded: bool = False


@dataclass(frozen=True, kw_only=True)
class ReplySpec:
    """Makes each sample one turn of a conversation, which the predictor has already read.

    Attributes:
        speaker: Whose turn it is.
        header: Replaces the prompt. It has the tokens of the speaker's name, if any, and no text.
        history_length: The number of tokens that the predictor reads before `header`.
        trim_partial_text: Returns the part of an unfinished reply that can be streamed.
        build_constraints: Returns constraints in addition to those of the options.
        build_stopping_criteria: Likewise, returns the criteria that end the turn.
    """

    speaker: str
    header: EncodedText
    history_length: int
    trim_partial_text: Callable[[str], str]
    build_constraints: Callable[[], list[AnyConstraint]]
    build_stopping_criteria: Callable[[], list[StoppingCriterion[Any]]]


@dataclass(frozen=True, kw_only=True)
class GenerationResources:
    """The parts of a model that generation uses. Requests share them.

    Attributes:
        predictor: The next-token distribution.
        token_table: The tokenizer, the vocabulary and the corpus profile.
        bloom_filter: The training text's n-grams, if the model has kept them.
        settings: The model's limits and defaults.
        has_learned_form: Whether training recorded a `Form`, which default samples then follow.
        get_lexicon: Returns the model's `Lexicon`, which it should cache. Only segment search
            calls it.
        rescore_continuation: If `predictor` is biased, this returns the model's own probability of
            each generated token. It takes the prompt's ids, the generated ids and the label index.
        notes: Warnings for the user about how the request was interpreted.
        reply: Is set if the samples are replies.
    """

    predictor: Predictor
    token_table: TokenTable
    bloom_filter: NGramBloomFilter | None
    settings: DecodingSettings
    has_learned_form: bool
    get_lexicon: Callable[[], Lexicon]
    rescore_continuation: Callable[[np.ndarray, np.ndarray, int | None], np.ndarray] | None = None
    notes: tuple[str, ...] = ()
    reply: ReplySpec | None = None
