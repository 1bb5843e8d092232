"""Finding the words of a vocabulary that rhyme with a given word."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from textgen.generation.verse.pronunciation import Pronunciation, PronunciationDictionary


class RhymeIndex:
    """Indexes `words` by their rhyme ending, according to `pronunciations`."""

    def __init__(self, words: Iterable[str], pronunciations: PronunciationDictionary) -> None:
        self._words = list(words)
        self._pronunciations = pronunciations

    def find_rhymes(self, rhyme_words: Sequence[str]) -> list[str]:
        """Return words that rhyme with the first of `rhyme_words` and sound like none of them."""
        pronunciations = self._pronunciations
        first_word = rhyme_words[0]
        if not pronunciations.has_entry(first_word):
            ending = pronunciations[first_word].rhymes[0].ending
            return [
                word
                for word in self._words_by_spelled_ending.get(ending, [])
                if not any(word.endswith(used) or used.endswith(word) for used in rhyme_words)
            ]
        used_rhymes = {rhyme for word in rhyme_words for rhyme in pronunciations[word].rhymes}
        for rhyme in pronunciations[first_word].rhymes:  # a rarer variant only if it is needed
            matches = [
                word
                for word in self._words_by_ending.get(rhyme.ending, [])
                if pronunciations[word].rhymes[0] not in used_rhymes
            ]
            if matches:
                return matches
        return []

    @cached_property
    def _words_by_ending(self) -> dict[str, list[str]]:
        return self._group_by_ending(self._pronunciations.__getitem__)

    @cached_property
    def _words_by_spelled_ending(self) -> dict[str, list[str]]:
        return self._group_by_ending(self._pronunciations.guess_from_spelling)

    def _group_by_ending(self, pronounce: Callable[[str], Pronunciation]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for word in self._words:
            groups[pronounce(word).rhymes[0].ending].append(word)
        return groups
