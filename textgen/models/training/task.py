"""The base class of each variant's `Task`: running the trainer, validating and taking snapshots."""

from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from textgen.data.token_sequence import TokenSequence
from textgen.models.config import ModelConfig
from textgen.models.interpolation import (
    ComponentScores,
    InterpolatedLM,
    InterpolationConfig,
    compute_mean_loss,
    fit_interpolation,
)
from textgen.models.language_model import LanguageModel
from textgen.models.neural_lm import NeuralLM
from textgen.models.ngram.counting import estimate_unknown_count
from textgen.models.serialization import serialize_form
from textgen.models.training.config import TrainingConfig
from textgen.models.training.corpus_index import CorpusIndex
from textgen.models.training.options import TrainOptions
from textgen.models.training.preprocessing import TrainingData
from textgen.storage.schema.generator import (
    INTERPOLATION_SCHEMA,
    TRAINING_CONFIG_KEY,
    PrunedFitRecord,
    ReportRecord,
)
from textgen.storage.tensors import Tensors
from textgen.text.vocabulary import NEWLINE_ID
from textgen.training.backends import initialize_device
from textgen.training.device import Device
from textgen.training.events import Callback, StageEvent, ignore_event
from textgen.training.run import Run
from textgen.training.schedule import Schedule
from textgen.training.task import Batch, Snapshot, select_validation_metrics

if TYPE_CHECKING:
    from textgen.training.network import Network

_MIN_SCORED_TOKENS = 20
_PREVIEW_WORDS = 40


