"""Removing private strings from the parts of an exported model that hold text in clear."""

import base64
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from textgen.data.cleaning.redaction import find_private_spans, redact_labels, redact_pii
from textgen.data.report import LoadReport
from textgen.generation.profile import CorpusProfile
from textgen.generation.verse.pronunciation import split_words
from textgen.models.bilstm.config import BiLSTMConfig
from textgen.models.bilstm.inference import NumpyBiLSTM
from textgen.models.bilstm.input_ngrams import NGRAM_EMBEDDING_WEIGHT, UNKNOWN_NGRAM_ROW
from textgen.models.export.secret_search import LearnedSecret
from textgen.models.interpolation import InterpolatedLM
from textgen.models.language_model import LanguageModel
from textgen.models.neural_lm import RecurrentLM
from textgen.models.ngram.kneser_ney import KneserNeyLM
from textgen.models.ngram.pruning import prune_spans, prune_tokens
from textgen.models.ngram.structure import count_neighbours, find_ngram_nodes
from textgen.models.serialization import serialize_form
from textgen.text.tokenizers import SubwordTokenizer
from textgen.text.vocabulary import UNKNOWN_ID, Vocabulary

_MIN_IDENTIFYING_LENGTH = 4  # a shorter part of a secret, such as "com", identifies nothing
_DIGIT = re.compile(r"\d")
# The weights that have an entry for each token, and the axis that the token id indexes.
_TOKEN_AXIS_BY_WEIGHT = {"embedding": 0, "output_bias": 0, "output/kernel": 1, "output/bias": 0}


def sanitize_model(
    exported_model: LanguageModel, original_model: LanguageModel, secrets: Sequence[LearnedSecret]
) -> LanguageModel:
    """Return a model without private n-grams, tokens, lexicon entries and labels.

    Args:
        exported_model: The result of `original_model.create_export_copy`.
        original_model: The model that still has its singleton n-grams.
        secrets: The private strings that it has learned.
    """
    ngram_lm = exported_model.predictor.ngram_lm
    if ngram_lm and secrets:
        ngram_lm = prune_spans(ngram_lm, *_concatenate_passages(secrets))

    neural_lm = exported_model.predictor.neural_lm
    vocabulary = exported_model.vocabulary
    tokenizer = exported_model.tokenizer
    if isinstance(neural_lm, RecurrentLM):  # an adapter's vocabulary is its base's, and is public
        is_kept = ~_mark_private_tokens(exported_model, original_model, secrets)
        if ngram_lm:
            neural_lm = _select_input_ngrams(neural_lm, ngram_lm, is_kept)
        neural_lm = _select_network_tokens(neural_lm, is_kept)
        ngram_lm = prune_tokens(ngram_lm, is_kept) if ngram_lm else None
        vocabulary = Vocabulary(vocabulary.decode(np.flatnonzero(is_kept)[1:]))
        if isinstance(tokenizer, SubwordTokenizer) and not is_kept.all():
            tokenizer = _remove_unused_pieces(tokenizer, vocabulary)

    profile = _redact_profile(exported_model.profile)
    return replace(
        exported_model,
        tokenizer=tokenizer,
        vocabulary=vocabulary,
        profile=profile,
        predictor=InterpolatedLM(neural_lm, ngram_lm, exported_model.predictor.config, profile),
        form_json=_sanitize_form(exported_model, vocabulary, {secret.text for secret in secrets}),
    )


def _concatenate_passages(secrets: Sequence[LearnedSecret]) -> tuple[np.ndarray, np.ndarray]:
    """Return the token ids of the passages of `secrets`, and whether each is private."""
    masks = [np.zeros(len(secret.token_ids), bool) for secret in secrets]
    for mask, secret in zip(masks, secrets, strict=True):
        mask[secret.token_range] = True
    return np.concatenate([secret.token_ids for secret in secrets]), np.concatenate(masks)


def _mark_private_tokens(
    exported_model: LanguageModel, original_model: LanguageModel, secrets: Sequence[LearnedSecret]
) -> np.ndarray:
    """Return whether each token is private, identifies a secret, or has digits and is a singleton.

    Without n-grams the counts are unknown, and every token with digits counts as a singleton.
    """
    tokens = original_model.vocabulary.tokens
    build_mask = original_model.token_table.build_mask
    redacted_tokens = tokens.copy()
    redact_pii(redacted_tokens, LoadReport())
    is_private = build_mask(map(str.__ne__, tokens, redacted_tokens, strict=True))
    has_digit = build_mask(map(_DIGIT.search, tokens))
    all_ngrams = original_model.predictor.ngram_lm
    repeated_ngrams = exported_model.predictor.ngram_lm
    if not (all_ngrams and repeated_ngrams):
        return is_private | has_digit

    predecessor_counts, successor_counts = count_neighbours(all_ngrams)
    is_repeated = (predecessor_counts > 1) | (successor_counts > 1)
    is_repeated |= np.any(count_neighbours(repeated_ngrams), 0)
    is_private |= has_digit & ~is_repeated
    if secrets:
        token_ids, is_in_secret = _concatenate_passages(secrets)
        bigrams = np.stack([token_ids[:-1], token_ids[1:]])[:, is_in_secret[1:]]
        secret_counts = np.bincount(np.unique(bigrams, axis=1)[1], minlength=len(tokens))
        lengths = original_model.token_table.letters.lengths
        occurs_only_in_secrets = (secret_counts >= predecessor_counts) & (lengths > 1)
        is_identifying = has_digit & (lengths >= _MIN_IDENTIFYING_LENGTH)
        is_private |= (secret_counts > 0) & (occurs_only_in_secrets | is_identifying)
    return is_private


