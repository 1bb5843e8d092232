"""Explaining predictions by occlusion: mask a word, and measure the change in the log-odds."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from textgen.text.chunks import batch_texts
from textgen.text.patterns import (
    HTML_TAG_PATTERN,
    UNICODE_BASIC_WORD_PATTERN,
    compile_unicode_pattern,
)
from textgen.text.standardiser import Standardiser
from textgen.text.tokenizers import BasicTokenizer

# (piece, attribution) pairs. The pieces concatenate to the text.
type Explanation = list[tuple[str, float]]
# Maps texts to logits of shape (texts, classes).
type LogitFunction = Callable[[Sequence[str]], np.ndarray]

_MASK_TOKEN = "\x1a"  # the ASCII substitute character, which is in no model's vocabulary
_ATTRIBUTION_DECIMALS = 5
_TOKEN_PATTERN = rf"{UNICODE_BASIC_WORD_PATTERN}|\X"  # a word, or one grapheme

_MIN_SAMPLE_CHARACTERS = 300_000
_SAMPLE_CHARACTERS_PER_CLASS = 2000
_CANDIDATE_WORDS_PER_CLASS = 5
_TOP_WORDS_PER_CLASS = 10


def explain_by_occlusion(
    text: str,
    class_index: int,
    compute_logits: LogitFunction,
    *,
    max_passage_tokens: int,
    skip_markup: bool,
) -> Explanation:
    """Attribute the log-odds of one class to the words and punctuation marks of `text`.

    Args:
        text: The text to explain.
        class_index: The class whose log-odds are measured.
        compute_logits: The classifier. It receives a passage, followed by its masked variants.
        max_passage_tokens: A longer text is split into passages, so that cost is linear in length.
        skip_markup: Whether HTML tags and entities get no attribution, like whitespace.
    """
    separator_pattern = rf"{HTML_TAG_PATTERN}|&#?\w+;|\s+" if skip_markup else r"\s+"
    piece_pattern = compile_unicode_pattern(rf"(?V1)({separator_pattern})|({_TOKEN_PATTERN})")
    matches = piece_pattern.findall(text)
    pieces = [separator or token for separator, token in matches]
    token_indices = [index for index, (_, token) in enumerate(matches) if token]
    passage_count = math.ceil(len(token_indices) / max_passage_tokens)
    passages = np.array_split(token_indices, passage_count) if token_indices else []

    attributions = np.zeros(len(pieces))
    for passage in passages:
        # All occurrences of a token are masked together, because one would substitute for another.
        occurrences = defaultdict(list)
        for index in passage.tolist():
            occurrences[pieces[index].casefold()].append(index)
        span = range(passage[0], passage[-1] + 1)
        variants = [_mask_pieces(pieces, span, set(indices)) for indices in occurrences.values()]
        unmasked = _mask_pieces(pieces, span, set())
        log_odds = _compute_log_odds(compute_logits([unmasked, *variants]), class_index)
        for indices, masked_log_odds in zip(occurrences.values(), log_odds[1:], strict=True):
            attributions[indices] = (log_odds[0] - masked_log_odds) / len(indices) / passage_count
    return list(zip(pieces, attributions.round(_ATTRIBUTION_DECIMALS).tolist(), strict=True))


def rank_attributions(explanation: Explanation) -> list[tuple[str, float]]:
    """Sum the non-zero attributions in `explanation` by word, and sort them in descending order."""
    totals: dict[str, float] = defaultdict(float)
    first_spellings: dict[str, str] = {}
    for piece, attribution in explanation:
        if attribution:
            spelling = first_spellings.setdefault(piece.casefold(), piece)
            totals[spelling] += attribution
    return sorted(totals.items(), key=lambda item: -item[1])


def count_candidate_words(texts: Sequence[str], class_count: int, max_words: int) -> Counter[str]:
    """Return the document frequencies of the most frequent words, for `find_top_words`.

    Args:
        texts: The training texts. A large set is sampled, and a word must be in two of the sample.
        class_count: The number of classes.
        max_words: The number of words to return. It is raised if there are many classes.
    """
    sample_characters = max(_MIN_SAMPLE_CHARACTERS, _SAMPLE_CHARACTERS_PER_CLASS * class_count)
    stride = 1 + sum(map(len, texts)) // sample_characters
    tokenizer = BasicTokenizer()
    standardiser = Standardiser(strip_html=True)
    documents = (tokenizer.tokenize(standardiser(text)) for text in texts[::stride])
    # dict.fromkeys removes duplicates in a deterministic order, which breaks ties below.
    frequencies = Counter(token for tokens in documents for token in dict.fromkeys(tokens))
    candidates = Counter(
        {word: count for word, count in frequencies.items() if count > 1 and word[0].isalpha()}
    )
    max_words = max(max_words, _CANDIDATE_WORDS_PER_CLASS * class_count)
    return Counter(dict(candidates.most_common(max_words)))


def find_top_words(word_counts: Counter[str], compute_logits: LogitFunction) -> list[list[str]]:
    """For each class, return the words that raise its logit most when classified alone.

    Args:
        word_counts: The candidates. A word's score is weighted by the logarithm of its count.
        compute_logits: The classifier.
    """
    words = list(word_counts)
    batches = batch_texts([_MASK_TOKEN, *words])
    logits = np.concatenate([compute_logits(batch) for batch in batches])  # (1 + words, classes)
    logits -= logits.mean(axis=1, keepdims=True)
    logit_gains = logits[1:] - logits[0]
    scores_by_class = logit_gains.T * np.log1p(list(word_counts.values()))
    return [
        [words[index] for index in np.argsort(-scores)[:_TOP_WORDS_PER_CLASS] if scores[index] > 0]
        for scores in scores_by_class
    ]


def _mask_pieces(pieces: list[str], span: range, masked_indices: set[int]) -> str:
    return "".join([_MASK_TOKEN if index in masked_indices else pieces[index] for index in span])


def _compute_log_odds(logits: np.ndarray, class_index: int) -> np.ndarray:
    other_logits = np.delete(logits, class_index, axis=1)
    return logits[:, class_index] - np.logaddexp.reduce(other_logits, axis=1)
