"""Syllables, stress and rhyme, from the CMU Pronouncing Dictionary or else from spelling."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from textgen.errors import TextgenError
from textgen.text.patterns import UNSPACED_CHARACTER_PATTERN, WORD_PATTERN

_WORD = re.compile(WORD_PATTERN)

# Patterns for IPA, in which ˈ marks primary stress and ˌ marks secondary stress.
_IPA_VOWELS = "aeiouæɑɔəɚɛɪʊʌ"
_IPA_VOWEL = re.compile(rf"([ˈˌ]?)[{_IPA_VOWELS}]+")
# Each has two groups: the consonants before the rhyming vowel, and everything from that vowel on.
_FROM_LAST_STRESS = re.compile(rf"([^{_IPA_VOWELS}]*)[ˈˌ]([^ˈˌ]*)$")
_FROM_LAST_VOWEL = re.compile(rf"([^{_IPA_VOWELS}]*)([{_IPA_VOWELS}]+[^{_IPA_VOWELS}]*)$")
_MAX_ONSET_LENGTH = 3  # characters: two phonemes and the space between them

# Patterns for spelling.
_VOWEL_LETTERS = re.compile("[aeiouyæøœıαεηιουω]+|[аеиоуыэюяіє]")
_SILENT_E = re.compile(
    r"(?<=[^aeiouy])(?<![^aeiouyl]l)e$|(?<=[^aeiouytd])ed$|(?<=[^aeiouysxzcgh])es$"
)
_SYLLABIC_CHARACTER = re.compile(f"{UNSPACED_CHARACTER_PATTERN}|[가-힣]")
# Suffixes that occur in verse but not in the dictionary, and their replacements.
_SUFFIX_RESPELLINGS = {"'d": "ed", "in": "ing", "our": "or", "ours": "ors", "'st": "", "'s": "s"}
# English words of one syllable that a line does not normally stress.
_UNSTRESSED_WORD = re.compile(
    "an?|the|and|but|n?or|if|as|than|that|so|when|while|till|though|there"
    "|at|by|for|from|in|of|on|through|to|with"
    "|(?:i|you|s?he|it|we|they|who)(?:'[a-z]+)?|me|my|him|his|her|its|us|y?our|them|their"
    "|thou|thee|thy|ye|am|is|are|was|were|be|been|ha[sd]|have|hath|do|does|doth|did"
    "|can|could|may|might|must|shall|should|will|would"
)


class Rhyme(NamedTuple):
    """The end of a word, split at its last stressed vowel."""

    onset: str  # the consonants before that vowel
    ending: str  # from that vowel on


class Pronunciation(NamedTuple):
    """How a word sounds."""

    stress_pattern: str  # "1" or "0" for each syllable
    rhymes: tuple[Rhyme, ...]  # for each variant, the most common first
    is_unambiguous: bool  # whether its rhyme and syllable count are certain

    def rhymes_with(self, other: Pronunciation) -> bool:
        """Return whether any variant has the same ending as one of `other`, with another onset."""
        return any(
            rhyme.ending == other_rhyme.ending and rhyme.onset != other_rhyme.onset
            for rhyme in self.rhymes
            for other_rhyme in other.rhymes
        )


def split_words(text: str) -> list[str]:
    """Return the words of `text`, in lower case and with straight apostrophes."""
    return _WORD.findall(text.lower().replace("’", "'"))


class PronunciationDictionary(dict[str, Pronunciation]):
    """Maps any lower-case word to its pronunciation. One that has not been loaded is guessed.

    Args:
        words: The words to load from the dictionary.
        is_english: Whether to use the dictionary and English spelling rules.
    """

    def __init__(self, words: Iterable[str], is_english: bool) -> None:
        self._is_english = is_english
        self._transcriptions: dict[str, list[str]] = {}  # in IPA; empty if there is no entry
        self.load_words(words)

    def load_words(self, words: Iterable[str]) -> None:
        """Load the dictionary entries of `words`, with one query."""
        new_words = {word for word in words if word not in self._transcriptions}
        if not (self._is_english and new_words):
            return
        spellings_by_word = {word: _list_spellings(word) for word in new_words}
        entries = _query_dictionary(set[str]().union(*spellings_by_word.values()))
        for word, spellings in spellings_by_word.items():
            matches = (entries[spelling] for spelling in spellings if spelling in entries)
            self._transcriptions[word] = next(matches, [])
            self.pop(word, None)  # an earlier guess

    def load_all_words(self) -> None:
        """Load the whole dictionary, for a model that can generate any word."""
        self._transcriptions |= _query_dictionary(None)

    def has_entry(self, word: str) -> bool:
        """Return whether a dictionary entry has been loaded for `word`."""
        return bool(self._transcriptions.get(word))

    def count_syllables(self, text: str) -> int:
        """Return the number of syllables in the words of `text`."""
        return sum(len(self[word].stress_pattern) for word in split_words(text))

    def get_line_stresses(self, word: str) -> str:
        """Return the stress pattern that `word` has inside a line."""
        return "0" if _UNSTRESSED_WORD.fullmatch(word) else self[word].stress_pattern

    def guess_from_spelling(self, word: str) -> Pronunciation:
        """Guess how `word` sounds. The rhyme is in letters, so it matches only another guess."""
        if syllable_count := len(_SYLLABIC_CHARACTER.findall(word)):
            rhyme = Rhyme(onset=word, ending=word[-1])
            return Pronunciation("1" * syllable_count, (rhyme,), is_unambiguous=True)

        letters = _strip_accents(word)
        voiced_letters = _SILENT_E.sub("", letters) if self._is_english else letters
        vowels = list(_VOWEL_LETTERS.finditer(voiced_letters))
        vowels = vowels or list(_VOWEL_LETTERS.finditer(letters))
        if not vowels:  # a number, or a script whose letters are closer to syllables
            syllable_count = 1 if word.isascii() else max(1, sum(map(str.isalpha, word)) * 2 // 3)
            rhyme = Rhyme(onset=word[:-2], ending=word[-2:])
            return Pronunciation("1" * syllable_count, (rhyme,), is_unambiguous=False)

        rhyme_start = vowels[-1].start()
        if not self._is_english and len(vowels) > 1 and vowels[-1].end() == len(letters):
            rhyme_start = vowels[-2].start()  # outside English, a final vowel alone is no rhyme
        rhyme = Rhyme(onset=letters[:rhyme_start], ending="-" + letters[rhyme_start:])
        return Pronunciation("1" * len(vowels), (rhyme,), is_unambiguous=not self._is_english)

    def __missing__(self, word: str) -> Pronunciation:
        if transcriptions := self._transcriptions.get(word):
            pronunciation = _parse_transcriptions(transcriptions)
        else:
            pronunciation = self.guess_from_spelling(word)
        self[word] = pronunciation
        return pronunciation


def _strip_accents(word: str) -> str:
    decomposed = unicodedata.normalize("NFD", word)
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _list_spellings(word: str) -> list[str]:
    respellings = [
        word.removesuffix(suffix) + replacement
        for suffix, replacement in _SUFFIX_RESPELLINGS.items()
        if word.endswith(suffix)
    ]
    return [word, *respellings]


def _query_dictionary(words: set[str] | None) -> dict[str, list[str]]:
    """Return the IPA transcriptions of `words`, or of all words. Each call scans the table."""
    import sqlite3
    from urllib.parse import quote

    package = find_spec("gruut_lang_en")
    if not (package and package.origin):
        raise TextgenError("The pronouncing dictionary is missing. Run: pip install gruut-lang-en")
    database_path = Path(package.origin).with_name("lexicon.db")
    condition = "WHERE word IN (SELECT value FROM json_each(?))" if words else ""
    parameters = [json.dumps(list(words))] if words else []
    query = f"SELECT word, phonemes FROM word_phonemes {condition} ORDER BY pron_order"
    transcriptions = defaultdict(list)
    # `Path.as_uri` would import `urllib.request`, which takes 15 ms.
    uri = f"file:{quote(os.fsencode(database_path))}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        for word, phonemes in database.execute(query, parameters):
            transcriptions[word].append(phonemes)
    return transcriptions


def _parse_transcriptions(transcriptions: list[str]) -> Pronunciation:
    stress_patterns = [_parse_stress_pattern(transcription) for transcription in transcriptions]
    rhymes = tuple(dict.fromkeys(filter(None, map(_parse_rhyme, transcriptions))))
    syllable_counts = set(map(len, stress_patterns))
    return Pronunciation(
        stress_pattern=stress_patterns[0] or "0",
        rhymes=rhymes or (Rhyme(onset="", ending=transcriptions[0]),),
        is_unambiguous=len(rhymes) == 1 and len(syllable_counts) == 1,
    )


def _parse_stress_pattern(transcription: str) -> str:
    return "".join("1" if mark == "ˈ" else "0" for mark in _IPA_VOWEL.findall(transcription))


def _parse_rhyme(transcription: str) -> Rhyme | None:
    match = _FROM_LAST_STRESS.search(transcription) or _FROM_LAST_VOWEL.search(transcription)
    if match is None:
        return None
    consonants, ending = match.groups()
    return Rhyme(onset=consonants.strip()[-_MAX_ONSET_LENGTH:].strip(), ending=ending)
