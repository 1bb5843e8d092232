"""The interface of a decoding strategy."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import ClassVar, NamedTuple

from textgen.errors import ParameterError
from textgen.generation.constraints.base import AnyConstraint
from textgen.generation.context import GenerationContext
from textgen.generation.hypotheses import FinishedHypothesis, GenerationState, HypothesisBatch
from textgen.generation.output import Sample

_MAX_SEARCH_ATTEMPTS = 3
_MAX_TOKEN_LEVEL_ATTEMPTS = 15


class UnmetOptionError(ParameterError):
    """One attempt at a sample did not satisfy an option. Another attempt may."""


class Proposals(NamedTuple):
    """Alternative short continuations, best first, and the state that they continue."""

    state: GenerationState
    hypotheses: list[FinishedHypothesis]


class DecodingStrategy(ABC):
    """An algorithm that generates the samples of the request `context`.

    `selection.py` declares the options that each strategy honours.
    """

    uses_effort: ClassVar[bool] = True  # whether it has candidates for `effort` to multiply
    # Whether a sample is bound by Python, so that only separate processes can speed up many.
    uses_shards: ClassVar[bool] = False
    # When samples must be unique, the consecutive duplicates after which the request fails. It is
    # lower for a strategy whose samples are expensive.
    max_consecutive_discards: ClassVar[int] = 50

    def __init__(self, context: GenerationContext) -> None:
        self.context = context

    @property
    def max_attempts(self) -> int:
        """The consecutive attempts that may fail before the next strategy is tried."""
        return _MAX_SEARCH_ATTEMPTS

    @abstractmethod
    def generate_batch(self, max_count: int) -> list[Sample]:
        """Return as many samples as it is efficient to generate at once: 1 to `max_count`.

        Beam search instead returns its whole beam. A search may raise `UnmetOptionError`.
        """

    def stream_sample(self) -> Generator[str, None, Sample]:
        """Return one sample. If possible, first yield growing prefixes of its text."""
        yield from ()
        return self.generate_batch(1)[0]

    def propose_continuations(
        self, label_index: int | None, constraints: Sequence[AnyConstraint]
    ) -> Proposals:
        """Return the candidates for the first segment of a sample, for interactive suggestions.

        A strategy that does not search over segments has none.

        Args:
            label_index: The label to condition on.
            constraints: Additional constraints on the candidates.
        """
        return Proposals(self.context.create_state(label_index), hypotheses=[])


class TokenLevelStrategy(DecodingStrategy):
    """A strategy that decodes in one pass, with which a search can also complete a sample."""

    uses_effort = False
    max_consecutive_discards = 500

    @property
    def max_attempts(self) -> int:
        return (
            self.max_consecutive_discards
            if self.context.is_list_item
            else _MAX_TOKEN_LEVEL_ATTEMPTS
        )

    @abstractmethod
    def continue_hypothesis(
        self, start: HypothesisBatch, max_new_tokens: int
    ) -> FinishedHypothesis:
        """Return one continuation of the one-row batch `start`, of at most `max_new_tokens`."""
