"""Training the adapter. The backbone reads the text once, and the adapter trains on its output."""

import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from textgen.data.batching import BPTTBatcher
from textgen.data.documents import Documents
from textgen.data.layout import Layout
from textgen.data.token_sequence import TokenSequence
from textgen.generation.profile import CorpusProfile
from textgen.generation.token_table import TokenTable
from textgen.messages import Message
from textgen.models.adapter.backbone import Backbone, BackboneFeatures, Segment
from textgen.models.adapter.config import AdapterConfig, initialize_weights
from textgen.models.adapter.inference import AdapterLM, LogitAdapter
from textgen.models.adapter.passages import select_prefixes_and_passages
from textgen.models.adapter.tokenizer import PretrainedTokenizer, TokenIdMap
from textgen.models.bilstm.hyperparameters import apply_architecture_options
from textgen.models.evaluation import UNLIMITED_VOCAB_SIZE
from textgen.models.interpolation import ComponentScores, compute_mean_loss
from textgen.models.language_model import LanguageModel
from textgen.models.training.config import TrainingConfig
from textgen.models.training.corpus_index import CorpusIndex, build_corpus_index
from textgen.models.training.options import TrainOptions
from textgen.models.training.preprocessing import Preprocessor, TrainingData
from textgen.models.training.task import GeneratorTask
from textgen.parallel import get_thread_count, map_in_threads
from textgen.pretrained.causal_lm import PretrainedLM
from textgen.storage.schema.generator import MAX_BACKBONE_TOKENS_KEY, ReportRecord
from textgen.storage.tensors import Tensors
from textgen.text.tokenizers import Tokenizer
from textgen.text.vocabulary import UNKNOWN_ID, Vocabulary
from textgen.training.device import Device
from textgen.training.events import Callback, LogMessage, StageEvent
from textgen.training.run import Run
from textgen.training.schedule import Schedule
from textgen.training.task import Batch, sample_dropout_mask

if TYPE_CHECKING:
    from textgen.training.network import Network

_EMBEDDING_DIM = 192
_HIDDEN_SIZE = 192
_MIN_CLASSES = 3
_MAX_CLASSES = 3000
_BATCH_SIZE = 16
_SEQUENCE_LENGTH = 32
_DROPOUT = 0.3
_EPOCHS = 1  # a second epoch mostly memorizes, and raises bits per character by 1%
_LEARNING_RATE = 0.002
_SGD_LEARNING_RATE = 0.1
_MAX_WARMUP_STEPS = 5
_MIN_EVALUATIONS = 2
_MAX_EVALUATIONS = 20

_MAX_VALIDATION_TOKENS = 900  # the backbone is slow, and its scores have a low variance
# Bounds memory use. In a trial, reading only 60% of a text raised bits per character by 0.3%.
_MAX_FEATURE_BYTES = 500_000_000
_FEATURE_DTYPE = np.dtype(np.float16)
_MAX_MULTIBYTE_FRACTION = 0.1  # above this, the user is told that the backbone is a poor fit
_MIN_UNREPORTED_COVERAGE = 0.98

# With a time limit.
_EXTRACTION_TIME_FRACTION = 0.7
_STARTUP_AND_TRAINING_SECONDS = 6
_BENCHMARK_TOKENS = 128
_MIN_TIMED_TOKENS = 1000


class AdapterPreprocessor(Preprocessor):
    """Uses the backbone's whole vocabulary. `prepare` needs a `PretrainedTokenizer`."""

    def select_level(
        self, documents: Documents, layout: Layout, messages: list[str]
    ) -> tuple[str, bool]:
        is_list = self.options.lines or documents.has_independent_lines
        if layout.is_list and not is_list:
            messages.append("The text looks like a list, so each line is an item.")
            is_list = True
        return PretrainedTokenizer.level, is_list

    def get_max_vocab_size(self) -> int:
        return UNLIMITED_VOCAB_SIZE

    def encode_training_text(
        self, documents: Documents, tokenizer: Tokenizer, profile: CorpusProfile
    ) -> tuple[Vocabulary, TokenSequence]:
        assert isinstance(tokenizer, PretrainedTokenizer)
        vocabulary, sequence = super().encode_training_text(documents, tokenizer, profile)
        return tokenizer.extend_vocabulary(vocabulary), sequence

    def get_max_validation_tokens(self, vocabulary: Vocabulary) -> int:
        return _MAX_VALIDATION_TOKENS


