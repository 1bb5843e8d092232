"""The frozen pretrained model, with its prompt prefix and in the generator's own token ids.

A prompt prefix consists of excerpts of the training text. The backbone reads it before every text.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.models.adapter.tokenizer import TokenIdMap
from textgen.models.neural_cache import MIN_PROBABILITY
from textgen.models.neural_lm import softmax_in_place
from textgen.pretrained.causal_lm import ModelRevision, PretrainedLM
from textgen.pretrained.hub import ProgressCallback, ignore_progress
from textgen.pretrained.kv_cache import KVCache
from textgen.pretrained.loading import load_pinned_lm
from textgen.text.vocabulary import NEWLINE_ID

# When a text exceeds the context, the backbone restarts with the prefix and the retained tokens.
MAX_CONTEXT_TOKENS = 1024
RETAINED_TOKENS = 512

_LOGIT_CHUNK_TOKENS = 128  # positions whose full logits are in memory at once
_MAX_SHORT_ITEM_TOKENS = 16
_SHORT_ITEM_BATCH_SIZE = 128
_MAX_CACHED_PREFIXES = 4
_LAYER_NORM_EPSILON = 1e-5


class BackboneFeatures(NamedTuple):
    """The backbone's output before each token of a text. It is the adapter's only training data.

    `AdapterConfig` defines the classes.
    """

    hidden_states: np.ndarray  # (token_count, backbone_feature_dim), normalized
    class_logits: np.ndarray  # (token_count, class_count)
    target_classes: np.ndarray  # (token_count,): the class of the token
    within_class_log_probs: np.ndarray  # (token_count,): log p(token | its class)

    @classmethod
    def concatenate(cls, chunks: Iterable[BackboneFeatures]) -> BackboneFeatures:
        """Join consecutive `chunks`."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*chunks, strict=True)))

    def select_tokens(self, index: np.ndarray | slice) -> BackboneFeatures:
        """Return the features of the tokens at `index`."""
        return BackboneFeatures(*(array[index] for array in self))

    def score_targets(
        self, logit_adjustments: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add `logit_adjustments`. Return each token's probability, and if it is the argmax."""
        logits = self.class_logits.astype(np.float32) + logit_adjustments
        class_probabilities = softmax_in_place(logits)
        target_probabilities = class_probabilities[np.arange(len(logits)), self.target_classes]
        top_classes = class_probabilities[:, 1:].argmax(1) + 1  # class 0 is not a single token
        token_probabilities = target_probabilities * np.exp(self.within_class_log_probs)
        return token_probabilities, top_classes == self.target_classes


class Segment(NamedTuple):
    """A part of a sequence that the backbone reads independently, after the prompt prefix."""

    positions: np.ndarray  # its indices in the sequence
    label_index: int | None
    feature_chunks: Iterable[BackboneFeatures]

    def iterate_chunks(self) -> Iterator[tuple[np.ndarray, BackboneFeatures]]:
        """Yield each of `feature_chunks`, preceded by its indices in the sequence."""
        start = 0
        for chunk in self.feature_chunks:
            end = start + len(chunk.target_classes)
            yield self.positions[start:end], chunk
            start = end


class Backbone:
    """Runs the pretrained model.

    Args:
        revision: Identifies the pretrained model.
        id_map: Its id for each of the generator's tokens.
        prompt_prefixes: The token ids of each label's prefix, or of one prefix if there are none.
        class_count: The number of classes in `BackboneFeatures`.
        pretrained_lm: The model, if it is already loaded.
    """

    def __init__(
        self,
        revision: ModelRevision,
        id_map: TokenIdMap,
        prompt_prefixes: Sequence[np.ndarray],
        class_count: int,
        pretrained_lm: PretrainedLM | None = None,
    ) -> None:
        self.revision = revision
        self.id_map = id_map
        self.prompt_prefixes = prompt_prefixes
        self.class_count = class_count
        self._pretrained_lm = pretrained_lm

        # Characters that start with the same byte token each get an equal part of its probability.
        output_ids = id_map.output_ids
        sharing_counts = np.bincount(output_ids)[output_ids]  # (vocab_size,)
        self._sharing_token_ids = np.flatnonzero(sharing_counts > 1)
        fractions = 1 / sharing_counts.astype(np.float32)
        self._log_fractions = np.log(fractions)
        # For each pretrained id, the part of its probability that belongs to class 0.
        class_0_token_ids = np.r_[0, class_count : len(output_ids)]
        self._class_0_fractions = np.bincount(
            output_ids[class_0_token_ids], fractions[class_0_token_ids]
        ).astype(np.float32)

        self._get_prefix_state = lru_cache(_MAX_CACHED_PREFIXES)(self._compute_prefix_state)
        self._cached_sequence: TokenSequence | None = None
        self._cached_segments: list[Segment] = []

    def load(self, on_progress: ProgressCallback = ignore_progress) -> PretrainedLM:
        """Return the pretrained model. The first call may download it, calling `on_progress`."""
        if self._pretrained_lm is None:
            self._pretrained_lm = load_pinned_lm(self.revision, on_progress)
        return self._pretrained_lm

    def with_prompt_prefixes(self, prompt_prefixes: Sequence[np.ndarray]) -> Backbone:
        """Return a backbone that uses the same pretrained model with other `prompt_prefixes`."""
        return Backbone(
            self.revision, self.id_map, prompt_prefixes, self.class_count, self._pretrained_lm
        )

    def prefill(self, token_ids: np.ndarray, label_index: int | None) -> tuple[np.ndarray, KVCache]:
        """Read `token_ids` after the prompt prefix of `label_index`.

        Returns:
            The hidden states before each token and after the last, with shape
            (token_count + 1, output_layer_count, hidden_size), and the KV cache.
        """
        first_hidden_states, cache = self._get_prefix_state(label_index)
        hidden_states, cache = self.load().prefill(self.id_map.input_ids[token_ids], cache)
        return np.concatenate([first_hidden_states, hidden_states]), cache

    def decode_step(self, cache: KVCache, token_ids: np.ndarray) -> tuple[np.ndarray, KVCache]:
        """Advance each row of `cache` by one of `token_ids`. Return its hidden states and cache."""
        return self.load().decode_step(cache, self.id_map.input_ids[token_ids])

    def compute_logits(self, last_hidden_state: np.ndarray) -> np.ndarray:
        """Map (batch_size, hidden_size) `last_hidden_state` to (batch_size, vocab_size) logits."""
        logits = self.load().compute_logits(last_hidden_state).take(self.id_map.output_ids, 1)
        logits[:, self._sharing_token_ids] += self._log_fractions[self._sharing_token_ids]
        return logits

    def predict_without_prefix(self, token_ids: np.ndarray) -> np.ndarray:
        """Return the pretrained model's (vocab_size,) distribution after `token_ids` alone."""
        hidden_states, _ = self._prefill_document(token_ids)
        return softmax_in_place(self.compute_logits(hidden_states[-1:, -1]))[0]

    def extract_features(self, sequence: TokenSequence, is_list: bool) -> Iterator[Segment]:
        """Read `sequence` as generation would: line by line if `is_list`, else label by label."""
        if sequence is self._cached_sequence:
            yield from self._cached_segments
            return
        for label_index, positions in group_by_label(sequence):
            if is_list:
                yield from self._read_items(sequence, positions, label_index)
            elif len(positions):
                chunks = self._read_text(sequence.token_ids[positions], label_index)
                yield Segment(positions, label_index, chunks)

    def read_segments(self, sequence: TokenSequence, is_list: bool) -> list[Segment]:
        """Return the result of `extract_features(sequence, is_list)`, with every chunk computed."""
        return [
            segment._replace(feature_chunks=list(segment.feature_chunks))
            for segment in self.extract_features(sequence, is_list)
        ]

    def cache_features(self, sequence: TokenSequence, segments: list[Segment]) -> None:
        """Make `extract_features(sequence)` yield `segments`, which `read_segments` returned."""
        self._cached_segments = segments
        self._cached_sequence = sequence

    def _compute_prefix_state(self, label_index: int | None) -> tuple[np.ndarray, KVCache]:
        """Return the hidden states after a prompt prefix and a newline, and the KV cache."""
        prefix_ids = np.append(self.prompt_prefixes[label_index or 0], NEWLINE_ID)
        hidden_states, cache = self._prefill_document(prefix_ids)
        return hidden_states[-1:].copy(), cache.merged

    def _prefill_document(self, token_ids: np.ndarray) -> tuple[np.ndarray, KVCache]:
        pretrained_lm = self.load()
        input_ids = np.append(pretrained_lm.config.bos_token_id, self.id_map.input_ids[token_ids])
        return pretrained_lm.prefill(input_ids)

    def _read_text(
        self, token_ids: np.ndarray, label_index: int | None
    ) -> Iterator[BackboneFeatures]:
        """Yield the features of `token_ids` in chunks, with a sliding context window."""
        start = 0  # of the tokens that have no features yet
        while start < len(token_ids):
            context_start = max(0, start - 1 - RETAINED_TOKENS)
            end = min(context_start + MAX_CONTEXT_TOKENS + 1, len(token_ids))
            hidden_states, _ = self.prefill(token_ids[context_start : end - 1], label_index)
            new_hidden_states = hidden_states[start - context_start :]
            yield from self._compute_features(new_hidden_states, token_ids[start:end])
            start = end

    def _read_items(
        self, sequence: TokenSequence, positions: np.ndarray, label_index: int | None
    ) -> Iterator[Segment]:
        """Yield a segment for each line at `positions`. Short lines are read in batches."""
        line_offsets = TokenSequence(sequence.token_ids[positions]).line_offsets
        short_items = []
        for item_positions in np.split(positions, line_offsets[1:-1]):
            if len(item_positions) > _MAX_SHORT_ITEM_TOKENS:
                chunks = self._read_text(sequence.token_ids[item_positions], label_index)
                yield Segment(item_positions, label_index, chunks)
            elif len(item_positions):
                short_items.append(item_positions)
        for start in range(0, len(short_items), _SHORT_ITEM_BATCH_SIZE):
            batch = short_items[start : start + _SHORT_ITEM_BATCH_SIZE]
            yield from self._read_item_batch(sequence, batch, label_index)

    def _read_item_batch(
        self, sequence: TokenSequence, items: list[np.ndarray], label_index: int | None
    ) -> Iterator[Segment]:
        """Decode `items`, each an array of positions in `sequence`, as the rows of one batch."""
        token_ids = sequence.token_ids[np.concatenate(items)]
        lengths = np.array([len(item) for item in items])
        starts = lengths.cumsum() - lengths  # in `token_ids`
        first_hidden_states, cache = self._get_prefix_state(label_index)
        hidden_states = first_hidden_states.repeat(len(token_ids), 0)  # final at each item's start
        cache = cache.reorder(np.zeros(len(items), np.int64))

        active_items = np.arange(len(items))
        for offset in range(1, lengths.max()):
            unfinished_rows = np.flatnonzero(lengths[active_items] > offset)
            active_items = active_items[unfinished_rows]
            cache = cache.reorder(unfinished_rows)
            indices = starts[active_items] + offset
            hidden_states[indices], cache = self.decode_step(cache, token_ids[indices - 1])

        features = BackboneFeatures.concatenate(self._compute_features(hidden_states, token_ids))
        for item, start in zip(items, starts, strict=True):
            item_features = features.select_tokens(slice(start, start + len(item)))
            yield Segment(item, label_index, [item_features])

    def _compute_features(
        self, hidden_states: np.ndarray, target_ids: np.ndarray
    ) -> Iterator[BackboneFeatures]:
        """Yield the features of `target_ids` in chunks, given the `hidden_states` before each."""
        for start in range(0, len(target_ids), _LOGIT_CHUNK_TOKENS):
            chunk = slice(start, start + _LOGIT_CHUNK_TOKENS)
            yield self._compute_feature_chunk(hidden_states[chunk], target_ids[chunk])

    def _compute_feature_chunk(
        self, hidden_states: np.ndarray, target_ids: np.ndarray
    ) -> BackboneFeatures:
        output_ids = self.id_map.output_ids
        logits = self.load().compute_logits(hidden_states[:, -1])  # indexed by pretrained id
        logits = logits[:, : output_ids.max() + 1]
        logits -= logits.max(1, keepdims=True)

        target_logits = logits[np.arange(len(target_ids)), output_ids[target_ids]]
        target_logits += self._log_fractions[target_ids]
        class_logits = logits.take(output_ids[: self.class_count], 1)
        class_logits += self._log_fractions[: self.class_count]
        # Class 0's logit is the log-sum-exp over all tokens that have no class of their own.
        exponentials = np.exp(logits, out=logits)[:, : len(self._class_0_fractions)]
        class_0_mass = np.einsum("ij,j->i", exponentials, self._class_0_fractions)
        class_logits[:, 0] = np.log(class_0_mass + MIN_PROBABILITY)

        target_classes = np.where(target_ids < self.class_count, target_ids, 0)
        return BackboneFeatures(
            hidden_states=normalize_hidden_states(hidden_states).astype(np.float16),
            class_logits=class_logits.astype(np.float16),
            target_classes=target_classes.astype(np.int32),
            within_class_log_probs=np.where(target_classes, 0, target_logits - class_logits[:, 0]),
        )


def normalize_hidden_states(hidden_states: np.ndarray) -> np.ndarray:
    """Apply layer normalization to `hidden_states`, whose scale differs by layer, and flatten them.

    The shape goes from (n, output_layer_count, hidden_size) to (n, backbone_feature_dim).
    """
    centered = hidden_states - hidden_states.mean(2, keepdims=True)
    variances = np.vecdot(centered, centered) / hidden_states.shape[2]
    normalized = centered / np.sqrt(variances + _LAYER_NORM_EPSILON)[:, :, None]
    return normalized.reshape(len(hidden_states), -1)


def group_by_label(sequence: TokenSequence) -> Iterator[tuple[int | None, np.ndarray]]:
    """Yield each label index in `sequence` (None if unlabelled) and its tokens' positions."""
    label_ids = sequence.label_ids
    if label_ids is None:
        yield None, np.arange(len(sequence))
        return
    sorted_positions = np.argsort(label_ids, kind="stable")
    group_starts = np.flatnonzero(np.diff(label_ids[sorted_positions])) + 1
    for positions in np.split(sorted_positions, group_starts):
        yield int(label_ids[positions[0]]), positions