class GeneratorTask[Config: ModelConfig](ABC):
    """A generator and its data, as the trainer sees them. `Task` documents the trainer's methods.

    Args:
        model_class: The variant to create snapshots of.
        run: The options, and the directory to save in.
        data: The preprocessed text.
        initial_model: The model that is resumed or fine-tuned, if any.
        on_event: Receives progress events.
    """

    unit = "tokens"

    # `configure` sets these, since they depend on the device.
    config: TrainingConfig[Config]
    schedule: Schedule

    _index_future: Future[CorpusIndex]

    def __init__(
        self,
        model_class: type[LanguageModel],
        run: Run[TrainOptions],
        data: TrainingData,
        initial_model: LanguageModel | None,
        on_event: Callback,
    ) -> None:
        self.model_class = model_class
        self.run = run
        self.options = run.options
        self.data = data
        self.initial_model = initial_model
        self.on_event = on_event
        self.resume_state: dict[str, Any] = {}
        self.train_token_counts = data.split.train.count_tokens(len(data.vocabulary))
        self._last_model: LanguageModel | None = None

    def train(self) -> LanguageModel | None:
        """Run the trainer, and return the last snapshot. It is None if no step remained."""
        with ThreadPoolExecutor(1) as pool:  # indexing overlaps importing Keras and compiling
            self._index_future = pool.submit(self.build_index)
            self.on_event(StageEvent("Starting Keras"))
            device = initialize_device(self.options.device, self.options.precision)
            self.configure(device)
            self.resume_state = self.run.build_task_state(
                self.data.checksum, **self.get_resume_entries()
            )
            self.run.train(self, device, self.on_event)
        return self._last_model

    # What a variant implements

    @abstractmethod
    def build_index(self) -> CorpusIndex:
        """Count the parts of the model that are not trained. This runs in another thread."""

    @abstractmethod
    def configure(self, device: Device) -> None:
        """Set `config` and `schedule` for `device`, and prepare for `get_batch`."""

    @abstractmethod
    def build_network(self, device: Device) -> Network: ...

    @abstractmethod
    def get_batch(self, step: int) -> Batch: ...

    @abstractmethod
    def build_neural_lm(self, weights: Tensors) -> NeuralLM:
        """Create the NumPy model that has `weights`."""

    # What a variant can override

    def get_initial_carry(self) -> list[np.ndarray]:
        return []

    def get_resume_entries(self) -> dict[str, Any]:
        """Return the JSON data that a resumed run needs in order to configure the same task."""
        return {TRAINING_CONFIG_KEY: self.config.to_record()}

    def select_cache_size(self) -> int:
        """Return the size of the neural cache, or 0 for none. Its weight needs validation text."""
        return 0

    def mark_predictable_tokens(self, token_ids: np.ndarray) -> np.ndarray:
        """Return whether the model could have learned to predict each of `token_ids`."""
        return self.train_token_counts[token_ids] > 0

    def score_baseline(self, scores: ComponentScores, is_scored: np.ndarray) -> ReportRecord:
        """Return the loss of the variant's baseline, if it has one.

        Args:
            scores: The components' output for the scored tokens.
            is_scored: Which of the validation tokens those are.
        """
        return {}

    # Shared by all variants

    def restore_saved_config(self, config: TrainingConfig[Config]) -> TrainingConfig[Config]:
        """Return `config`, with a resumed run's saved batch shape and dropout."""
        task_state = self.run.saved_task_state
        return config.restore_from_record(task_state[TRAINING_CONFIG_KEY]) if task_state else config

    def copy_initial_weights(self, weights: Tensors) -> None:
        """Overwrite `weights` with the initial model's, except those of new tokens and labels."""
        if self.initial_model is None:
            return
        label_names = list(self.data.profile.label_fractions)
        for name, initial_array in self.initial_model.weights.items():
            if name == "label_embedding":
                initial_label_names = self.initial_model.profile.label_fractions
                for label_name, vector in zip(initial_label_names, initial_array, strict=True):
                    if label_name in label_names:
                        weights[name][label_names.index(label_name)] = vector
            else:
                leading_block = tuple(slice(size) for size in initial_array.shape)
                weights[name][leading_block] = initial_array

    def create_snapshot(self, weights: Tensors) -> Snapshot:
        data = self.data
        index = self._index_future.result()
        neural_lm = self.build_neural_lm(weights)
        interpolation = InterpolationConfig(ngram_weight=1.0 if index.ngrams else 0.0)
        report = ReportRecord()
        if data.split.validation is not None:
            interpolation, report = self._run_validation(
                neural_lm, interpolation, index, data.split.validation
            )
        report["training_tokens"] = len(data.split.train)

        ngram_lm = None
        if index.ngrams:
            ngram_lm = index.ngrams.final_lm
            # This is set after validation, which does not score unknown tokens.
            interpolation = replace(interpolation, unknown_weight=self._estimate_unknown_weight())
        model = self.model_class(
            tokenizer=data.tokenizer,
            vocabulary=data.vocabulary,
            profile=data.profile,
            predictor=InterpolatedLM(neural_lm, ngram_lm, interpolation, data.profile),
            bloom_filter=index.bloom_filter,
            report=report,
            load_options=data.load_options,
            transcript=data.transcript,
            form_json=serialize_form(data.form) if data.form and data.form.word_counts else None,
        )
        self._last_model = model
        sample = None if self.on_event is ignore_event else _generate_preview(model)
        return Snapshot(model.to_checkpoint(), select_validation_metrics(dict(report)), sample)

    def _run_validation(
        self,
        neural_lm: NeuralLM,
        interpolation: InterpolationConfig,
        index: CorpusIndex,
        validation: TokenSequence,
    ) -> tuple[InterpolationConfig, ReportRecord]:
        """Score `validation`, and fit `interpolation` to it if the model has n-grams."""
        profile = self.data.profile
        ngram_lm = index.ngrams.train_lm if index.ngrams else None
        interpolation = replace(interpolation, cache_size=self.select_cache_size())
        is_duplicate = index.is_duplicate
        if is_duplicate is None:
            is_duplicate = np.zeros(len(validation), bool)
        is_scored = self._select_scored_tokens(validation.token_ids, is_duplicate)

        predictor = InterpolatedLM(neural_lm, ngram_lm, interpolation, profile)
        scores = predictor.score_components(validation, profile.is_list).select_tokens(is_scored)
        network_loss = compute_mean_loss(scores.neural_probabilities)
        report = ReportRecord(valid_loss=network_loss)
        report.update(self.score_baseline(scores, is_scored))
        if index.ngrams and index.ngrams.pruned_probabilities is not None:
            interpolation, report["valid_loss"] = fit_interpolation(scores, interpolation)
            pruned_probabilities = index.ngrams.pruned_probabilities[is_scored]
            report["without_singles"] = _fit_for_export(scores, pruned_probabilities, interpolation)
        report["valid_network_loss"] = network_loss
        report["valid_accuracy"] = float(scores.is_top_prediction.mean())
        report["repeated_share"] = float(is_duplicate.mean())
        report["repeats_scored"] = bool((is_scored & is_duplicate).any())
        return interpolation, report

    def _select_scored_tokens(self, token_ids: np.ndarray, is_duplicate: np.ndarray) -> np.ndarray:
        """Return which validation tokens count towards the loss.

        A passage that also occurs in training would reward memorization, and an unpredictable token
        says nothing about the model. Both are excluded, unless almost no tokens would remain.
        """
        is_scored = ~is_duplicate & self.mark_predictable_tokens(token_ids)
        if not self.config.model_config.predicts_newlines:
            is_scored &= token_ids != NEWLINE_ID
        if is_scored.sum() < min(_MIN_SCORED_TOKENS, len(is_scored)):
            is_scored[:] = True
        return is_scored

    def _estimate_unknown_weight(self) -> float:
        """Return the odds that a token of new text is outside the vocabulary, at most 1."""
        initial_model = self.initial_model
        if initial_model and self.options.resume:
            return initial_model.predictor.config.unknown_weight
        first_new_token_id = len(initial_model.vocabulary) if initial_model else 0
        unknown_count = estimate_unknown_count(self.data.token_counts[first_new_token_id:])
        known_count = len(self.data.split.train) - unknown_count
        return unknown_count / max(known_count, unknown_count, 1)


def _fit_for_export(
    scores: ComponentScores, pruned_probabilities: np.ndarray, interpolation: InterpolationConfig
) -> PrunedFitRecord:
    """Refit `interpolation` for pruned n-grams now, because `export` has no validation text."""
    cache_scores = {
        inverse_temperature: cache_output
        for inverse_temperature, cache_output in scores.cache_scores.items()
        if inverse_temperature == interpolation.cache_inverse_temperature
    }
    pruned_scores = replace(
        scores, ngram_probabilities=pruned_probabilities, cache_scores=cache_scores
    )
    fitted, loss = fit_interpolation(pruned_scores, interpolation)
    return PrunedFitRecord(mix=INTERPOLATION_SCHEMA.serialize(fitted), loss=loss)


def _generate_preview(model: LanguageModel) -> str:
    length = model.profile.tokens_per_100_words * _PREVIEW_WORDS // 100
    # A list model raises an error if it finds no new item, which must not interrupt training.
    return model.generate(plain=True, length=length, allow_copies=model.profile.is_list)
