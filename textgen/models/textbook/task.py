"""Training the textbook network on the prefixes of each line, with fixed hyperparameters."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from textgen.corpus import DEFAULT_MAX_PREFIX_LENGTH, Corpus
from textgen.data.documents import Documents
from textgen.data.layout import detect_layout
from textgen.data.options import LoadOptions
from textgen.errors import ParameterError
from textgen.generation.profile import CorpusProfile
from textgen.messages import Message
from textgen.models.neural_lm import RecurrentLM
from textgen.models.textbook.config import TextbookConfig, initialize_weights
from textgen.models.textbook.inference import NumpyTextbookRNN
from textgen.models.training.config import TrainingConfig
from textgen.models.training.corpus_index import CorpusIndex
from textgen.models.training.preprocessing import Preprocessor
from textgen.models.training.task import GeneratorTask
from textgen.storage.tensors import Tensors
from textgen.text.tokenizers import LowercaseWordTokenizer, Tokenizer
from textgen.training.device import Device
from textgen.training.schedule import Schedule
from textgen.training.task import Batch

if TYPE_CHECKING:
    from textgen.training.network import Network

_EMBEDDING_DIM = 100
_HIDDEN_SIZE = 150
_BATCH_SIZE = 32
_EPOCHS = 100
_OPTIMIZER = "adam"
_LEARNING_RATE = 0.01


class TextbookPreprocessor(Preprocessor):
    """Lower-cased words without punctuation, with no cleaning, labels, form or held-out split."""

    holds_out_validation: ClassVar[bool] = False

    def get_load_options(self) -> LoadOptions:
        return replace(super().get_load_options(), raw=True)

    def infer_profile(self, documents: Documents, messages: list[str]) -> CorpusProfile:
        return CorpusProfile(level="word", has_word_spaces=detect_layout(documents).has_word_spaces)

    def build_tokenizer(self, documents: Documents, profile: CorpusProfile) -> Tokenizer:
        return LowercaseWordTokenizer()

    def learn_form(self, documents: Documents, profile: CorpusProfile) -> None:
        return None


class TextbookTask(GeneratorTask[TextbookConfig]):
    """The training task of `TextbookModel`. Prefixes and labels are built one batch at a time."""

    def build_index(self) -> CorpusIndex:
        return CorpusIndex()  # neither n-grams nor a copy guard

    def configure(self, device: Device) -> None:
        options = self.options
        if options.dropout and not options.resume:
            message = Message("The network of `preset=textbook` has no dropout. Omit `dropout`.")
            raise ParameterError(message, "dropout", options.dropout)
        self._corpus = Corpus(
            self.data.tokenizer,
            self.data.vocabulary,
            self.data.split.train,
            max_prefix_length=self._select_max_prefix_length(),
        )
        config = TrainingConfig(
            model_config=self._build_model_config(),
            batch_size=device.round_up_batch_size(options.batch_size or _BATCH_SIZE),
        )
        config.validate_size()
        self.config = self.restore_saved_config(config)
        self._steps_per_epoch = math.ceil(self._corpus.example_count / self.config.batch_size)
        epochs = options.epochs or _EPOCHS
        self.schedule = Schedule(
            total_steps=epochs * self._steps_per_epoch,
            steps_per_epoch=self._steps_per_epoch,
            evaluation_count=epochs,
            early_stopping_patience=None,
            optimizer=options.optimizer or _OPTIMIZER,
            learning_rate=options.learning_rate or _LEARNING_RATE,
            time_limit_seconds=options.time,
        )

    def build_network(self, device: Device) -> Network:
        from textgen.models.textbook.network import TextbookNetwork

        weights = initialize_weights(self.config.model_config, self.options.random_seed)
        self.copy_initial_weights(weights)
        return TextbookNetwork(self.config.model_config, weights, device)

    def get_batch(self, step: int) -> Batch:
        batch_size = self.config.batch_size
        epoch, batch_index = divmod(step, self._steps_per_epoch)
        shuffled_indices = self._corpus.shuffle_indices(self.options.random_seed, epoch)
        # The last batch wraps around, so that every batch has the same shape.
        rows = batch_index * batch_size + np.arange(batch_size)
        prefix_ids, labels = self._corpus.select_examples(shuffled_indices.take(rows, mode="wrap"))
        return Batch({"prefix_ids": prefix_ids, "one_hot_labels": labels}, {}, batch_size)

    def build_neural_lm(self, weights: Tensors) -> RecurrentLM:
        rnn = NumpyTextbookRNN(self.config.model_config, weights)
        return RecurrentLM(rnn, rnn.create_zero_state(1))

    def _select_max_prefix_length(self) -> int:
        if self.initial_model and self.options.resume:  # an older run may have ignored its `window`
            return self.initial_model.config.window_size
        return self.options.window or DEFAULT_MAX_PREFIX_LENGTH

    def _build_model_config(self) -> TextbookConfig:
        options = self.options
        vocab_size = self._corpus.vocab_size
        window_size = self._corpus.prefix_length
        if self.initial_model:
            initial_config = cast(TextbookConfig, self.initial_model.config)
            return replace(initial_config, vocab_size=vocab_size, window_size=window_size)
        hidden_size = options.units or _HIDDEN_SIZE
        return TextbookConfig(
            vocab_size=vocab_size,
            embedding_dim=options.embedding_size or _EMBEDDING_DIM,
            hidden_size=hidden_size,
            layer_count=options.layers or TextbookConfig.layer_count,
            cell_type=options.cell or TextbookConfig.cell_type,
            backward_hidden_size=0 if options.forward_only else hidden_size,
            window_size=window_size,
        )
