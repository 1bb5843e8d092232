"""Properties of a model's training text, and the generation defaults that follow from them."""

from dataclasses import dataclass, field

from textgen.data.labels import Label
from textgen.errors import ParameterError
from textgen.messages import Message

_MAX_WORD_NGRAM_ORDER = 4  # only a character model of an alphabetic script has a higher order


@dataclass(frozen=True, kw_only=True)
class CorpusProfile:
    """Properties of the training text.

    N-gram sizes are in symbols: words for a word-level model, and characters for any other.

    Attributes:
        level: The token level: "word", "subword" or "char".
        is_list: Whether each line is an item, and a sample is one item.
        is_conversation: Whether the labels are speakers, whose messages were learned in order.
        has_word_spaces: Whether the script puts spaces between words.
        typical_line_tokens: The number of tokens in a typical line.
        label_fractions: The fraction of the text that has each label, by name.
        label_values: The original value of each label that was not a string, by name.
    """

    level: str
    is_list: bool = False
    is_conversation: bool = False
    has_word_spaces: bool = True
    typical_line_tokens: int = 8
    label_fractions: dict[str, float] = field(default_factory=dict)
    label_values: dict[str, Label] = field(default_factory=dict)

    @property
    def labels(self) -> list[Label]:
        """The labels with their original types, in index order."""
        return [self.label_values.get(name, name) for name in self.label_fractions]

    @property
    def is_word_level(self) -> bool:
        """Whether each token is a whole word or punctuation."""
        return self.level == "word"

    @property
    def has_short_items(self) -> bool:
        """Whether the text is a list of short items, such as names."""
        max_item_tokens = {"word": 3, "subword": 7, "char": 24 if self.has_word_spaces else 6}
        return self.is_list and self.typical_line_tokens <= max_item_tokens[self.level]

    @property
    def tokens_per_100_words(self) -> int:
        """The approximate number of tokens in 100 words, which is the default `length`."""
        if self.is_word_level:
            return 100
        return 500 if self.level == "char" and self.has_word_spaces else 150

    @property
    def bloom_ngram_size(self) -> int:
        """The size of the n-grams in an `NGramBloomFilter`, in symbols."""
        return self._select_ngram_size(words=4, characters=20, unspaced_characters=8)

    @property
    def default_copy_length(self) -> int:
        """The number of consecutive symbols of the training text that count as a copy."""
        return self._select_ngram_size(words=8, characters=50, unspaced_characters=16)

    @property
    def default_no_repeat(self) -> int:
        """The size of the n-grams that a sample may not repeat, in symbols."""
        return self._select_ngram_size(words=4, characters=30, unspaced_characters=8)

    @property
    def default_repetition_penalty(self) -> float:
        """The default `repetition_penalty`, which is enabled where a token is a whole word."""
        return 2.0 if self.is_word_level or not self.has_word_spaces else 1.0

    def get_familiarity_boosts(self, ngram_order: int) -> dict[int, float]:
        """Return, by context length, the score multiplier for tokens seen after that context.

        A smoothed model reserves probability for every token in every context, and most of it goes
        to frequent tokens. That lowers perplexity, but produces text such as "And the," and "a a".
        The boosts keep phrases idiomatic, while the model still chooses among them.

        Args:
            ngram_order: The order of the model's n-grams.
        """
        if ngram_order > _MAX_WORD_NGRAM_ORDER:
            return {3: 6} if self.is_list else {4: 10, 6: 3}
        return {1: 150, 2: 8} if self.has_word_spaces else {1: 6}

    def find_label_index(self, label: Label) -> int:
        """Return the index of `label`, ignoring case and surrounding white space."""
        query = str(label).strip().casefold()
        for index, name in enumerate(self.label_fractions):
            if name.casefold() == query:
                return index
        if self.label_fractions:
            advice = f"Its labels are: {', '.join(self.label_fractions)}."
        else:
            advice = "Train on a labelled table, or on one directory per style."
        message = Message("The model has no label {label!r}. {advice}", label=label, advice=advice)
        raise ParameterError(message, "label", label)

    def _select_ngram_size(self, *, words: int, characters: int, unspaced_characters: int) -> int:
        if self.is_word_level:
            return words
        return characters if self.has_word_spaces else unspaced_characters
