"""The header keys and tensor names of a generator's file."""

from typing import Any, NotRequired, TypedDict

from textgen.records import RecordSchema


class ProfileRecord(TypedDict):
    """A `CorpusProfile`, and whether the model is an adapter."""

    lines: bool
    level: str
    spaced: bool
    on_base: bool
    line_tokens: int
    labels: dict[str, float]
    label_values: dict[str, Any]
    conversation: NotRequired[bool]  # written only if it is true


class LoadRecord(TypedDict):
    """How the training text was loaded."""

    raw: bool
    keep_private: bool
    as_format_1: bool  # whether a non-default `LoadPolicy` was used
    usual_columns: list[str | None]  # the text column and the label column
    policy: NotRequired[dict[str, Any]]  # that policy's arguments; only a migration sets this


class PrunedFitRecord(TypedDict):
    """The interpolation that was fitted for the pruned n-grams of an export."""

    mix: dict[str, Any]  # see INTERPOLATION_SCHEMA
    loss: float  # on the validation text


class ReportRecord(TypedDict, total=False):
    """The results of training. A run without validation text has only `training_tokens`."""

    valid_loss: float  # of the interpolated model, in nats per token
    ngram_loss: float  # of the n-grams alone
    base_loss: float  # of an adapter's pretrained model alone
    without_singles: PrunedFitRecord
    valid_network_loss: float  # of the neural model alone
    valid_accuracy: float
    repeated_share: float  # the fraction of the validation text that also occurs in training
    repeats_scored: bool  # whether the losses include that fraction
    training_tokens: int
    exported: bool
    source: str  # the name of the training data; RunDirectory adds it, and an export omits it


class BackboneRecord(TypedDict):
    """An adapter's pretrained model, which the file names but does not contain."""

    pin: dict[str, Any]  # see `pretrained.MODEL_REVISION_SCHEMA`
    alphabet: str  # the characters of the training text


class GeneratorHeader(TypedDict):
    """The header of a generator's file."""

    tokenizer: dict[str, str]  # see `Tokenizer.serialize`
    vocabulary: list[str]  # without the unknown token
    style: ProfileRecord
    shape: dict[str, Any]  # see MODEL_CONFIG_SCHEMA
    mix: dict[str, Any]  # see INTERPOLATION_SCHEMA
    report: ReportRecord
    reading: LoadRecord
    form: str | None  # JSON text, so that it is parsed only on demand; see FORM_SCHEMA
    base: NotRequired[BackboneRecord]
    ngrams: dict[str, Any]  # see NGRAM_SCHEMA; empty if the model has none
    fingerprints: dict[str, Any]  # see BLOOM_FILTER_SCHEMA; empty if the model has none
    history: NotRequired[list[dict[str, Any]]]


MODEL_CONFIG_SCHEMA = RecordSchema(
    vocabulary="vocab_size",
    embedding="embedding_dim",
    units="hidden_size",
    layers="layer_count",
    cell="cell_type",
    backward_units="backward_hidden_size",
    window="window_size",
    labels="label_count",
)
# Two more keys follow those. Every variant writes both, with these defaults for the other's key.
TEXTBOOK_KEY = "textbook"
BACKBONE_FEATURE_DIM_KEY = "base_inputs"
VARIANT_KEY_DEFAULTS = {TEXTBOOK_KEY: False, BACKBONE_FEATURE_DIM_KEY: 0}
INPUT_NGRAMS_KEY = "input_ngrams"  # optional: a list of token ids for each n-gram with an embedding

INTERPOLATION_SCHEMA = RecordSchema(
    ngrams="ngram_weight",
    cache="cache_weight",
    unknown="unknown_weight",
    sharpness="cache_inverse_temperature",
    cache_size="cache_size",
)

FORM_SCHEMA = RecordSchema(
    kind="kind",
    stanzas="stanzas",  # see STANZA_SCHEMA
    stanza_breaks="has_stanza_breaks",
    stress="metre",
    stress_ngrams="stress_ngram_counts",  # optional
    closes_sentences="blocks_end_sentences",
    part_words="segment_word_deciles",
    block_parts="block_size_deciles",
    block_break="block_separator",
    speakers="speaker_fractions",
    openings="first_word_fractions",
    quoted="quoted_fraction",
    single_quotes="uses_single_quotes",
    english="is_english",
    words="word_counts",
    last_words="last_word_counts",
)
STANZA_SCHEMA = RecordSchema(syllables="syllable_counts", scheme="rhyme_scheme", share="fraction")

# These two objects keep their scalars in the header, and their arrays under a tensor prefix.
NGRAM_SCHEMA = RecordSchema(order="order", vocabulary="vocab_size", discounts="singleton_discounts")
NGRAM_PREFIX = "ngrams"
NGRAM_TENSOR_SCHEMA = RecordSchema(
    keys="keys", share="discounted_probabilities", backoff="backoff_weights"
)
BLOOM_FILTER_SCHEMA = RecordSchema(short_run="ngram_size")
BLOOM_FILTER_PREFIX = "fingerprints"
BLOOM_FILTER_TENSOR_SCHEMA = RecordSchema(
    bits="symbol_bits", items="item_hashes", word_bits="word_bits", short_lines="short_line_hashes"
)

START_STATE_PREFIX = "start"  # followed by an index into the recurrent state at the start of a line

TRANSCRIPT_TENSOR = "transcript"  # optional: see `Transcript`

# An adapter has these tensors instead of a start state.
BACKBONE_TOKEN_IDS_TENSOR = "base/ids"  # (2, vocab_size): its output ids, and its input ids
PROMPT_PREFIXES_TENSOR = "base/primers"  # the token ids of all prompt prefixes, concatenated
PROMPT_PREFIX_ENDS_TENSOR = "base/primer_ends"  # the end offset of each

# A generator's keys in the task state of a resumable run.
TRAINING_CONFIG_KEY = "recipe"  # holds MODEL_CONFIG_KEY, then TRAINING_CONFIG_SCHEMA's keys
MODEL_CONFIG_KEY = "shape"
TRAINING_CONFIG_SCHEMA = RecordSchema(
    rows="batch_size",
    steps="sequence_length",
    dropout="dropout",
    input_dropout="input_dropout",
    token_dropout="token_dropout",
    candidates="sampled_softmax_size",
)
MAX_BACKBONE_TOKENS_KEY = "most_tokens"  # an adapter's limit on the tokens that it trains on