def _select_network_tokens(neural_lm: RecurrentLM, is_kept: np.ndarray) -> RecurrentLM:
    """Return `neural_lm` for a vocabulary of only the tokens that `is_kept` marks."""
    weights = dict(neural_lm.weights)
    for name in weights.keys() & _TOKEN_AXIS_BY_WEIGHT.keys():
        weights[name] = weights[name].compress(is_kept, _TOKEN_AXIS_BY_WEIGHT[name])
    rnn_class: Any = type(neural_lm.rnn)
    rnn = rnn_class(replace(neural_lm.config, vocab_size=int(is_kept.sum())), weights)
    *layer_states, context_ids = neural_lm.start_state
    return RecurrentLM(rnn, [*layer_states, _renumber_tokens(is_kept)[context_ids]])


def _select_input_ngrams(
    neural_lm: RecurrentLM, ngram_lm: KneserNeyLM, is_kept: np.ndarray
) -> RecurrentLM:
    """Keep only the input n-grams that `ngram_lm` has too, in the tokens that `is_kept` marks."""
    config = neural_lm.config
    if not (isinstance(config, BiLSTMConfig) and config.input_ngrams):
        return neural_lm
    new_ids = _renumber_tokens(is_kept)
    rows = [UNKNOWN_NGRAM_ROW]
    kept_ngrams = []
    for row, token_ids in enumerate(map(np.array, config.input_ngrams), 1):
        (node,) = find_ngram_nodes(ngram_lm, token_ids, len(token_ids))
        if node > 0 and is_kept[token_ids].all():
            rows.append(row)
            kept_ngrams.append(tuple(new_ids[token_ids].tolist()))
    weights = dict(neural_lm.weights)
    weights[NGRAM_EMBEDDING_WEIGHT] = weights[NGRAM_EMBEDDING_WEIGHT][rows]
    rnn = NumpyBiLSTM(replace(config, input_ngrams=tuple(kept_ngrams)), weights)
    return RecurrentLM(rnn, neural_lm.start_state)


def _renumber_tokens(is_kept: np.ndarray) -> np.ndarray:
    """Return the new id of each token, in a vocabulary of those that `is_kept` marks."""
    return np.where(is_kept, is_kept.cumsum() - 1, UNKNOWN_ID)


def _remove_unused_pieces(tokenizer: SubwordTokenizer, vocabulary: Vocabulary) -> SubwordTokenizer:
    """Return `tokenizer` with only the merges from which a token of `vocabulary` can be built."""
    from sentencepiece import sentencepiece_model_pb2

    proto = sentencepiece_model_pb2.ModelProto.FromString(base64.b64decode(tokenizer.model_base64))
    all_tokens = "\n".join(vocabulary.tokens).replace(" ", "▁")
    for index, entry in reversed(list(enumerate(proto.pieces))):
        is_merge = entry.type == entry.NORMAL and len(entry.piece) > 1
        if is_merge and entry.piece not in all_tokens:
            del proto.pieces[index]
    return SubwordTokenizer(base64.b64encode(proto.SerializeToString()).decode())


def _redact_profile(profile: CorpusProfile) -> CorpusProfile:
    names = redact_labels(list(profile.label_fractions), LoadReport())
    return replace(
        profile,
        label_fractions=dict(zip(names, profile.label_fractions.values(), strict=True)),
        label_values={name: value for name, value in profile.label_values.items() if name in names},
    )


def _sanitize_form(
    model: LanguageModel, vocabulary: Vocabulary, secret_texts: Collection[str]
) -> str | None:
    """Return the form of `model` without private speakers, and words with digits or of secrets."""
    form = model.form
    if form is None:
        return None
    secret_words = {word for text in secret_texts for word in split_words(text)}
    kept_tokens = {token.strip().lower() for token in vocabulary.tokens}
    private_words = {
        word for word in secret_words - kept_tokens if len(word) >= _MIN_IDENTIFYING_LENGTH
    }

    def filter_words[Value](values: dict[str, Value]) -> dict[str, Value]:
        return {
            word: value
            for word, value in values.items()
            if word not in private_words and not _DIGIT.search(word)
        }

    speaker_fractions = {
        speaker: fraction
        for speaker, fraction in form.speaker_fractions.items()
        if not find_private_spans(speaker)
    }
    sanitized_form = replace(
        form,
        word_counts=filter_words(form.word_counts),
        last_word_counts=filter_words(form.last_word_counts),
        first_word_fractions=filter_words(form.first_word_fractions),
        speaker_fractions=speaker_fractions,
    )
    return serialize_form(sanitized_form)