class AdapterTask(GeneratorTask[AdapterConfig]):
    """The training task of `AdapterModel`. Its extra argument `pretrained_lm` is the backbone."""

    def __init__(
        self,
        model_class: type[LanguageModel],
        run: Run[TrainOptions],
        data: TrainingData,
        initial_model: LanguageModel | None,
        on_event: Callback,
        pretrained_lm: PretrainedLM,
    ) -> None:
        super().__init__(model_class, run, data, initial_model, on_event)
        self._pretrained_lm = pretrained_lm
        self._feature_dim = pretrained_lm.output_layer_count * pretrained_lm.config.hidden_size

    def build_index(self) -> CorpusIndex:
        # N-grams would gain only 0.3%, and would make the search prefer the text's own lines.
        inherited_filter = self.initial_model.bloom_filter if self.initial_model else None
        return build_corpus_index(self.data, None, inherited_filter)

    def configure(self, device: Device) -> None:
        self._run_backbone()
        options = self.options
        dropout = _DROPOUT if options.dropout is None else options.dropout
        self.config = TrainingConfig(
            model_config=self._build_model_config(),
            batch_size=device.round_up_batch_size(options.batch_size or _BATCH_SIZE),
            sequence_length=_SEQUENCE_LENGTH,
            dropout=dropout,
            input_dropout=dropout,
        )
        self.config.validate_size()
        # The batcher's "token ids" are row indices into the features.
        self._index_batcher = BPTTBatcher(
            TokenSequence(np.arange(len(self._label_ids))),
            self.config.batch_size,
            self.config.sequence_length,
            context_length=0,
            shuffle_lines=False,
            seed=options.random_seed,
        )

        optimizer = options.optimizer or "adam"
        default_learning_rate = _SGD_LEARNING_RATE if optimizer == "sgd" else _LEARNING_RATE
        epochs = options.epochs or _EPOCHS
        total_steps = epochs * self._index_batcher.steps_per_epoch
        self.schedule = Schedule(
            total_steps=total_steps,
            steps_per_epoch=self._index_batcher.steps_per_epoch,
            evaluation_count=min(max(_MIN_EVALUATIONS, epochs), _MAX_EVALUATIONS, total_steps),
            early_stopping_patience=None,
            optimizer=optimizer,
            learning_rate=options.learning_rate or default_learning_rate,
            warmup_steps=min(_MAX_WARMUP_STEPS, total_steps // 10),
            decay_fraction=1.0,
            time_limit_seconds=options.time,
        )

    def build_network(self, device: Device) -> Network:
        from textgen.models.adapter.network import AdapterNetwork

        weights = initialize_weights(self.config.model_config, self.options.random_seed)
        self.copy_initial_weights(weights)
        return AdapterNetwork(self.config.model_config, weights, device)

    def get_batch(self, step: int) -> Batch:
        config = self.config
        model_config = config.model_config
        rng = np.random.default_rng([self.options.random_seed, step, 1])
        indices = self._index_batcher[step].token_ids  # (batch, time)
        inputs = self._features.select_tokens(indices)._asdict()
        if model_config.label_count:
            inputs["label_ids"] = self._label_ids[indices]
        inputs["input_dropout_mask"] = sample_dropout_mask(
            rng, config.input_dropout, config.batch_size, model_config.embedding_dim
        )
        for index in range(model_config.layer_count):
            inputs[f"hidden_dropout_mask{index}"] = sample_dropout_mask(
                rng, config.dropout, config.batch_size, model_config.hidden_size
            )
        return Batch(inputs, {}, indices.size)

    def build_neural_lm(self, weights: Tensors) -> AdapterLM:
        vocabulary = self.data.vocabulary
        training_tokens = vocabulary.decode(np.flatnonzero(self.data.token_counts).tolist())
        characters = set("".join(training_tokens))
        if self.initial_model:
            initial_lm = cast(AdapterLM, self.initial_model.predictor.neural_lm)
            characters.update(initial_lm.training_characters)
        adapter = LogitAdapter(self.config.model_config, weights)
        return AdapterLM(adapter, self._backbone, vocabulary, "".join(sorted(characters)))

    def get_resume_entries(self) -> dict[str, Any]:
        return super().get_resume_entries() | {MAX_BACKBONE_TOKENS_KEY: self._max_tokens}

    def mark_predictable_tokens(self, token_ids: np.ndarray) -> np.ndarray:
        return token_ids != UNKNOWN_ID  # the backbone predicts tokens that the text lacks

    def score_baseline(self, scores: ComponentScores, is_scored: np.ndarray) -> ReportRecord:
        return ReportRecord(base_loss=compute_mean_loss(self._baseline_probabilities[is_scored]))

    def _build_model_config(self) -> AdapterConfig:
        label_count = len(self.data.profile.labels)
        if self.initial_model:
            return replace(cast(AdapterConfig, self.initial_model.config), label_count=label_count)
        default_config = AdapterConfig(
            vocab_size=self._backbone.class_count,
            embedding_dim=_EMBEDDING_DIM,
            hidden_size=_HIDDEN_SIZE,
            label_count=label_count,
            backbone_feature_dim=self._feature_dim,
        )
        return apply_architecture_options(default_config, self.options)

    # Running the backbone

    def _run_backbone(self) -> None:
        """Select the prompt prefixes and the passages, and compute the passages' features."""
        data = self.data
        self._report_progress(0)
        id_map = cast(PretrainedTokenizer, data.tokenizer).map_token_ids(data.vocabulary)
        self._warn_of_multibyte_tokens(id_map)
        class_count = self._select_class_count()
        self._max_tokens = self._select_max_tokens(class_count)

        token_table = TokenTable(data.tokenizer, data.vocabulary, data.profile)
        train = data.split.train
        prefixes, passages = select_prefixes_and_passages(train, token_table, self._max_tokens)
        passage_tokens = sum(map(len, passages))
        covered_tokens = passage_tokens + sum(map(len, prefixes))
        if len(train) > self._max_tokens and covered_tokens < _MIN_UNREPORTED_COVERAGE * len(train):
            message = (
                f"The base model reads {passage_tokens:,} of the text's {len(train):,} tokens, "
                "sampled from across it. The copy guard covers the whole text."
            )
            self.on_event(LogMessage(message))

        pretrained_lm = self._pretrained_lm
        self._backbone = Backbone(
            pretrained_lm.revision, id_map, prefixes, class_count, pretrained_lm
        )
        self._read_texts(passages, data.split.validation)

    def _read_texts(self, passages: list[TokenSequence], validation: TokenSequence | None) -> None:
        """Run the backbone on `validation` and `passages`, with one text on each core.

        Splitting one text between cores leaves them idle during NumPy and the small operators.
        """
        backbone = self._backbone
        jobs = [(backbone, passage) for passage in passages]
        if validation is not None:  # first, since it is the longest
            empty_prefixes = [prefix[:0] for prefix in backbone.prompt_prefixes]
            baseline = backbone.with_prompt_prefixes(empty_prefixes)
            jobs = [(backbone, validation), (baseline, validation), *jobs]
        is_list = self.data.profile.is_list
        results = map_in_threads(lambda job: job[0].read_segments(job[1], is_list), jobs)
        with (
            self._pretrained_lm.sessions.share_cores(get_thread_count(len(jobs))),
            closing(results),
        ):
            if validation is not None:
                backbone.cache_features(validation, next(results))
                self._baseline_probabilities = _score_segments(next(results), len(validation))
            self._features, self._label_ids = self._collect_features(passages, results)

    def _warn_of_multibyte_tokens(self, id_map: TokenIdMap) -> None:
        token_counts = self.data.token_counts
        is_multibyte = id_map.output_ids != id_map.input_ids
        multibyte_fraction = token_counts[1:] @ is_multibyte[1:] / token_counts.sum()
        if multibyte_fraction > _MAX_MULTIBYTE_FRACTION:
            message = Message(
                "The base model has no token for {fraction:.0%} of this text, so it will help "
                "little. It works best for English: a model without `base` may be better.",
                fraction=multibyte_fraction,
            )
            self.on_event(LogMessage(message))

    def _select_class_count(self) -> int:
        """Give each repeated token a class, in addition to class 0, up to a limit."""
        if self.initial_model:
            return self.initial_model.config.vocab_size
        repeated_token_count = int(np.count_nonzero(self.data.token_counts[1:] > 1))
        return min(_MAX_CLASSES, max(_MIN_CLASSES, 1 + repeated_token_count))

    def _select_max_tokens(self, class_count: int) -> int:
        """Return how many training tokens fit in memory and in the time limit."""
        if task_state := self.run.saved_task_state:
            return task_state[MAX_BACKBONE_TOKENS_KEY]
        bytes_per_token = _FEATURE_DTYPE.itemsize * (self._feature_dim + class_count)
        memory_limit = _MAX_FEATURE_BYTES // bytes_per_token
        if not self.options.time:
            return min(memory_limit, len(self.data.split.train))

        tokens_per_second = _measure_throughput(self._pretrained_lm)
        elapsed_seconds = time.monotonic() - self.run.start_time
        available_seconds = self.options.time - elapsed_seconds - _STARTUP_AND_TRAINING_SECONDS
        time_limit = int(_EXTRACTION_TIME_FRACTION * available_seconds * tokens_per_second)
        if self.data.split.validation is not None:
            time_limit -= 2 * len(self.data.split.validation)  # with the prefix, and without
        return min(memory_limit, max(_MIN_TIMED_TOKENS, time_limit))

    def _collect_features(
        self, passages: list[TokenSequence], passage_segments: Iterable[list[Segment]]
    ) -> tuple[BackboneFeatures, np.ndarray]:
        """Return the features and the label ids of `passages`, from `passage_segments`."""
        token_count = sum(map(len, passages))
        features = BackboneFeatures(
            hidden_states=np.empty((token_count, self._feature_dim), _FEATURE_DTYPE),
            class_logits=np.empty((token_count, self._backbone.class_count), _FEATURE_DTYPE),
            target_classes=np.empty(token_count, np.int32),
            within_class_log_probs=np.empty(token_count, np.float32),
        )
        label_ids = np.zeros(token_count, np.int32)
        offset = 0
        for passage, segments in zip(passages, passage_segments, strict=True):
            for segment in segments:
                label_ids[offset + segment.positions] = segment.label_index or 0
                for positions, chunk in segment.iterate_chunks():
                    for array, chunk_array in zip(features, chunk, strict=True):
                        array[offset + positions] = chunk_array
            offset += len(passage)
            self._report_progress(offset / token_count)
        return features, label_ids

    def _report_progress(self, fraction: float) -> None:
        self.on_event(StageEvent("Running the base model on the text", fraction))


def _score_segments(segments: list[Segment], token_count: int) -> np.ndarray:
    """Return the probability of each of the `token_count` tokens of `segments`, with no adapter."""
    probabilities = np.empty(token_count, np.float32)
    for segment in segments:
        for positions, chunk in segment.iterate_chunks():
            probabilities[positions], _ = chunk.score_targets()
    return probabilities


def _measure_throughput(pretrained_lm: PretrainedLM) -> float:
    """Return the number of tokens per second that `pretrained_lm` reads and computes logits for."""

    def read_tokens() -> None:
        hidden_states, _ = pretrained_lm.prefill(np.arange(_BENCHMARK_TOKENS))
        pretrained_lm.compute_logits(hidden_states[:, -1])

    read_tokens()  # a warm-up, since the first call opens the sessions
    start_time = time.monotonic()
    read_tokens()
    return _BENCHMARK_TOKENS / (time.monotonic() - start_time)
