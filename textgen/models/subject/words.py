"""Finding the words with which a model can write about a subject."""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from typing import NamedTuple

from textgen.errors import ParameterError
from textgen.generation.strategies.segment_search.scoring.statistics import split_segment_words
from textgen.generation.token_table import TokenTable
from textgen.generation.verse.lexicon import Lexicon
from textgen.messages import Message
from textgen.models.subject.trie import encode_spellings

_MAX_SUBJECT_CHARACTERS = 200
_KEYWORD_COUNT = 6
_MIN_COMMON_FREQUENCY = 1 / 300  # a word that is this frequent is usually a function word
MIN_WORD_LETTERS = 3  # shorter words are mostly function words


class Subject(NamedTuple):
    """What a model can make of the option `about`.

    Attributes:
        weight_by_word: The words to favour, in lower case. Their weights sum to 1.
        lexicon: The model's words, including those.
        title: Text that the model reads before the prompt. It can be empty.
        notes: Warnings for the user.
    """

    weight_by_word: dict[str, float]
    lexicon: Lexicon
    title: str = ""
    notes: tuple[str, ...] = ()

    @property
    def keywords(self) -> list[str]:
        """The words with the largest weights, which segment search rewards."""
        return nlargest(_KEYWORD_COUNT, self.weight_by_word, self.weight_by_word.__getitem__)


def build_corpus_subject(about: str, token_table: TokenTable, lexicon: Lexicon) -> Subject:
    """Return the subject for a model that knows only its training text: the words that it has.

    Args:
        about: The subject, as the user gave it.
        token_table: The model's tokens.
        lexicon: The words of its training text.
    """
    known_words: list[str] = []
    unknown_words = []
    for word in split_subject(about, token_table):
        forms = [
            form
            for form in _list_inflections(word, lexicon)
            if form in lexicon.frequencies and any(encode_spellings(form, token_table))
        ]
        known_words += forms
        if not forms:
            unknown_words.append(word)

    content_words = [word for word in known_words if not _is_common(word, lexicon)]
    if not known_words or (unknown_words and not content_words):
        message = Message(
            "The model has not learned these words of `about`: {words}. Choose words from its "
            "training text, or train it again with `base=small`.",
            words=", ".join(unknown_words) or about,
        )
        raise ParameterError(message, "about", about)
    weights = normalize_weights(dict.fromkeys(content_words or known_words, 1))
    return Subject(weights, lexicon, notes=describe_unknown_words(unknown_words))


def describe_unknown_words(words: Sequence[str]) -> tuple[str, ...]:
    """Return a note that lists `words`, or no note if there are none."""
    note = Message(
        "The model has not learned these words of `about`: {words}.", words=", ".join(words)
    )
    return (note,) if words else ()


def split_subject(about: str, token_table: TokenTable) -> list[str]:
    """Return the distinct words of `about`, or its letters if `token_table` has no word spaces."""
    if len(about) > _MAX_SUBJECT_CHARACTERS:
        message = Message(
            "`about` must have at most {limit} characters, not {length:,}.",
            limit=_MAX_SUBJECT_CHARACTERS,
            length=len(about),
        )
        raise ParameterError(message, "about", about)
    return list(dict.fromkeys(split_segment_words(about, token_table)))


def normalize_weights(weights: Mapping[str, float]) -> dict[str, float]:
    """Return `weights`, scaled to sum to 1."""
    total = sum(weights.values())
    return {word: weight / total for word, weight in weights.items()}


def _list_inflections(word: str, lexicon: Lexicon) -> list[str]:
    """Return `word` and, in English, its regular singular or plural."""
    if not lexicon.form.is_english or _is_common(word, lexicon) or len(word) < MIN_WORD_LETTERS:
        return [word]
    return [word, word[:-1] if word.endswith("s") else f"{word}s"]


def _is_common(word: str, lexicon: Lexicon) -> bool:
    return lexicon.frequencies.get(word, 0) >= _MIN_COMMON_FREQUENCY
