"""The turns of a training text, and lookups of how a speaker replied in it."""

import heapq
import json
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from textgen.text.patterns import UNSPACED_CHARACTER_PATTERN

MAX_TRANSCRIPT_CHARACTERS = 10_000_000
_MIN_SIMILARITY = 0.3


class Turn(NamedTuple):
    """A message or a speech. `speaker` is empty if it is unknown."""

    speaker: str
    text: str


class Exchange(NamedTuple):
    """A turn, and the turn of another speaker that follows it."""

    message: Turn
    reply: Turn


def split_terms(text: str) -> tuple[str, ...]:
    """Return the case-folded words of `text` or, if it has none, its other symbols."""
    spaced_text = re.sub(UNSPACED_CHARACTER_PATTERN, r" \g<0> ", text.casefold())
    words = re.findall(r"\w+", re.sub("['’]", "", spaced_text))
    return tuple(words or text.split())


class ReplyIndex:
    """An inverted index of one speaker's `exchanges`, by the terms of their messages."""

    def __init__(self, exchanges: Iterable[Exchange]) -> None:
        self._exchanges_by_terms: dict[tuple[str, ...], list[Exchange]] = defaultdict(list)
        for exchange in exchanges:
            self._exchanges_by_terms[split_terms(exchange.message.text)].append(exchange)
        self._messages = list(self._exchanges_by_terms)
        self._indices_by_term: dict[str, list[int]] = defaultdict(list)
        for index, terms in enumerate(self._messages):
            for term in set(terms):
                self._indices_by_term[term].append(index)

    @cached_property
    def usual_partner(self) -> str | None:
        """The speaker who was replied to most often."""
        counts = Counter(
            exchange.message.speaker
            for exchanges in self._exchanges_by_terms.values()
            for exchange in exchanges
        )
        return max(counts, key=counts.__getitem__, default=None)

    def find_only_reply(self, message: str) -> str | None:
        """Return the reply to `message` if it never varied, apart from case and punctuation."""
        exchanges = self._exchanges_by_terms.get(split_terms(message), [])
        reply_counts = Counter(exchange.reply.text for exchange in exchanges)
        if len(set(map(split_terms, reply_counts))) != 1:
            return None
        return max(reply_counts, key=reply_counts.__getitem__)

    def find_similar_exchanges(self, message: str, max_count: int) -> list[Exchange]:
        """Return up to `max_count` exchanges whose messages resemble `message`, the closest last.

        Similarity is the cosine of IDF-weighted sets of terms.
        """
        query_terms = dict.fromkeys(split_terms(message))
        dot_products: dict[int, float] = defaultdict(float)
        for term in query_terms:
            squared_weight = self._compute_squared_weight(term)
            for index in self._indices_by_term.get(term, ()):
                dot_products[index] += squared_weight
        query_norm = self._compute_norm(query_terms)
        scored_indices = (
            (dot_product / (query_norm * self._norms[index]), index)
            for index, dot_product in dot_products.items()
        )
        exchanges: list[Exchange] = []
        for similarity, index in heapq.nlargest(max_count, scored_indices):
            if similarity >= _MIN_SIMILARITY:
                counts = Counter(self._exchanges_by_terms[self._messages[index]])
                exchanges += (exchange for exchange, _ in counts.most_common(max_count))
        return exchanges[:max_count][::-1]

    @cached_property
    def _norms(self) -> list[float]:
        return [self._compute_norm(dict.fromkeys(terms)) for terms in self._messages]

    def _compute_norm(self, distinct_terms: Iterable[str]) -> float:
        return math.sqrt(sum(map(self._compute_squared_weight, distinct_terms)))

    def _compute_squared_weight(self, term: str) -> float:
        message_count = len(self._indices_by_term.get(term, ()))
        return math.log(1 + len(self._messages) / (1 + message_count)) ** 2


class Transcript:
    """The turns of a training text, as it was loaded and masked. They are decoded on first use.

    Args:
        compressed_turns: A JSON list of `[speaker, text]` pairs, compressed with zlib, as uint8.
    """

    def __init__(self, compressed_turns: np.ndarray) -> None:
        self.compressed_turns = compressed_turns
        self._index_by_speaker: dict[str, ReplyIndex] = {}

    @classmethod
    def from_turns(cls, turns: Sequence[Turn]) -> Transcript:
        """Create the transcript of `turns`."""
        encoded_turns = json.dumps(turns, ensure_ascii=False).encode(errors="replace")
        return cls(np.frombuffer(zlib.compress(encoded_turns), np.uint8))

    @cached_property
    def turns(self) -> list[Turn]:
        """All turns, in order."""
        return list(map(Turn._make, json.loads(zlib.decompress(self.compressed_turns.tobytes()))))

    @cached_property
    def exchanges(self) -> list[Exchange]:
        """Each pair of consecutive turns by two known speakers."""
        return [
            Exchange(message, reply)
            for message, reply in pairwise(self.turns)
            if message.speaker and reply.speaker and message.speaker != reply.speaker
        ]

    def get_reply_index(self, speaker: str) -> ReplyIndex:
        """Return the index of the exchanges in which `speaker` replies."""
        if speaker not in self._index_by_speaker:
            exchanges = (item for item in self.exchanges if item.reply.speaker == speaker)
            self._index_by_speaker[speaker] = ReplyIndex(exchanges)
        return self._index_by_speaker[speaker]


def select_latest_turns(turns: Sequence[Turn]) -> Sequence[Turn]:
    """Return as many of the last `turns` as fit in `MAX_TRANSCRIPT_CHARACTERS`."""
    total_lengths = accumulate(len(turn.text) for turn in reversed(turns))
    kept_count = sum(length <= MAX_TRANSCRIPT_CHARACTERS for length in total_lengths)
    return turns[len(turns) - kept_count :]
