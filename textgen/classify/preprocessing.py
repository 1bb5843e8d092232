"""The conversion of a text to tokens, which is the same in training and in inference."""

from collections.abc import Sequence
from dataclasses import dataclass

from textgen.text.standardiser import Standardiser
from textgen.text.tokenizers import BasicTokenizer, Tokenizer, build_tokenizer


@dataclass(frozen=True)
class TextPreprocessor:
    """Applies `standardiser`, then `tokenizer`."""

    standardiser: Standardiser
    tokenizer: Tokenizer

    def tokenize(self, text: str) -> list[str]:
        """Standardise `text` and split it into tokens."""
        text = self.standardiser(text)
        if self.tokenizer.level != "word":
            text = " ".join(text.split())  # the amount of whitespace is not a useful feature
        return self.tokenizer.tokenize(text)


def fit_preprocessor(
    standardiser: Standardiser, level: str, texts: Sequence[str]
) -> TextPreprocessor:
    """Combine `standardiser` with a tokenizer for `level`. Subwords are learned from `texts`."""
    if level == "word":
        return TextPreprocessor(standardiser, BasicTokenizer())
    standardised_texts = [standardiser(text) for text in texts]
    return TextPreprocessor(standardiser, build_tokenizer(level, standardised_texts))
