"""Tokenizers, which convert text to string tokens and back."""

import base64
import io
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice, pairwise, starmap
from typing import Any, ClassVar

from textgen.errors import TextgenError
from textgen.text.patterns import (
    ASCII_BASIC_WORD_PATTERN,
    ASCII_WORD_TOKEN_PATTERN,
    UNICODE_BASIC_WORD_PATTERN,
    UNICODE_WORD_TOKEN_PATTERN,
    compile_unicode_pattern,
)

NEWLINE = "\n"
TOKEN_LEVELS = ("word", "char", "subword")

# The default `filters` of Keras's legacy Tokenizer: all ASCII punctuation but the apostrophe.
_PUNCTUATION_TO_SPACE = str.maketrans(dict.fromkeys('!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t', " "))


def is_word_token(token: str) -> bool:
    """Return whether `token` starts with a letter or a digit."""
    return token[:1].isalnum()


def remove_punctuation(text: str) -> str:
    """Replace the ASCII punctuation in `text`, except apostrophes, with spaces."""
    return text.translate(_PUNCTUATION_TO_SPACE)


class Tokenizer:
    """Base class for tokenizers. In a generator's tokenizer, a line feed is always its own token.

    Attributes:
        name: The identifier of the class in model files.
        level: One of `TOKEN_LEVELS`.
    """

    name: ClassVar[str]
    level: ClassVar[str]

    def tokenize(self, text: str) -> list[str]:
        """Split `text` into tokens."""
        raise NotImplementedError

    def render_token(self, previous_token: str, token: str) -> str:
        """Return the text that `token` appends after `previous_token`, including any space."""
        return token

    def detokenize(self, tokens: Iterable[str], previous_token: str = NEWLINE) -> str:
        """Return the text that `tokens` append after `previous_token`."""
        return "".join(starmap(self.render_token, pairwise([previous_token, *tokens])))

    def serialize(self) -> dict[str, str]:
        """Return the record that model files store, which `deserialize_tokenizer` reads."""
        return {"name": self.name}


class CharacterTokenizer(Tokenizer):
    """Splits into grapheme clusters, so an accented letter or an emoji sequence is one token."""

    name = "char"
    level = "char"

    def tokenize(self, text: str) -> list[str]:
        if text.isascii():
            return list(text)
        return compile_unicode_pattern(r"\r|\X").findall(text)  # \X alone would match \r\n


def _build_token_pattern(word: str, alphanumeric: str) -> str:
    """Return `WordTokenizer`'s pattern, given a word pattern and a character class's contents."""
    punctuation = rf" *[^ \n{alphanumeric}]+| +?(?= [{alphanumeric}])| +"
    return (
        rf"(?:(?<=[^\n]) )?({word})"  # group 1: a word, without its implied space
        r"|(\n)"  # group 2: a line feed
        rf"|({punctuation})"  # group 3: punctuation with its leading spaces, or extra spaces
        rf"(?=([{alphanumeric}]?))"  # group 4: the alphanumeric character directly after group 3
    )


class WordTokenizer(Tokenizer):
    """Splits into words and punctuation, losslessly.

    A word is rendered after a space, unless it starts a line or follows punctuation that ends in
    `JOINER`: `well-known` is `well`, `-ᐧ`, `known`. A punctuation token includes the spaces before
    it. So a word has the same token in every position, and any token sequence is spaced correctly.
    """

    name = "word"
    level = "word"
    JOINER = "ᐧ"  # a letter in Unicode, so it cannot be part of the punctuation that it marks

    _ASCII_TOKEN = re.compile(_build_token_pattern(ASCII_WORD_TOKEN_PATTERN, "A-Za-z0-9"))
    _UNICODE_TOKEN_PATTERN = _build_token_pattern(UNICODE_WORD_TOKEN_PATTERN, r"\p{L}\p{N}")

    def tokenize(self, text: str) -> list[str]:
        if text.isascii():
            matches = self._ASCII_TOKEN.findall(text)
        else:
            matches = compile_unicode_pattern(self._UNICODE_TOKEN_PATTERN).findall(text)
        return [
            word or newline or (punctuation + self.JOINER if next_character else punctuation)
            for word, newline, punctuation, next_character in matches
        ]

    def render_token(self, previous_token: str, token: str) -> str:
        if not token[:1].isalnum():  # is_word_token, inlined because this runs for every token
            return token.removesuffix(self.JOINER)
        if previous_token == NEWLINE:
            return token
        is_joined = previous_token[-1:] == self.JOINER and not is_word_token(previous_token)
        return token if is_joined else " " + token


class WhitespaceTokenizer(Tokenizer):
    """Splits at whitespace only, for text that is already tokenized."""

    name = "pretokenized"
    level = "word"

    def tokenize(self, text: str) -> list[str]:
        return re.findall(r"\n|\S+", text)

    def render_token(self, previous_token: str, token: str) -> str:
        return token if NEWLINE in (previous_token, token) else " " + token


class LowercaseWordTokenizer(WhitespaceTokenizer):
    """Splits into lower-case words and discards punctuation, for the textbook preset."""

    name = "plain"

    def tokenize(self, text: str) -> list[str]:
        return super().tokenize(remove_punctuation(text.lower()))


