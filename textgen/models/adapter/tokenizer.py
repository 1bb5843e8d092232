"""A pretrained model's tokens as strings, so that constraints on text apply to them."""

import json
import re
from functools import cache, cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from textgen.pretrained.tokenizer import load_tokenizer
from textgen.text.tokenizers import NEWLINE, CharacterTokenizer, Tokenizer
from textgen.text.vocabulary import REDACTION_MARK, Vocabulary

# Longer tokens are horizontal rules and indentation, and they would slow the copy guard.
_MAX_TOKEN_CHARACTERS = 20
_UNLIMITED_LENGTH = 2**31
_UNMERGEABLE_CHARACTER = "\0"  # no token joins it to the text that follows
_REPLACEMENT_CHARACTER = "\ufffd"  # what an incomplete UTF-8 sequence decodes to
# Control characters other than the tab, incomplete characters, and the redaction mark.
_UNGENERATABLE_PATTERN = re.compile(
    rf"[\x00-\x08\n-\x1f\x7f-\x9f{_REPLACEMENT_CHARACTER}{REDACTION_MARK}]"
)


class TokenIdMap(NamedTuple):
    """The pretrained model's id for each id of a `Vocabulary`. Each array is (vocab_size,).

    The two differ for a character that is several byte tokens.
    """

    output_ids: np.ndarray  # whose logit predicts the token: its first byte
    input_ids: np.ndarray  # what the model reads for it: its last byte


class PretrainedTokenizer(Tokenizer):
    """A pretrained model's tokenizer, changed to isolate newlines and keep characters whole.

    A character that the pretrained model encodes as bytes, such as an emoji, is one token here.

    Args:
        tokenizer_json: The contents of a `tokenizer.json` file.
    """

    name = "base"
    level = "subword"

    def __init__(self, tokenizer_json: str) -> None:
        self.tokenizer_json = tokenizer_json
        self._decode_token = cache(self._decode)

    def tokenize(self, text: str) -> list[str]:
        tokens = []
        for line in text.split(NEWLINE):
            tokens += self._tokenize_line(line)
            tokens.append(NEWLINE)
        return tokens[:-1]

    def extend_vocabulary(self, vocabulary: Vocabulary) -> Vocabulary:
        """Return `vocabulary`, followed by the other pretrained tokens that can be generated."""
        other_tokens = (
            token
            for token in self._pretrained_id_by_token
            if len(token) <= _MAX_TOKEN_CHARACTERS and not _UNGENERATABLE_PATTERN.search(token)
        )
        return Vocabulary(dict.fromkeys([*vocabulary.tokens[1:], *other_tokens]))

    def map_token_ids(self, vocabulary: Vocabulary) -> TokenIdMap:
        """Return the pretrained model's ids for the tokens of `vocabulary`."""
        id_by_token = self._pretrained_id_by_token
        output_ids = np.zeros(len(vocabulary), np.int32)
        input_ids = np.zeros(len(vocabulary), np.int32)
        # The redaction mark represents the unknown token.
        for index, token in enumerate([REDACTION_MARK, *vocabulary.tokens[1:]]):
            pretrained_ids = [id_by_token[token]] if token in id_by_token else self._encode(token)
            pretrained_ids = pretrained_ids or [0]  # a tokenizer can drop a character
            output_ids[index] = pretrained_ids[0]
            input_ids[index] = pretrained_ids[-1]
        return TokenIdMap(output_ids, input_ids)

    def serialize(self) -> dict[str, str]:
        return {"name": self.name, "model": self.tokenizer_json}

    @classmethod
    def deserialize(cls, record: dict[str, str]) -> PretrainedTokenizer:
        """Create the tokenizer whose `serialize` returned `record`."""
        return cls(record["model"])

    def _tokenize_line(self, line: str) -> list[str]:
        def is_partial_character(pretrained_id: int) -> bool:
            return _REPLACEMENT_CHARACTER in self._decode_token(pretrained_id)

        tokens: list[str] = []
        for is_partial, pretrained_ids in groupby(self._encode(line), is_partial_character):
            if is_partial:  # split into whole characters, each with any space that precedes it
                tokens += re.findall(" ?.", self._decode(*pretrained_ids))
            else:
                tokens += map(self._decode_token, pretrained_ids)
        if "".join(tokens) != line:  # the tokenizer is lossy for this line
            return CharacterTokenizer().tokenize(line)
        return tokens

    def _encode(self, text: str) -> list[int]:
        """Encode `text` as it is after a line break, where no tokenizer prepends a space."""
        sentinel, sentinel_length = self._sentinel
        return self._encode_document(sentinel + text)[sentinel_length:]

    def _encode_document(self, text: str) -> list[int]:
        return list(self._backend.encode(text, add_special_tokens=False).ids)

    def _decode(self, *pretrained_ids: int) -> str:
        """Decode after a dummy letter, because some tokenizers strip a leading space."""
        return self._backend.decode([*self._dummy_letter_ids, *pretrained_ids])[1:]

    @cached_property
    def _backend(self) -> Any:
        # Without its added tokens, "<|endoftext|>" in a user's text is ordinary text.
        description = json.loads(self.tokenizer_json) | {"added_tokens": []}
        return load_tokenizer(json.dumps(description), _UNLIMITED_LENGTH, "base")

    @cached_property
    def _dummy_letter_ids(self) -> list[int]:
        return self._encode_document("a")

    @cached_property
    def _sentinel(self) -> tuple[str, int]:
        """A text that takes the space that Llama 2's tokenizer prepends, and its token count."""
        prepends_space = self._decode(*self._dummy_letter_ids).startswith(" ")
        sentinel = _UNMERGEABLE_CHARACTER if prepends_space else ""
        return sentinel, len(self._encode_document(sentinel))

    @cached_property
    def _pretrained_id_by_token(self) -> dict[str, int]:
        """The tokens that are not special, in id order, which is roughly by frequency."""
        description = json.loads(self.tokenizer_json)
        special_ids = {token["id"] for token in description["added_tokens"]}
        return {
            token: pretrained_id
            for pretrained_id in range(len(description["model"]["vocab"]))
            if pretrained_id not in special_ids and (token := self._decode(pretrained_id))
        }
