"""From input files to token sequences: loading, profiling, tokenizing and splitting."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from textgen.data.documents import Documents
from textgen.data.in_memory import Source, resolve_sources
from textgen.data.labels import MAX_LABELS, encode_labels
from textgen.data.layout import Layout, convert_to_items, detect_layout
from textgen.data.loader import load_documents
from textgen.data.options import ColumnNames, LoadOptions
from textgen.data.report import format_list
from textgen.data.splits import (
    extract_boundary_contexts,
    split_conversation,
    split_train_validation,
    subsample_sequence,
)
from textgen.data.token_sequence import TokenSequence, encode_corpus
from textgen.errors import TextgenError
from textgen.generation.profile import CorpusProfile
from textgen.messages import Message
from textgen.models.chat.dialogue import describe_play
from textgen.models.chat.transcript import Transcript, Turn, select_latest_turns
from textgen.models.language_model import LanguageModel
from textgen.models.training.options import TrainOptions
from textgen.storage.migrations.labels import match_saved_labels
from textgen.text.tokenizers import NEWLINE, Tokenizer, WhitespaceTokenizer, build_tokenizer
from textgen.text.vocabulary import NEWLINE_ID, UNKNOWN_ID, Vocabulary
from textgen.training.events import Callback, LogMessage, StageEvent, ignore_event

if TYPE_CHECKING:  # `textgen read` needs neither verse nor the trainer
    from textgen.generation.verse.forms import Form
    from textgen.training.run import Run

_MAX_ALPHABET_SIZE = 300  # a larger character set, such as Chinese, is trained as words are
_MIN_TOKENS_TO_SPLIT = 400
_MIN_ITEMS_TO_SPLIT = 10
# Enough tokens for a stable validation loss.
_MAX_VALIDATION_CHARACTERS = 20_000
_MAX_VALIDATION_WORDS = 12_000
_LINE_LENGTH_SAMPLE_TOKENS = 1_000_000
_CHECKSUM_CHUNK_CHARACTERS = 1 << 20


class DataSplit(NamedTuple):
    """The token sequences of a run."""

    train: TokenSequence
    validation: TokenSequence | None = None
    is_held_out: bool = False  # whether `validation` was cut from the training corpus
    boundary_contexts: TokenSequence | None = None  # the tokens around those cuts


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """The result of preprocessing.

    Attributes:
        tokenizer: Converts between text and tokens.
        vocabulary: Converts between tokens and ids.
        profile: The properties of the training text.
        split: The training and validation sequences.
        token_counts: The count of each token id in the corpus, including any held-out part.
        checksum: Identifies the loaded text, so that resuming can detect a change.
        load_options: The options that the model keeps, in order to load text in the same way.
        form: The structure of the text, if the variant learns one.
        transcript: The turns of a chat log or a play.
    """

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    profile: CorpusProfile
    split: DataSplit
    token_counts: np.ndarray
    checksum: int
    load_options: LoadOptions
    form: Form | None
    transcript: Transcript | None

    @property
    def is_alphabetic(self) -> bool:
        """Whether the tokens are letters, and not words or characters that represent words."""
        return (
            self.profile.level == "char"
            and self.profile.has_word_spaces
            and len(self.vocabulary) <= _MAX_ALPHABET_SIZE
        )


class _LoadedText(NamedTuple):
    train: Documents
    validation: Documents | None
    checksum: int


class Preprocessor:
    """The default preprocessing. A variant overrides the steps that it does differently.

    Args:
        options: The run's options.
        initial_model: The model that is resumed or fine-tuned. Its tokens keep their ids.
        on_event: Receives progress events and messages.
        tokenizer: If given, it is used instead of the result of `select_tokenizer`.
    """

    holds_out_validation: ClassVar[bool] = True  # unless `options.valid` is given

    def __init__(
        self,
        options: TrainOptions,
        initial_model: LanguageModel | None = None,
        on_event: Callback = ignore_event,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.options = options
        self.initial_model = initial_model
        self.on_event = on_event
        self._tokenizer = tokenizer
        self._resumed_model = initial_model if options.resume else None

    def prepare(self, sources: Sequence[Source], run: Run[TrainOptions]) -> TrainingData:
        """Convert `sources` to the training data of `run`."""
        self.on_event(StageEvent("Reading the text"))
        load_options, (documents, validation_documents, checksum) = self._load(sources, run)
        messages = list(documents.messages)
        if validation_documents is not None:
            messages += validation_documents.messages
        if self._resumed_model:
            profile = self._resumed_model.profile
            documents = _restore_labels(documents, profile)
            validation_documents = validation_documents and _restore_labels(
                validation_documents, profile
            )
        else:
            _validate_label_count(documents)
            profile = self.infer_profile(documents, messages)
        for message in messages:
            self.on_event(LogMessage(message))
        if profile.is_list:
            documents = convert_to_items(documents)
            validation_documents = validation_documents and convert_to_items(validation_documents)

        tokenizer = self._tokenizer or self.select_tokenizer(documents, profile)
        vocabulary, sequence = self.encode_training_text(documents, tokenizer, profile)
        token_counts = sequence.count_tokens(len(vocabulary))
        if not token_counts[NEWLINE_ID + 1 :].any():
            raise TextgenError(f"{sources[0]} has no words to train on.")
        profile = replace(profile, typical_line_tokens=_compute_median_line_length(sequence))
        form = self.learn_form(documents, profile)
        transcript = self._build_transcript(documents, profile, form)
        kept_load_options = LoadOptions(
            raw=load_options.raw,
            keep_private=load_options.keep_private,
            policy=load_options.policy,
            default_columns=documents.selected_columns,
        )
        del documents  # the text can take gigabytes, and splitting copies the sequence

        max_validation_tokens = self.get_max_validation_tokens(vocabulary)
        if validation_documents is None:
            split = self._hold_out(sequence, token_counts, profile, max_validation_tokens)
        else:
            label_ids = encode_labels(validation_documents.labels, list(profile.label_fractions))
            _, validation = encode_corpus(
                validation_documents.texts, tokenizer, vocabulary, label_ids
            )
            validation = subsample_sequence(validation, max_validation_tokens, profile.is_list)
            split = DataSplit(sequence, validation)
        return TrainingData(
            tokenizer=tokenizer,
            vocabulary=vocabulary,
            profile=profile,
            split=split,
            token_counts=token_counts,
            checksum=checksum,
            load_options=kept_load_options,
            form=form,
            transcript=transcript,
        )

    def load_training_documents(self, sources: Sequence[Source]) -> Documents:
        """Return the text that `prepare` would tokenize for `sources`, with all its messages."""
        documents = load_documents(sources, self.get_load_options())
        _validate_label_count(documents)
        messages = list(documents.messages)
        if self.infer_profile(documents, messages).is_list:
            documents = convert_to_items(documents)
        return replace(documents, messages=messages)

    # The steps that a variant can override

    def get_load_options(self) -> LoadOptions:
        """Return the load options for a new run."""
        return self.options.load_options

    def infer_profile(self, documents: Documents, messages: list[str]) -> CorpusProfile:
        """Return the profile of `documents`, and append what was inferred to `messages`."""
        layout = detect_layout(documents)
        level, is_list = self.select_level(documents, layout, messages)
        label_fractions = _compute_label_fractions(documents)
        has_speakers = documents.is_conversation and bool(label_fractions)
        is_conversation = has_speakers and not self.options.lines
        if is_conversation:
            messages.append(
                Message(
                    "Learning a conversation among: {labels}. `no_labels=True` ignores who speaks.",
                    labels=format_list(label_fractions),
                )
            )
        elif label_fractions:
            messages.append(
                Message(
                    "Learning a style for each label: {labels}. `no_labels=True` ignores them.",
                    labels=format_list(label_fractions),
                )
            )
        return CorpusProfile(
            level=level,
            is_list=is_list,
            is_conversation=is_conversation,
            has_word_spaces=layout.has_word_spaces,
            label_fractions=label_fractions,
            label_values=documents.label_values if label_fractions else {},
        )

    def select_level(
        self, documents: Documents, layout: Layout, messages: list[str]
    ) -> tuple[str, bool]:
        """Return the token level for `documents`, and whether each line is an independent item.

        Args:
            documents: The training text.
            layout: Its detected layout.
            messages: The list to which an explanation is appended.
        """
        options = self.options
        is_list = options.lines or documents.has_independent_lines
        if options.pretokenized:
            return "word", is_list
        level = self.initial_model.profile.level if self.initial_model else options.level
        if layout.is_list and options.level is None and level in (None, "char"):
            messages.append("The text looks like a list, so each line is an item, by character.")
            return "char", True
        if level is not None:
            return level, is_list
        if layout.is_notation:
            messages.append("The text looks like a notation, so it is tokenized by character.")
            return "char", is_list
        return ("word" if layout.has_word_spaces else "char"), is_list

    def select_tokenizer(self, documents: Documents, profile: CorpusProfile) -> Tokenizer:
        """Return the tokenizer for `documents`, whose level is in `profile`."""
        if self.initial_model:
            return self.initial_model.tokenizer
        if self.options.pretokenized:
            return WhitespaceTokenizer()
        return self.build_tokenizer(documents, profile)

    def build_tokenizer(self, documents: Documents, profile: CorpusProfile) -> Tokenizer:
        """Create a tokenizer for `documents` at the level of `profile`, if no option fixes one."""
        return build_tokenizer(profile.level, documents.texts)

    def get_max_vocab_size(self) -> int:
        """Return the limit on the number of known tokens."""
        inherited_count = len(self.initial_model.vocabulary) - 1 if self.initial_model else 0
        return self.options.max_vocabulary + inherited_count

    def encode_training_text(
        self, documents: Documents, tokenizer: Tokenizer, profile: CorpusProfile
    ) -> tuple[Vocabulary, TokenSequence]:
        """Encode `documents` with `tokenizer` and the labels of `profile`, fitting a vocabulary."""
        max_vocab_size = self.get_max_vocab_size()
        vocabulary, sequence = encode_corpus(
            documents.texts,
            tokenizer,
            self._resumed_model.vocabulary if self._resumed_model else max_vocab_size,
            encode_labels(documents.labels, list(profile.label_fractions)),
            self.initial_model.vocabulary.tokens[1:] if self.initial_model else [NEWLINE],
            lambda fraction: self.on_event(StageEvent("Tokenising", fraction)),
        )
        unknown_count = sequence.count_tokens(len(vocabulary))[UNKNOWN_ID]
        if unknown_count and len(vocabulary) > max_vocab_size:
            message = Message(
                "The vocabulary keeps the {token_count:,} most frequent tokens, which leaves out "
                "{fraction:.2%} of the text. See `max_vocabulary`.",
                token_count=len(vocabulary) - 1,
                fraction=unknown_count / len(sequence),
            )
            self.on_event(LogMessage(message))
        return vocabulary, sequence

    def learn_form(self, documents: Documents, profile: CorpusProfile) -> Form | None:
        """Detect and report the form of `documents`, which `profile` describes."""
        from textgen.models.training.form_learning import learn_form

        initial_form = self.initial_model.form if self.initial_model else None
        form = learn_form(documents.texts, profile, initial_form)
        if form.kind != "list":
            self.on_event(LogMessage(f"The form is {form}."))
        return form

    def get_max_validation_tokens(self, vocabulary: Vocabulary) -> int:
        """Return the limit on the length of the validation sequence, given the `vocabulary`."""
        is_small = len(vocabulary) <= _MAX_ALPHABET_SIZE
        return _MAX_VALIDATION_CHARACTERS if is_small else _MAX_VALIDATION_WORDS

    def _build_transcript(
        self, documents: Documents, profile: CorpusProfile, form: Form | None
    ) -> Transcript | None:
        if profile.is_conversation:
            names = list(profile.label_fractions)
            label_ids = encode_labels(documents.labels, names) or []
            turns = [
                Turn(names[label_id], text.strip())
                for label_id, text in zip(label_ids, documents.texts, strict=True)
            ]
        elif play := describe_play(form):
            turns = play.split_turns(documents.texts)
        else:
            return None
        kept_turns = select_latest_turns(turns)
        if len(kept_turns) < len(turns):
            message = f"Replies look up only the last {len(kept_turns):,} of {len(turns):,} turns."
            self.on_event(LogMessage(message))
        return Transcript.from_turns(kept_turns)

    def _load(
        self, sources: Sequence[Source], run: Run[TrainOptions]
    ) -> tuple[LoadOptions, _LoadedText]:
        """Load the training and validation text. A resumed run loads them as it first did."""
        valid = self.options.valid
        validation_sources = [] if valid is None else resolve_sources(valid)

        @lru_cache(maxsize=1)  # verifying a resumed run's checksum loads the text too
        def load_text(load_options: LoadOptions) -> _LoadedText:
            return _load_text(sources, validation_sources, load_options)

        load_options = self.get_load_options()
        if self._resumed_model:
            saved_options = self._resumed_model.load_options
            load_options = replace(
                load_options,
                raw=saved_options.raw,
                keep_private=saved_options.keep_private,
                policy=saved_options.policy,
                default_columns=ColumnNames(label=saved_options.default_columns.label),
            )
            load_options = run.resolve_load_options(
                sources,
                load_options,
                compute_checksum=lambda candidate: load_text(candidate).checksum,
                callback=self.on_event,
            )
        loaded_text = load_text(load_options)
        load_text.cache_clear()
        return load_options, loaded_text

    def _hold_out(
        self,
        sequence: TokenSequence,
        token_counts: np.ndarray,
        profile: CorpusProfile,
        max_validation_tokens: int,
    ) -> DataSplit:
        """Split off a tenth of `sequence` for validation, up to `max_validation_tokens`."""
        has_few_items = profile.is_list and token_counts[NEWLINE_ID] < _MIN_ITEMS_TO_SPLIT
        if len(sequence) < _MIN_TOKENS_TO_SPLIT or has_few_items:
            message = "The text is too short for a validation split, so the model is not scored."
            self.on_event(LogMessage(message))
            return DataSplit(sequence)
        if not self.holds_out_validation:
            return DataSplit(sequence)
        token_count = min(max_validation_tokens, len(sequence) // 10)
        if profile.is_list and profile.is_conversation:
            train, validation = split_conversation(sequence, token_count)
        else:
            train, validation = split_train_validation(sequence, token_count, profile.is_list)
        contexts = None if profile.is_list else extract_boundary_contexts(sequence, token_count)
        return DataSplit(train, validation, is_held_out=True, boundary_contexts=contexts)


def _validate_label_count(documents: Documents) -> None:
    if len(set(documents.labels or ())) > MAX_LABELS:
        message = Message(
            "There are more than {limit:,} labels. Choose another `label_column`.", limit=MAX_LABELS
        )
        raise TextgenError(message)


def _restore_labels(documents: Documents, profile: CorpusProfile) -> Documents:
    """Spell the labels of `documents` as in `profile`, which an earlier release may have saved."""
    if not (documents.labels and profile.label_fractions):
        return documents
    saved_by_label = match_saved_labels(set(documents.labels), list(profile.label_fractions))
    labels = [saved_by_label.get(label, label) for label in documents.labels]
    return replace(documents, labels=labels)


def _compute_label_fractions(documents: Documents) -> dict[str, float]:
    """Return each label's fraction of the characters of `documents`, if there are two or more."""
    character_counts: Counter[str] = Counter()
    for text, label in zip(documents.texts, documents.labels or (), strict=False):
        character_counts[label] += len(text)
    if len(character_counts) < 2:
        return {}
    total_count = character_counts.total()
    return {label: character_counts[label] / total_count for label in sorted(character_counts)}