class BasicTokenizer(WhitespaceTokenizer):
    """Splits into words and single punctuation marks, and discards spacing, for classifiers.

    In a script without spaces, each character is a token.
    """

    name = "bare"

    _ASCII_TOKEN = re.compile(rf"{ASCII_BASIC_WORD_PATTERN}|\S")
    _UNICODE_TOKEN_PATTERN = rf"(?V1){UNICODE_BASIC_WORD_PATTERN}|(?=\S)\X"

    def tokenize(self, text: str) -> list[str]:
        if text.isascii():
            return self._ASCII_TOKEN.findall(text)
        return compile_unicode_pattern(self._UNICODE_TOKEN_PATTERN).findall(text.replace("’", "'"))


class SubwordTokenizer(Tokenizer):
    """Splits into subwords with a SentencePiece BPE model.

    Args:
        model_base64: The serialized SentencePiece model, in base 64.
    """

    name = "subword"
    level = "subword"

    _SPACE_SYMBOL = "▁"
    _MAX_TRAINING_CHARACTERS = 4_000_000
    _MAX_DEFAULT_VOCAB_SIZE = 8000
    _TRAINING_SEGMENT_PATTERN = r".{1,1000}"  # SentencePiece skips long lines

    def __init__(self, model_base64: str) -> None:
        self.model_base64 = model_base64

    @classmethod
    def train(cls, texts: Sequence[str], vocab_size: int | None = None) -> SubwordTokenizer:
        """Train a SentencePiece model on an evenly spaced sample of `texts`.

        Args:
            texts: The training corpus.
            vocab_size: The number of subwords, in addition to two for each distinct character.
                The default grows with the square root of the corpus size.
        """
        import sentencepiece

        character_count = sum(map(len, texts))
        stride = 1 + character_count // cls._MAX_TRAINING_CHARACTERS
        matches = (
            match for text in texts for match in re.finditer(cls._TRAINING_SEGMENT_PATTERN, text)
        )
        segments = [match[0] for match in islice(matches, 0, None, stride)]
        if not any(map(str.strip, segments)):
            raise TextgenError("There is no text to train a subword tokenizer on.")
        alphabet = set(CharacterTokenizer().tokenize(NEWLINE.join(segments)))
        # Emoji sequences and letters with combining marks must not be split.
        multi_codepoint_graphemes = [
            grapheme for grapheme in alphabet if len(grapheme) > 1 and " " not in grapheme
        ]
        default_vocab_size = min(cls._MAX_DEFAULT_VOCAB_SIZE, 3 * round(character_count**0.5))
        model_file = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(segments),
            model_writer=model_file,
            model_type="bpe",
            vocab_size=(vocab_size or default_vocab_size) + 2 * len(alphabet),
            hard_vocab_limit=False,
            character_coverage=1.0,
            user_defined_symbols=sorted(multi_codepoint_graphemes),
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=False,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return cls(base64.b64encode(model_file.getvalue()).decode())

    @cached_property
    def _processor(self) -> Any:
        import sentencepiece

        return sentencepiece.SentencePieceProcessor(model_proto=base64.b64decode(self.model_base64))

    @cached_property
    def _token_by_piece(self) -> dict[str, str]:
        pieces = self._processor.id_to_piece(list(range(len(self._processor))))
        return {piece: piece.replace(self._SPACE_SYMBOL, " ") for piece in pieces}

    def tokenize(self, text: str) -> list[str]:
        tokens = []
        for line in text.split(NEWLINE):
            for piece in self._processor.encode(line, out_type=str):
                if piece in self._token_by_piece:
                    tokens.append(self._token_by_piece[piece])
                else:  # consecutive characters that the training corpus did not contain
                    tokens += CharacterTokenizer().tokenize(piece.replace(self._SPACE_SYMBOL, " "))
            tokens.append(NEWLINE)
        return tokens[:-1]

    def serialize(self) -> dict[str, str]:
        return {"name": self.name, "model": self.model_base64}


_STATELESS_TOKENIZERS = (
    CharacterTokenizer,
    WordTokenizer,
    WhitespaceTokenizer,
    LowercaseWordTokenizer,
    BasicTokenizer,
)


def build_tokenizer(level: str, texts: Sequence[str]) -> Tokenizer:
    """Return the default tokenizer for `level`. Only a subword tokenizer is trained on `texts`."""
    if level == "subword":
        return SubwordTokenizer.train(texts)
    return CharacterTokenizer() if level == "char" else WordTokenizer()


def deserialize_tokenizer(record: dict[str, str]) -> Tokenizer:
    """Restore a tokenizer from the `record` that `Tokenizer.serialize` returned."""
    name = record["name"]
    if name == SubwordTokenizer.name:
        return SubwordTokenizer(record["model"])
    for tokenizer_class in _STATELESS_TOKENIZERS:
        if name == tokenizer_class.name:
            return tokenizer_class()
    raise TextgenError(f"Unknown tokenizer name {name!r}.")
