"""Training the BiLSTM with truncated backpropagation through time."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from textgen.data.batching import BPTTBatcher
from textgen.data.splits import subsample_sequence
from textgen.models.bilstm.config import BiLSTMConfig, initialize_weights
from textgen.models.bilstm.hyperparameters import (
    CorpusStats,
    select_hyperparameters,
    uses_input_ngrams,
)
from textgen.models.bilstm.inference import NumpyBiLSTM
from textgen.models.bilstm.input_ngrams import NGramLookup, find_frequent_ngrams
from textgen.models.interpolation import ComponentScores, compute_mean_loss
from textgen.models.neural_cache import get_cache_size
from textgen.models.neural_lm import RecurrentLM, RNNState
from textgen.models.training.corpus_index import CorpusIndex, build_corpus_index, build_ngram_index
from textgen.models.training.task import GeneratorTask
from textgen.nn.cells import STATE_COUNTS
from textgen.storage.schema.generator import ReportRecord
from textgen.storage.tensors import Tensors
from textgen.text.vocabulary import NEWLINE_ID, UNKNOWN_ID
from textgen.training.device import Device
from textgen.training.task import Batch, sample_dropout_mask

if TYPE_CHECKING:
    from textgen.training.network import Network

_UNIGRAM_EXPONENT = 0.75  # flattens the sampled softmax's proposal distribution, as in word2vec
# The start state is the mean over this many line ends, each with this many preceding tokens.
_START_STATE_LINES = 32
_START_STATE_TOKENS = 32
_MAX_COUNTED_TOKENS = 2_000_000  # in which frequent n-grams are found
_NGRAM_DROPOUT = 0.3


class BiLSTMTask(GeneratorTask[BiLSTMConfig]):
    """The training task of `BiLSTMModel`."""

    def build_index(self) -> CorpusIndex:
        inherited_filter = self.initial_model.bloom_filter if self.initial_model else None
        return build_corpus_index(self.data, build_ngram_index(self.data), inherited_filter)

    def configure(self, device: Device) -> None:
        data = self.data
        corpus = CorpusStats(
            token_count=len(data.split.train),
            vocab_size=len(data.vocabulary),
            label_count=len(data.profile.labels),
            is_alphabetic=data.is_alphabetic,
        )
        fixed_model_config = None
        if self.initial_model:
            fixed_model_config = replace(
                cast(BiLSTMConfig, self.initial_model.config),
                vocab_size=corpus.vocab_size,
                label_count=corpus.label_count,
            )
        config, self.schedule = select_hyperparameters(
            self.options, corpus, device, fixed_model_config
        )
        if fixed_model_config is None and uses_input_ngrams(self.options, corpus):
            sample = subsample_sequence(data.split.train, _MAX_COUNTED_TOKENS)
            ngrams = find_frequent_ngrams(sample.token_ids, corpus.vocab_size)
            config = replace(config, model_config=replace(config.model_config, input_ngrams=ngrams))
        self.config = self.restore_saved_config(config)
        self._batcher = BPTTBatcher(
            data.split.train,
            self.config.batch_size,
            self.config.sequence_length,
            context_length=self.config.model_config.context_length + 1,
            shuffle_lines=self._has_independent_lines,
            seed=self.options.random_seed,
        )
        input_ngrams = self.config.model_config.input_ngrams
        self._ngram_lookup = NGramLookup(input_ngrams) if input_ngrams else None
        self._sampling_weights = (self.train_token_counts + 1.0) ** _UNIGRAM_EXPONENT

    def build_network(self, device: Device) -> Network:
        from textgen.models.bilstm.network import BiLSTMNetwork

        model_config = self.config.model_config
        weights = initialize_weights(
            model_config, self.train_token_counts, self.options.random_seed, self.data.is_alphabetic
        )
        self.copy_initial_weights(weights)
        return BiLSTMNetwork(model_config, weights, device)

    def get_initial_carry(self) -> list[np.ndarray]:
        model_config = self.config.model_config
        zeros = np.zeros((self.config.batch_size, model_config.hidden_size), np.float32)
        return [zeros] * model_config.layer_count * STATE_COUNTS[model_config.cell_type]

    def get_batch(self, step: int) -> Batch:
        config = self.config
        model_config = config.model_config
        rng = np.random.default_rng([self.options.random_seed, step, 1])
        rows = self._batcher[step]
        token_ids = rows.token_ids.astype(np.int32)  # (batch, context_length + 1 + time)
        input_ids = token_ids[:, :-1]
        target_ids = token_ids[:, -config.sequence_length :]  # (batch, time)

        # Token dropout also teaches the network to continue after an unknown token.
        is_dropped = rng.random(input_ids.shape) < config.token_dropout
        is_dropped &= input_ids != NEWLINE_ID
        inputs = {
            "input_ids": np.where(is_dropped, UNKNOWN_ID, input_ids),
            "target_ids": target_ids,
        }
        if rows.label_ids is not None:
            inputs["label_ids"] = rows.label_ids[:, -config.sequence_length :].astype(np.int32)
        if config.input_dropout:
            inputs["input_dropout_mask"] = sample_dropout_mask(
                rng, config.input_dropout, config.batch_size, model_config.embedding_dim
            )
        if config.dropout:
            for index in range(model_config.layer_count):
                inputs[f"hidden_dropout_mask{index}"] = sample_dropout_mask(
                    rng, config.dropout, config.batch_size, model_config.hidden_size
                )
        if self._ngram_lookup:
            ngram_rows = self._ngram_lookup.find_rows(
                np, inputs["input_ids"], model_config.context_length
            )
            inputs["ngram_rows"] = ngram_rows
            inputs["ngram_dropout_mask"] = sample_dropout_mask(
                rng, _NGRAM_DROPOUT, *ngram_rows.shape
            )

        shared_inputs: Tensors = {}
        if config.sampled_softmax_size:
            candidate_ids, corrections = self._sample_softmax_candidates(target_ids, rng)
            shared_inputs = {"candidate_ids": candidate_ids, "logit_corrections": corrections}
            inputs["target_ids"] = candidate_ids.searchsorted(target_ids).astype(np.int32)
        return Batch(inputs, shared_inputs, target_ids.size)

    def build_neural_lm(self, weights: Tensors) -> RecurrentLM:
        rnn = NumpyBiLSTM(self.config.model_config, weights)
        return RecurrentLM(rnn, self._compute_start_state(rnn))

    def select_cache_size(self) -> int:
        if self._has_independent_lines:
            return 0  # a cache would span independent items
        return get_cache_size(self.data.is_alphabetic)

    def score_baseline(self, scores: ComponentScores, is_scored: np.ndarray) -> ReportRecord:
        return ReportRecord(ngram_loss=compute_mean_loss(scores.ngram_probabilities))

    @property
    def _has_independent_lines(self) -> bool:
        return self.data.profile.is_list and not self.data.profile.is_conversation

    def _sample_softmax_candidates(
        self, target_ids: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Select all `target_ids`, and other tokens by priority sampling (Duffield et al., 2007).

        Returns:
            The sorted ids, and `-log(inclusion probability)` for each. Adding that to the logits
            makes the softmax's denominator unbiased.
        """
        weights = self._sampling_weights  # (vocab_size,)
        priorities = weights / (1 - rng.random(len(weights)))
        priorities[target_ids] = np.inf
        threshold_rank = len(priorities) - self.config.sampled_softmax_size - 1
        partitioned_ids = priorities.argpartition(threshold_rank)
        threshold = priorities[partitioned_ids[threshold_rank]]  # the highest that is not selected
        candidate_ids = np.sort(partitioned_ids[threshold_rank + 1 :])

        inclusion_probabilities = np.minimum(1, weights[candidate_ids] / threshold)
        inclusion_probabilities[np.isinf(priorities[candidate_ids])] = 1
        return candidate_ids.astype(np.int32), -np.log(inclusion_probabilities).astype(np.float32)

    def _compute_start_state(self, rnn: NumpyBiLSTM) -> RNNState:
        """Return the mean state before a newline. Training rarely sees the zero state."""
        train = self.data.split.train
        newline_positions = train.line_offsets[1:] - 1
        line_indices = np.linspace(0, len(newline_positions) - 1, _START_STATE_LINES).astype(int)
        offsets = np.arange(-_START_STATE_TOKENS, 0)[:, None]
        line_ends = train[(newline_positions[line_indices] + offsets) % len(train)]  # (time, batch)
        zero_state = rnn.create_zero_state(_START_STATE_LINES)
        _, state = rnn.forward(zero_state, line_ends.token_ids, line_ends.label_ids)

        *layer_states, context_ids = state
        unique_contexts, context_counts = np.unique(context_ids, axis=0, return_counts=True)
        most_frequent_context = unique_contexts[[context_counts.argmax()]]
        return [*(array.mean(0, keepdims=True) for array in layer_states), most_frequent_context]
