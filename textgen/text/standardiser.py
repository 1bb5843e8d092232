"""Text standardisation, which maps variant forms of a word to one form before tokenization."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from textgen.errors import ParameterError, import_extra
from textgen.messages import Message
from textgen.options import OptionGroup, Options, option
from textgen.text.patterns import (
    HTML_TAG_PATTERN,
    UNICODE_WORD_TOKEN_PATTERN,
    compile_unicode_pattern,
)
from textgen.text.tokenizers import remove_punctuation

_WordTransform = Callable[[str], str]

_HTML_TAG = re.compile(HTML_TAG_PATTERN)
_WORD_CACHE_SIZE = 200_000


@dataclass(frozen=True, kw_only=True)
class Standardiser(Options):
    """A callable that applies the enabled steps to a text.

    `strip_html` is applied first, and then the other steps in the order of their fields. `spell`,
    `stop_words`, `lemmatise` and `stem` depend on `language` and need the `text` extra.
    """

    lower: bool = option(True, "Convert to lower case.", group=OptionGroup.STANDARDISATION)
    strip_punctuation: bool = option(
        False,
        "Replace ASCII punctuation, except apostrophes, with spaces.",
        group=OptionGroup.STANDARDISATION,
    )
    strip_html: bool = option(
        False, "Remove HTML tags and decode entities.", group=OptionGroup.STANDARDISATION
    )
    spell: bool = option(
        False,
        "Correct words that are one edit from a known word.",
        group=OptionGroup.STANDARDISATION,
    )
    stop_words: bool = option(False, "Remove stop words.", group=OptionGroup.STANDARDISATION)
    lemmatise: bool = option(
        False,
        "Replace each word with its lemma: geese becomes goose.",
        group=OptionGroup.STANDARDISATION,
    )
    stem: bool = option(
        False,
        "Replace each word with its stem: running becomes run.",
        group=OptionGroup.STANDARDISATION,
    )
    language: str = option(
        "en",
        "The two-letter language code for spelling, stop words, lemmas and stems.",
        metavar="CODE",
        group=OptionGroup.STANDARDISATION,
    )

    def __call__(self, text: str) -> str:
        if self.strip_html and ("<" in text or "&" in text):
            import html  # lazily, because its entity table would slow every command's start-up

            text = html.unescape(_HTML_TAG.sub(" ", text))
        if self.lower:
            text = text.lower()
        if self.strip_punctuation:
            text = remove_punctuation(text)
        if self.spell or self.stop_words or self.lemmatise or self.stem:
            word_pattern = compile_unicode_pattern(UNICODE_WORD_TOKEN_PATTERN)
            text = word_pattern.sub(lambda match: self._word_transform(match[0]), text)
        return text

    @cached_property
    def _word_transform(self) -> _WordTransform:
        """The enabled word-level steps, composed and memoized."""
        transforms = self._build_word_transforms()

        @lru_cache(_WORD_CACHE_SIZE)
        def transform_word(word: str) -> str:
            for transform in transforms:
                word = transform(word)
                if not word:  # a stop word
                    break
            return word.lower() if self.lower else word

        return transform_word

    def _build_word_transforms(self) -> list[_WordTransform]:
        transforms = []
        try:
            if self.spell:
                transforms.append(_build_spelling_corrector(self.language))
            if self.stop_words:
                transforms.append(_build_stop_word_filter(self.language))
            if self.lemmatise:
                transforms.append(_build_lemmatiser(self.language))
            if self.stem:
                transforms.append(_build_stemmer(self.language))
        except ValueError, KeyError:
            message = Message(
                "An enabled standardisation step does not support `language={language}`. "
                "Use a two-letter code such as en, es or de, or disable the step.",
                language=self.language,
            )
            raise ParameterError(message, "language", self.language) from None
        return transforms


def _build_spelling_corrector(language: str) -> _WordTransform:
    # An edit distance of 2 takes a second per unknown word, and changes names into other words.
    checker = import_extra("spellchecker", "text").SpellChecker(language=language, distance=1)

    def correct_spelling(word: str) -> str:
        if word in checker or not word.isalpha():
            return word
        # Sorted, because the library breaks ties by set order, which differs between processes.
        candidates = sorted(checker.candidates(word) or [word])
        return max(candidates, key=lambda candidate: checker[candidate])  # the most frequent

    return correct_spelling


def _build_stop_word_filter(language: str) -> _WordTransform:
    library = import_extra("stop_words", "text")
    stop_words = set(library.get_stop_words(_get_language_name(language)))
    return lambda word: "" if word.lower() in stop_words else word


def _build_lemmatiser(language: str) -> _WordTransform:
    lemmatise_word = partial(import_extra("simplemma", "text").lemmatize, lang=language)
    lemmatise_word("a")  # raises now if the language is unsupported
    return lemmatise_word


def _build_stemmer(language: str) -> _WordTransform:
    library = import_extra("snowballstemmer", "text")
    return library.stemmer(_get_language_name(language)).stemWord


def _get_language_name(language_code: str) -> str:
    return import_extra("stop_words", "text").LANGUAGE_MAPPING[language_code]