def _load_text(
    sources: Sequence[Source], validation_sources: Sequence[Source], load_options: LoadOptions
) -> _LoadedText:
    train = load_documents(sources, load_options)
    if not validation_sources:
        return _LoadedText(train, None, _compute_checksum(train))
    validation_options = replace(load_options, default_columns=train.selected_columns)
    validation = load_documents(validation_sources, validation_options)
    checksum = _compute_checksum(train) + (_compute_checksum(validation) << 32)
    return _LoadedText(train, validation, checksum)


def _compute_checksum(documents: Documents) -> int:
    """Return the CRC-32 of the texts, each ending with a newline, and then of the labels."""
    crc = 0
    for text in documents.texts:
        for start in range(0, len(text), _CHECKSUM_CHUNK_CHARACTERS):
            crc = zlib.crc32(text[start : start + _CHECKSUM_CHUNK_CHARACTERS].encode(), crc)
        if not text.endswith(NEWLINE):
            crc = zlib.crc32(b"\n", crc)
    return zlib.crc32("".join(documents.labels or ()).encode(), crc)


def _compute_median_line_length(sequence: TokenSequence) -> int:
    """Return the median number of tokens in the non-empty lines at the start of `sequence`."""
    lengths = np.diff(sequence[:_LINE_LENGTH_SAMPLE_TOKENS].line_offsets) - 1
    if not lengths.any():
        return CorpusProfile.typical_line_tokens  # the default
    return int(np.median(lengths[lengths > 0]))
