"""The training task of a neural classifier: its data, batches and validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from textgen.classify.calibration import fit_inverse_temperature
from textgen.classify.dataset import Dataset, EmptyVocabularyError
from textgen.classify.decision import DecisionRule, fit_decision_rule, softmax
from textgen.classify.explanation import count_candidate_words
from textgen.classify.metrics import (
    HeldOutPredictions,
    build_validation_report,
    compute_cross_entropy,
)
from textgen.classify.model import Classifier
from textgen.classify.neural.architectures import NetworkConfig, initialize_weights, truncate_middle
from textgen.classify.neural.batching import BucketedBatcher
from textgen.classify.neural.hyperparameters import (
    select_batch_size,
    select_dropout_rates,
    select_network_config,
    select_schedule,
)
from textgen.classify.neural.scorer import NeuralScorer
from textgen.classify.options import ClassifyOptions
from textgen.classify.preprocessing import fit_preprocessor
from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.storage.schema.classifier import BATCH_SIZE_KEY, FROZEN_EMBEDDINGS_KEY
from textgen.storage.tensors import Tensors
from textgen.text.files import PathLike
from textgen.text.vocabulary import UNKNOWN_ID, Vocabulary
from textgen.text.word_vectors import read_word_vectors
from textgen.training.device import Device
from textgen.training.events import Callback, LogMessage, StageEvent
from textgen.training.run import Run
from textgen.training.schedule import Schedule
from textgen.training.task import Batch, Snapshot, select_validation_metrics

if TYPE_CHECKING:
    from textgen.training.network import Network

_VALIDATION_FRACTION = 0.1
_MAX_VALIDATION_SIZE = 1200
_MIN_PRUNED_VOCAB_SIZE = 5000
_CANDIDATE_WORD_COUNT = 1000  # from which `Classifier.strongest_words` is selected
_MIN_REPORTED_TRUNCATION_RATE = 0.03
_MAX_ACTIVATIONS_PER_BATCH = 2e8  # about 16 GB in training


class ClassifierTask:
    """A `training.task.Task`. Call `configure_training` once the device is known.

    Args:
        run: The options and, if the run is resumed, the saved model.
        dataset: All the examples. Some are held out for validation.
        callback: Receives progress events and messages.
    """

    unit = "texts"
    schedule: Schedule

    def __init__(self, run: Run[ClassifyOptions], dataset: Dataset, callback: Callback) -> None:
        options = run.options
        self._options = options
        self._callback = callback
        callback(StageEvent("Tokenising"))
        is_validation = self._select_validation_rows(dataset)
        self._train_dataset = dataset[~is_validation]
        self._validation_dataset = dataset[is_validation]
        train_texts = self._train_dataset.texts
        self._word_vectors: dict[str, np.ndarray] = {}

        if run.resume_checkpoint and run.saved_task_state:
            saved_model = Classifier.from_checkpoint(run.resume_checkpoint, run.directory.path)
            assert isinstance(saved_model.scorer, NeuralScorer)
            if dataset.class_count != len(saved_model.labels):
                message = Message(
                    "The run has {saved_count:,} classes, but the data now has {count:,}. "
                    "Omit `resume` to start a new run.",
                    saved_count=len(saved_model.labels),
                    count=dataset.class_count,
                )
                raise TextgenError(message)
            self._freeze_embeddings = run.saved_task_state[FROZEN_EMBEDDINGS_KEY]
            self._requested_batch_size = run.saved_task_state[BATCH_SIZE_KEY]
            self._preprocessor = saved_model.preprocessor
            self._vocabulary = saved_model.scorer.vocabulary
            self._train_sequences = self._encode_texts(train_texts)
            self._config = saved_model.scorer.config
        else:
            self._freeze_embeddings = bool(options.embeddings) and not options.train_embeddings
            self._requested_batch_size = options.batch_size
            self._preprocessor = fit_preprocessor(options.standardiser, options.level, train_texts)
            self._vocabulary, self._train_sequences = self._fit_vocabulary()
            self._config = self._select_config()

        self._validation_sequences = self._encode_texts(self._validation_dataset.texts)
        self._candidate_words = count_candidate_words(
            train_texts, dataset.class_count, _CANDIDATE_WORD_COUNT
        )
        self.resume_state = run.build_task_state(dataset.compute_checksum())
        self.resume_state[FROZEN_EMBEDDINGS_KEY] = self._freeze_embeddings
        self.latest_model: Classifier | None = None

    def configure_training(self, device: Device) -> None:
        """Select the batch size and the schedule, which depend on `device`."""
        options = self._options
        config = self._config
        sequences = [truncate_middle(ids, config.max_length) for ids in self._train_sequences]
        batch_size = self._requested_batch_size or select_batch_size(len(sequences), device)
        batch_size = device.round_up_batch_size(batch_size)
        self.resume_state[BATCH_SIZE_KEY] = batch_size
        max_batch_tokens = batch_size * max(map(len, sequences))
        if max_batch_tokens * config.hidden_size * config.layer_count > _MAX_ACTIVATIONS_PER_BATCH:
            raise TextgenError(
                Message(
                    "One batch would need over 16 GB of memory. "
                    "Reduce `batch_size` ({batch_size}) or `units` ({units}).",
                    batch_size=batch_size,
                    units=config.hidden_size,
                )
            )
        dropout, token_dropout = select_dropout_rates(options, self._freeze_embeddings)
        self._batcher = BucketedBatcher(
            sequences,
            self._train_dataset.targets,
            config,
            batch_size=batch_size,
            dropout=dropout,
            token_dropout=token_dropout,
            seed=options.random_seed,
        )
        token_count = sum(map(len, sequences))
        self.schedule = select_schedule(
            options, self._batcher.steps_per_epoch, token_count, self._freeze_embeddings
        )

    def build_network(self, device: Device) -> Network:
        """Create the network on `device`, with any pretrained word vectors in its embedding."""
        from textgen.classify.neural.network import ClassifierNetwork

        is_char_level = self._options.level == "char"
        weights = initialize_weights(self._config, self._options.random_seed, is_char_level)
        for word, vector in self._word_vectors.items():
            if word in self._vocabulary:
                weights["embedding"][self._vocabulary.token_to_id[word]] = vector
        return ClassifierNetwork(self._config, weights, device, self._freeze_embeddings)

    def get_initial_carry(self) -> list[np.ndarray]:
        """Return no arrays, because no state passes between batches."""
        return []

    def get_batch(self, step: int) -> Batch:
        """Return the batch for `step`."""
        return self._batcher.get_batch(step)

    def create_snapshot(self, weights: Tensors) -> Snapshot:
        """Make a classifier from `weights`, calibrated and scored on the validation data."""
        scorer = NeuralScorer(self._config, self._vocabulary, weights)
        decision_rule = DecisionRule()
        report: dict[str, Any] = {}
        targets = self._validation_dataset.targets
        if len(targets):
            raw_logits = scorer.compute_logits(self._validation_sequences)
            inverse_temperature = fit_inverse_temperature(raw_logits, targets)
            scorer = replace(scorer, inverse_temperature=inverse_temperature)
            logits = raw_logits * inverse_temperature
            decision_rule = fit_decision_rule(logits, targets, self._train_dataset.class_sizes)
            y_pred = decision_rule.select_classes(softmax(logits))
            held_out = HeldOutPredictions(np.arange(len(targets)), logits, y_pred)
            report = build_validation_report(self._validation_dataset, held_out)
            report["valid_network_loss"] = compute_cross_entropy(raw_logits, targets)
        report["training_examples"] = len(self._train_dataset)
        model = Classifier(
            arch=self._config.arch,
            labels=self._train_dataset.labels,
            preprocessor=self._preprocessor,
            scorer=scorer,
            decision_rule=decision_rule,
            report=report,
            load_record=self._train_dataset.load_record,
            training_fingerprints=self._train_dataset.fingerprints,
        )
        model.update_strongest_words(self._candidate_words)
        self.latest_model = model
        return Snapshot(model.to_checkpoint(), select_validation_metrics(report))

    def _select_validation_rows(self, dataset: Dataset) -> np.ndarray:
        fraction = min(_VALIDATION_FRACTION, _MAX_VALIDATION_SIZE / len(dataset))
        masks = dataset.build_fold_masks(self._options.random_seed, fraction)
        if masks:
            return masks[0]
        self._callback(
            LogMessage("There are too few examples for a validation set, so there is no score.")
        )
        return np.zeros(len(dataset), bool)

    def _encode_texts(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self._vocabulary.encode(self._preprocessor.tokenize(text)) for text in texts]

    def _fit_vocabulary(self) -> tuple[Vocabulary, list[np.ndarray]]:
        """Return the vocabulary, and the training texts as token ids."""
        options = self._options
        documents = map(self._preprocessor.tokenize, self._train_dataset.texts)
        vocabulary, sequences = Vocabulary.fit_encode(documents, options.max_vocabulary)
        if len(vocabulary) == 1:  # only the unknown token
            raise EmptyVocabularyError()
        token_counts = np.bincount(np.concatenate(sequences), minlength=len(vocabulary))
        if options.embeddings:
            return self._load_word_vectors(options.embeddings, vocabulary, token_counts), sequences
        if len(vocabulary) > _MIN_PRUNED_VOCAB_SIZE:
            # Drop the tokens that occur once: they would only help to memorize their text.
            repeated_token_count = int(np.count_nonzero(token_counts[1:] > 1))
            vocab_size = max(_MIN_PRUNED_VOCAB_SIZE, 1 + repeated_token_count)
            vocabulary = Vocabulary(vocabulary.tokens[1:vocab_size])  # ids are by frequency
            sequences = [np.where(ids < vocab_size, ids, UNKNOWN_ID) for ids in sequences]
        return vocabulary, sequences

    def _load_word_vectors(
        self, path: PathLike, vocabulary: Vocabulary, token_counts: np.ndarray
    ) -> Vocabulary:
        """Set `_word_vectors`, and return `vocabulary` extended with other words of the file."""
        self._callback(StageEvent("Reading the word vectors"))
        # Frozen vectors stay in their original space, so words not seen in training are usable.
        max_extra_words = self._options.max_vocabulary if self._freeze_embeddings else 0
        self._word_vectors = read_word_vectors(path, vocabulary, max_extra_words)
        has_vector = np.array([token in self._word_vectors for token in vocabulary.tokens])
        coverage = token_counts[has_vector].sum() / token_counts.sum()
        self._callback(
            LogMessage(
                f"The vectors cover {has_vector.sum():,} of {len(vocabulary) - 1:,} words, which "
                f"are {coverage:.1%} of the text."
            )
        )
        extra_words = [word for word in self._word_vectors if word not in vocabulary]
        return Vocabulary([*vocabulary.tokens[1:], *extra_words[:max_extra_words]])

    def _select_config(self) -> NetworkConfig:
        lengths = np.array([len(token_ids) for token_ids in self._train_sequences])
        first_vector = next(iter(self._word_vectors.values()), None)
        config = select_network_config(
            self._options,
            vocab_size=len(self._vocabulary),
            class_count=self._train_dataset.class_count,
            sequence_lengths=lengths,
            pretrained_embedding_dim=None if first_vector is None else len(first_vector),
        )
        truncation_rate = np.mean(lengths > config.max_length)
        if truncation_rate >= _MIN_REPORTED_TRUNCATION_RATE:
            message = Message(
                "{rate:.0%} of the texts exceed `max_length={max_length}`, so their middle is cut.",
                rate=truncation_rate,
                max_length=config.max_length,
            )
            self._callback(LogMessage(message))
        return config
