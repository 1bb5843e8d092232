"""The public interface of a trained generator, and the behaviour that its variants share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from textgen.data.labels import Label
from textgen.data.options import LoadOptions
from textgen.errors import ParameterError, validate_range
from textgen.generation.config import GenerationConfig
from textgen.generation.constraints.bloom_filter import NGramBloomFilter
from textgen.generation.generator import TextGenerator
from textgen.generation.output import Sample
from textgen.generation.profile import CorpusProfile
from textgen.generation.resources import DecodingSettings, GenerationResources
from textgen.generation.token_table import TokenTable
from textgen.messages import Message
from textgen.models import serialization
from textgen.models.chat.transcript import Transcript
from textgen.models.config import ModelConfig
from textgen.models.evaluation import Evaluation, evaluate_documents
from textgen.models.interpolation import InterpolatedLM
from textgen.models.neural_lm import NeuralLM
from textgen.options import validate_arguments
from textgen.storage.checkpoint import Checkpoint, report_corruption
from textgen.storage.savable import SavableModel
from textgen.storage.schema import GENERATOR
from textgen.storage.schema.generator import (
    INTERPOLATION_SCHEMA,
    TRANSCRIPT_TENSOR,
    GeneratorHeader,
    ReportRecord,
)
from textgen.storage.schema.training import NETWORK_PREFIX
from textgen.storage.tensors import Tensors, add_prefix
from textgen.text.tokenizers import Tokenizer, deserialize_tokenizer
from textgen.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from textgen.data.documents import Documents
    from textgen.data.in_memory import DataArgument, Source
    from textgen.generation.verse.forms import Form
    from textgen.generation.verse.lexicon import Lexicon
    from textgen.models.chat.dialogue import Dialogue
    from textgen.models.chat.messages import Messages
    from textgen.models.chat.reply import ReplyContext
    from textgen.models.subject.words import Subject
    from textgen.models.training.options import TrainOptions
    from textgen.training.events import Callback
    from textgen.training.run import Run

_MAX_NEXT_TOKENS = 1_000_000
# How many samples a lexicon is built from, if the model has no form.
_LEXICON_ITEM_COUNT = 2000
_LEXICON_PASSAGE_COUNT = 60


class Baseline(NamedTuple):
    """The simpler model that training compared a generator with."""

    kind: str  # "ngram" or "base"
    loss: float  # on the validation text, in nats per token


@dataclass(eq=False, repr=False, kw_only=True)
class LanguageModel(SavableModel, ABC):
    """A trained generator, as `textgen.train` and `textgen.load` return it.

    Attributes:
        tokenizer: Converts between text and tokens.
        vocabulary: Converts between tokens and ids.
        profile: The properties of the training text.
        predictor: The next-token distribution.
        bloom_filter: The training text's n-grams, for the copy guard, if the model has kept them.
        report: The size of the training text, and the validation scores.
        load_options: How the training text was loaded. Evaluation and resuming load text likewise.
        transcript: The turns of a chat log or a play, if the model has kept them.
        form_json: The serialized `form`.
        path: The file that the model was loaded from.
        history: A record for each evaluation during training.
    """

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    profile: CorpusProfile
    predictor: InterpolatedLM
    bloom_filter: NGramBloomFilter | None
    report: ReportRecord
    load_options: LoadOptions
    transcript: Transcript | None = None
    form_json: str | None = None
    path: Path | None = None
    history: list[dict[str, Any]] = field(default_factory=list)

    preset: ClassVar[str | None] = None  # the value of the training option that selects the variant
    decoding_settings: ClassVar[DecodingSettings] = DecodingSettings()
    # `suggest` runs at every keystroke, so it searches less than `generate` does.
    suggestion_effort: ClassVar[float] = 0.4
    candidates_per_suggestion: ClassVar[int] = 3

    def __repr__(self) -> str:
        return f"<textgen {self.profile.level}-level generator at {self.path}>"

    @property
    def config(self) -> ModelConfig:
        """The dimensions of the trained network."""
        return self.predictor.neural_lm.config

    @property
    def weights(self) -> Tensors:
        """The weights of the trained network, by name."""
        return self.predictor.neural_lm.weights

    @property
    def embedding(self) -> np.ndarray:
        """The token embeddings, with a row for each of `vocabulary.tokens`."""
        return self.predictor.neural_lm.embedding

    @property
    def labels(self) -> list[Label]:
        """The labels that generation can be conditioned on."""
        return self.profile.labels

    @property
    def speakers(self) -> list[str]:
        """Those who can `reply`, the most frequent first. A model that cannot chat has none."""
        return self._dialogue.speakers if self._dialogue else []

    @property
    def baseline(self) -> Baseline | None:
        """The baseline for `report["valid_loss"]`, if training scored one."""
        loss = self.report.get("ngram_loss")
        return None if loss is None else Baseline("ngram", loss)

    @property
    def base_name(self) -> str | None:
        """The repository or directory of the pretrained model that this one needs, if any."""
        return None

    @property
    def prompt_prefix_token_count(self) -> int:
        """The total length of the text that the model stores in order to read it before prompts."""
        return 0

    @cached_property
    def token_table(self) -> TokenTable:
        """The tokenizer and the vocabulary, with the lookup tables that generation needs."""
        return TokenTable(self.tokenizer, self.vocabulary, self.profile)

    @cached_property
    def form(self) -> Form | None:
        """The structure of the training text, such as its stanzas, if training found one."""
        return serialization.deserialize_form(self.form_json) if self.form_json else None

    # Generation

    @validate_arguments(GenerationConfig)
    def generate(self, prompt: str = "", **options: Any) -> str:
        """Return `prompt` and a continuation. `options` are the fields of `textgen.Sampling`."""
        return next(self.samples(prompt, 1, **options)).text

    @validate_arguments(GenerationConfig)
    def samples(self, prompt: str = "", n: int = 1, **options: Any) -> Iterator[Sample]:
        """Generate `n` samples that continue `prompt`. `options` are as for `generate`."""
        return self.create_generator(prompt, GenerationConfig(**options)).generate_samples(n)

    @validate_arguments(GenerationConfig)
    def stream(self, prompt: str = "", **options: Any) -> Iterator[str]:
        """Yield the continuation of `prompt` in pieces. `options` are as for `generate`."""
        return self.create_generator(prompt, GenerationConfig(**options)).stream_text()

    @validate_arguments(GenerationConfig)
    def reply(self, messages: Messages, **options: Any) -> str:
        """Return the next message of a conversation.

        Args:
            messages: The user's message, or a list of the messages so far. Strings in a list
                alternate between the user and the speaker, and the last is the user's. A dictionary
                has a "content" and a "role": "user", "assistant", "system" or one of `speakers`.
            **options: As for `generate`. `label` is the speaker who replies. Its default is the
                training text's assistant, or else the first of `speakers`.
        """
        generator = self.create_reply_generator(messages, GenerationConfig(**options))
        return next(generator.generate_samples(1)).text

    @validate_arguments()
    def score_reply(self, messages: Messages, text: str, label: Label | None = None) -> float:
        """Return the log-probability that speaker `label` answers `messages` with `text`."""
        return self._create_reply_context(messages, label).score_reply(text)

    @validate_arguments()
    def next_tokens(
        self, prompt: str = "", n: int = 10, label: Label | None = None
    ) -> list[tuple[str, float]]:
        """Return the text and the probability of each of the most likely next tokens.

        Args:
            prompt: The preceding text.
            n: The number of tokens to return.
            label: The label to condition on. None averages over the labels, by their frequency.
        """
        validate_range("n", n, 1, _MAX_NEXT_TOKENS)
        context = self.create_generator(prompt, GenerationConfig(plain=True, label=label)).context
        weight_by_label_index: dict[Any, float]
        if label is None and self.labels:
            weight_by_label_index = dict(enumerate(self.profile.label_fractions.values()))
        else:
            weight_by_label_index = {context.sample_label_index(): 1.0}

        weighted_probabilities = []
        for label_index, weight in weight_by_label_index.items():
            state = self.predictor.prefill(context.prompt.token_ids, label_index)
            batch_probabilities, _ = self.predictor.predict(state)
            weighted_probabilities.append(weight * batch_probabilities[0])
        probabilities = np.sum(weighted_probabilities, 0)  # (vocab_size,)

        top_ids = np.argsort(-probabilities[1:], kind="stable")[:n] + 1  # skips the unknown token
        return [
            (self.token_table.decode([token_id], context.prompt), float(probabilities[token_id]))
            for token_id in top_ids.tolist()
        ]

    def create_generator(self, prompt: str, config: GenerationConfig) -> TextGenerator:
        """Return the object that continues `prompt` as `config` specifies."""
        return TextGenerator(self._create_resources(self.predictor, config), prompt, config)

    def create_reply_generator(self, messages: Messages, config: GenerationConfig) -> TextGenerator:
        """Return the object that answers `messages` as `config` specifies. See `reply`."""
        context = self._create_reply_context(messages, config.label)
        return context.create_generator(self._create_resources(context.predictor, config), config)

    def select_speaker(self, label: Label | None) -> str:
        """Return who replies for `label`, or raise `ParameterError` if the model cannot chat."""
        return self._get_dialogue().select_speaker(None if label is None else str(label))

    def _select_decoding_settings(self) -> DecodingSettings:
        if not self.profile.is_word_level or self.profile.is_list:
            return self.decoding_settings
        # A word token is scored at once, so more tokens per prefix make up for fewer prefixes. On
        # the bundled verse, lines score as well with a third of the rows and 0.7 of the steps.
        return replace(
            self.decoding_settings,
            segment_beam_width=28,
            min_segment_beam_width=7,  # with 4, sentences ended too early at the lowest effort
            min_samples_per_prefix=4,
            draft_beam_width=2,
            retry_effort_multiplier=5,  # as wide as the default retry
        )

    def _create_resources(
        self, predictor: InterpolatedLM, config: GenerationConfig
    ) -> GenerationResources:
        # Not cached, because `get_lexicon` would then form a reference cycle with the model.
        resources = GenerationResources(
            predictor=predictor,
            token_table=self.token_table,
            bloom_filter=self.bloom_filter,
            settings=self._select_decoding_settings(),
            has_learned_form=bool(self.form_json),
            get_lexicon=lambda: self._lexicon,
        )
        if config.about is not None:
            resources = self._apply_subject(resources, predictor, config.about)
        return resources

    def _create_reply_context(self, messages: Messages, label: Label | None) -> ReplyContext:
        from textgen.models.chat.reply import ReplyContext

        return ReplyContext(
            messages,
            self.select_speaker(label),
            dialogue=self._get_dialogue(),
            transcript=self.transcript,
            predictor=self.predictor,
            token_table=self.token_table,
        )

    @cached_property
    def _dialogue(self) -> Dialogue | None:
        from textgen.models.chat.dialogue import describe_chat_log, describe_play

        if self.profile.is_conversation:
            writes_names = not self.predictor.reads_speaker_labels
            return describe_chat_log(self.profile, writes_names)
        return describe_play(self.form)

    def _get_dialogue(self) -> Dialogue:
        from textgen.data.conversations import is_speaker_column

        if self._dialogue and self.speakers:
            return self._dialogue
        message = (
            "This model cannot chat, because it did not learn speakers who take turns. Train one "
            "on a chat log, a ShareGPT or OpenAI message file, or a play."
        )
        if self.labels and is_speaker_column(self.load_options.default_columns.label):
            message = Message(
                "This model cannot chat, because it learned each message on its own. Train it "
                "again on the messages in their original order, without `lines`."
            )
        elif self.preset:
            message = Message("This model cannot chat, because `preset` reads only one line.")
        raise ParameterError(message, "model", self.path)

    def load_base(self, on_event: Callback) -> None:
        """Load the model `base_name` now, not on first use, and report progress to `on_event`."""

    def _apply_subject(
        self, resources: GenerationResources, predictor: InterpolatedLM, about: str
    ) -> GenerationResources:
        from textgen.models.subject.predictor import SubjectPredictor

        subject = self._build_subject(about)
        lexicon = subject.lexicon.with_subject_words(subject.keywords)
        return replace(
            resources,
            predictor=SubjectPredictor(predictor, subject, self.token_table),
            get_lexicon=lambda: lexicon,
            rescore_continuation=predictor.score_continuation,
            notes=subject.notes,
        )

    def _build_subject(self, about: str) -> Subject:
        from textgen.models.subject.words import build_corpus_subject

        return build_corpus_subject(about, self.token_table, self._lexicon)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return self._build_lexicon(self.form) if self.form else self._infer_lexicon()

    def _build_lexicon(self, form: Form) -> Lexicon:
        from textgen.generation.verse.lexicon import Lexicon

        return Lexicon(form)

    def _infer_lexicon(self) -> Lexicon:
        """Build a lexicon from samples, for a request that gives a form to a model without one."""
        from textgen.generation.verse.form_detection import detect_form
        from textgen.generation.verse.lexicon import Lexicon

        sample_count = _LEXICON_ITEM_COUNT if self.profile.is_list else _LEXICON_PASSAGE_COUNT
        samples = self.samples(n=sample_count, plain=True, allow_copies=True, random_seed=0)
        text = "\n".join(sample.text for sample in samples)
        sampled_form = detect_form(text, replace(self.profile, is_list=False), text)
        word_tokens = self.vocabulary.tokens if self.profile.is_word_level else []
        vocabulary_words = {token.lower(): 1 for token in word_tokens if token.isalpha()}
        form = replace(
            sampled_form,
            kind="clauses" if sampled_form.kind == "clauses" else "prose",
            stanzas=(),
            speaker_fractions={},
            metre=None,
            word_counts=vocabulary_words | sampled_form.word_counts,
        )
        return Lexicon(form)

    # Inspection

    @validate_arguments()
    def evaluate(
        self,
        paths: DataArgument | None = None,
        encoding: str | None = None,
        text_column: str | None = None,
        label_column: str | None = None,
        *,
        delimiter: str | None = None,
        sheet: str | None = None,
        texts: Iterable[str] | None = None,
        labels: Iterable[Label] | None = None,
    ) -> Evaluation:
        """Score every token of a text once, including its newlines.

        Args:
            paths: Files, directories or a data frame.
            encoding: The encoding of the files. None detects it.
            text_column: A table's text column. None selects the one used in training, or infers it.
            label_column: Likewise, a table's label column.
            delimiter: The character between the cells of delimited text. None detects it.
            sheet: A workbook's sheet, by name or 1-based number. None infers it.
            texts: Strings to score instead of `paths`.
            labels: The label of each of `texts`.
        """
        from textgen.data.in_memory import resolve_sources
        from textgen.data.layout import convert_to_items
        from textgen.data.loader import load_documents

        load_options = replace(
            self.load_options,
            encoding=encoding,
            text_column=text_column,
            label_column=label_column,
            delimiter=delimiter,
            sheet=sheet,
            no_labels=not self.labels,
        )
        documents = load_documents(resolve_sources(paths, texts, labels), load_options)
        if self.profile.is_list:
            documents = convert_to_items(documents)
        return evaluate_documents(documents, self.predictor, self.token_table)

    def info(self) -> dict[str, Any]:
        """Return the model's dimensions and scores, as `textgen info --json` prints them."""
        config = self.config
        return {
            "kind": GENERATOR,
            "level": self.profile.level,
            "lines": self.profile.is_list,
            "form": str(self.form) if self.form else None,
            "base": self.base_name,
            "vocabulary": len(self.vocabulary),
            "embedding": config.embedding_dim,
            "units": config.hidden_size,
            "layers": config.layer_count,
            "cell": config.cell_type,
            "backward_units": config.backward_hidden_size,
            "window": config.window_size,
            "labels": self.labels,
            **({"speakers": self.speakers} if self.speakers else {}),
            "textbook": self.preset == "textbook",
            "parameters": sum(array.size for array in self.weights.values()),
            **{key: value for key, value in self.report.items() if key != "without_singles"},
        }

    @abstractmethod
    def keras(self) -> Any:
        """Return a copy of the network as a `keras.Model`, without the n-grams and the cache."""

    @abstractmethod
    def encode(self, prompt: str) -> np.ndarray:
        """Return `prompt` as input for `keras()`: int32 token ids of shape (1, time)."""

    # Training. Each variant imports its task lazily, so that generating does not pay for it.

    @classmethod
    @abstractmethod
    def load_training_documents(cls, sources: Sequence[Source], options: TrainOptions) -> Documents:
        """Load `sources` as a new run with `options` would."""

    @classmethod
    @abstractmethod
    def run_training(
        cls,
        sources: Sequence[Source],
        run: Run[TrainOptions],
        initial_model: Self | None,
        on_event: Callback,
    ) -> LanguageModel | None:
        """Train this variant, and return the last snapshot. It is None if no step remained.

        Args:
            sources: The training data.
            run: The options, and the directory to save in.
            initial_model: The model that is resumed or fine-tuned, if any.
            on_event: Receives progress events.
        """

    # Saving, loading and exporting

    def to_checkpoint(self) -> Checkpoint:
        """Return the contents of the model's file."""
        header = GeneratorHeader(  # type: ignore[typeddict-item]  # completed below
            tokenizer=self.tokenizer.serialize(),
            vocabulary=self.vocabulary.tokens[1:],
            style=serialization.serialize_profile(self.profile),
            shape=self.config.to_record(),
            mix=INTERPOLATION_SCHEMA.serialize(self.predictor.config),
            report=self.report,
            reading=serialization.serialize_load_options(self.load_options),
            form=self.form_json,
        )
        tensors = add_prefix(NETWORK_PREFIX, self.weights)
        self._add_variant_entries(header, tensors)
        serialization.add_ngram_lm(header, tensors, self.predictor.ngram_lm)
        serialization.add_bloom_filter(header, tensors, self.bloom_filter)
        if self.transcript:
            tensors[TRANSCRIPT_TENSOR] = self.transcript.compressed_turns
        return Checkpoint(GENERATOR, dict(header), tensors)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, path: Path) -> Self:
        """Create a model of this variant from `checkpoint`, which was read from `path`."""
        header = cast(GeneratorHeader, checkpoint.header)
        tensors = checkpoint.tensors
        with report_corruption(path):
            vocabulary = Vocabulary(header["vocabulary"])
            profile = serialization.deserialize_profile(header["style"])
            compressed_turns = tensors.get(TRANSCRIPT_TENSOR)
            predictor = InterpolatedLM(
                neural_lm=cls._deserialize_neural_lm(header, tensors, vocabulary),
                ngram_lm=serialization.deserialize_ngram_lm(header, tensors),
                config=serialization.deserialize_interpolation(header["mix"]),
                profile=profile,
            )
            return cls(
                tokenizer=cls._deserialize_tokenizer(header["tokenizer"]),
                vocabulary=vocabulary,
                profile=profile,
                predictor=predictor,
                bloom_filter=serialization.deserialize_bloom_filter(header, tensors),
                report=header["report"],
                load_options=serialization.deserialize_load_options(header["reading"]),
                transcript=None if compressed_turns is None else Transcript(compressed_turns),
                form_json=header["form"],
                path=path,
                history=header.get("history", []),
            )

    def create_export_copy(self) -> Self:
        """Return a copy without the parts from which the training text could be reconstructed."""
        from textgen.models.ngram.pruning import prune_singletons

        ngram_lm = self.predictor.ngram_lm
        pruned_ngram_lm = prune_singletons(ngram_lm) if ngram_lm else None
        interpolation = self.predictor.config
        report = ReportRecord(training_tokens=self.report["training_tokens"], exported=True)
        # The validation text is not kept, so training has fitted weights for the pruned n-grams.
        if pruned_fit := self.report.get("without_singles"):
            fitted = serialization.deserialize_interpolation(pruned_fit["mix"])
            interpolation = replace(fitted, unknown_weight=interpolation.unknown_weight)
            report["valid_loss"] = pruned_fit["loss"]
        neural_lm = self._create_export_neural_lm()
        form_json = serialization.serialize_form(self.form.drop_singletons()) if self.form else None
        return replace(
            self,
            predictor=InterpolatedLM(neural_lm, pruned_ngram_lm, interpolation, self.profile),
            bloom_filter=None,
            transcript=None,
            report=report,
            form_json=form_json,
        )

    def _create_export_neural_lm(self) -> NeuralLM:
        """Return the neural model for an export. A variant that stores text must remove it."""
        return self.predictor.neural_lm

    @abstractmethod
    def _add_variant_entries(self, header: GeneratorHeader, tensors: Tensors) -> None:
        """Add what the neural model needs, besides its config and weights, to a file's contents."""

    @classmethod
    @abstractmethod
    def _deserialize_neural_lm(
        cls, header: GeneratorHeader, tensors: Tensors, vocabulary: Vocabulary
    ) -> NeuralLM:
        """Create the neural model. Raise `ValueError` if the file's contents are inconsistent."""

    @classmethod
    def _deserialize_tokenizer(cls, record: dict[str, str]) -> Tokenizer:
        return deserialize_tokenizer(record)
