"""Validating and looking for the phrases of `include` and `ends_with`."""

from typing import NamedTuple

from textgen.errors import ParameterError
from textgen.generation.constraints.banned_phrases import (
    compile_phrase_pattern,
    fold_text,
    matches_substrings,
)
from textgen.generation.constraints.phrasal import find_tokenizations
from textgen.generation.context import GenerationContext
from textgen.messages import Message


class Phrase(NamedTuple):
    """A required phrase."""

    variants: list[str]  # the capitalizations that the model can generate, best first
    min_token_count: int  # of the first variant

    @property
    def text(self) -> str:
        """The preferred variant."""
        return self.variants[0]


class RequiredPhrases:
    """The phrases that the request `context` requires.

    Attributes:
        included: The phrases of `include`, without duplicates.
        final: The phrase of `ends_with`, if it is set.

    Raises:
        ParameterError: If a phrase is banned, is not in the vocabulary, or does not fit.
    """

    def __init__(self, context: GenerationContext) -> None:
        self._context = context
        config = context.config
        self.included = [
            self._build_phrase("include", text) for text in dict.fromkeys(config.include)
        ]
        self.final = self._build_phrase("ends_with", config.ends_with) if config.ends_with else None
        self._validate_token_count()

    def find_missing(self, text: str) -> list[Phrase]:
        """Return the included phrases that `text` does not contain after its prompt."""
        return [phrase for phrase in self.included if not self._contains_phrase(text, phrase)]

    def find_unmet_option(self, text: str) -> str | None:
        """Return "include" or "ends_with" if `text` does not satisfy that option."""
        if self.find_missing(text):
            return "include"
        if self.final and not fold_text(text.rstrip()).endswith(fold_text(self.final.text)):
            return "ends_with"
        return None

    def _contains_phrase(self, text: str, phrase: Phrase) -> bool:
        pattern = compile_phrase_pattern([phrase.text], self._context.profile)
        prompt_length = len(fold_text(self._context.prompt.text))
        return pattern.search(fold_text(text), prompt_length) is not None

    def _build_phrase(self, parameter: str, value: str) -> Phrase:
        table = self._context.token_table
        text = " ".join(value.split())
        self._validate_not_banned(parameter, text)
        encoded = table.encode(text)
        known_spelling = table.decode(encoded.token_ids.tolist(), table.encode(""))
        variants = [
            variant
            for variant in dict.fromkeys([text, known_spelling, text.lower(), text.capitalize()])
            if fold_text(variant) == fold_text(text) and find_tokenizations(table, variant)
        ]
        if not variants:
            message = Message(
                "Cannot generate `{parameter}={text!r}`: the model has not seen {unknown}. "
                "Choose a word from its training text.",
                parameter=parameter,
                text=text,
                unknown=", ".join(encoded.unknown_tokens) or text,
            )
            raise ParameterError(message, parameter, value)
        if not matches_substrings(table.profile):  # a substring is capitalized if it starts a name
            variants = variants[:1]
        return Phrase(variants, min(map(len, find_tokenizations(table, variants[0]))))

    def _validate_not_banned(self, parameter: str, text: str) -> None:
        banned_phrases = [phrase for phrase in self._context.config.ban if phrase.strip()]
        if not banned_phrases:
            return
        if compile_phrase_pattern(banned_phrases, self._context.profile).search(fold_text(text)):
            message = Message(
                "`{parameter}={text!r}` and `ban` contradict each other. Remove one of them.",
                parameter=parameter,
                text=text,
            )
            raise ParameterError(message, parameter, text)

    def _validate_token_count(self) -> None:
        phrases = [*self.included, self.final] if self.final else self.included
        token_counts = {phrase.text: phrase.min_token_count for phrase in phrases}
        token_count = sum(token_counts.values())
        if token_count > self._context.max_new_tokens:
            message = Message(
                "`{parameter}` needs at least {token_count} tokens, but the limit is "
                "{max_new_tokens}. Increase `length`.",
                parameter="include" if self.included else "ends_with",
                token_count=token_count,
                max_new_tokens=self._context.max_new_tokens,
            )
            raise ParameterError(message, "length", self._context.config.length)
