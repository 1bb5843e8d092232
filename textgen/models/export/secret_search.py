"""Finding the private strings that a model has learned, without access to its training text.

A model has learned some if it was trained with `keep_private`, or by a release that masked fewer.
The passages around n-grams that could belong to one are reconstructed by a beam search through the
n-gram graph, which the Bloom filter guides. Those passages are then redacted like any other text.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, batched, pairwise, starmap
from typing import NamedTuple

import numpy as np

from textgen.data.cleaning.redaction import find_answer_spans, find_private_spans
from textgen.data.cleaning.redaction.anchors import LABEL_PREFIXES_BY_BIGRAM, NON_ASCII_LABELS
from textgen.data.cleaning.redaction.spans import TEXT_SEPARATOR, Category
from textgen.data.token_sequence import concatenate_ranges
from textgen.generation.constraints.bloom_filter import get_bits, hash_ngrams
from textgen.models.chat.transcript import Exchange
from textgen.models.language_model import LanguageModel
from textgen.models.ngram.structure import NGramGraph, build_ngram_graph
from textgen.text.tokenizers import NEWLINE
from textgen.text.vocabulary import NEWLINE_ID, REDACTION_MARK

_MIN_SEED_DIGITS = 5
_MAX_TOTAL_BEAM_WIDTH = 100_000  # beams are narrower if there are many seeds
_MAX_BATCH_PATHS = 10_000
_MAX_SUCCESSORS = 64


class _SearchLimits(NamedTuple):
    tokens_before_seed: int
    tokens_after_seed: int
    beam_width: int


# An n-gram of words is nearly unambiguous. The subwords of a secret are mostly single characters.
_WORD_LIMITS = _SearchLimits(tokens_before_seed=10, tokens_after_seed=20, beam_width=8)
_CHARACTER_LIMITS = _SearchLimits(tokens_before_seed=40, tokens_after_seed=80, beam_width=64)


class LearnedSecret(NamedTuple):
    """A private string in a passage of the training text.

    Attributes:
        prompt: The text before it on its line.
        text: The string.
        token_ids: The tokens of the passage.
        token_range: The indices of those that overlap the string.
        exchange: The messages, if the passage is a reply in a model's transcript.
    """

    prompt: str
    text: str
    token_ids: np.ndarray
    token_range: slice
    exchange: Exchange | None = None


def find_learned_secrets(model: LanguageModel) -> list[LearnedSecret]:
    """Return the private strings in the n-grams and the replies of `model`."""
    return [*_find_secrets_in_ngrams(model), *_find_secrets_in_replies(model)]


def _find_secrets_in_replies(model: LanguageModel) -> Iterator[LearnedSecret]:
    """Search the transcript, where a question can show that its answer is private."""
    exchanges = list(dict.fromkeys(model.transcript.exchanges)) if model.transcript else []
    questions = [exchange.message.text for exchange in exchanges]
    answers = [exchange.reply.text for exchange in exchanges]
    for index, span in find_answer_spans(questions, answers):
        passage = NEWLINE + answers[index] + NEWLINE
        tokens = model.tokenizer.tokenize(passage)
        yield LearnedSecret(
            prompt=answers[index][: span.start].rpartition(NEWLINE)[2],
            text=answers[index][span.start : span.end],
            token_ids=model.vocabulary.encode(tokens),
            token_range=_find_token_range(model, tokens, span.start + 1, span.end + 1),
            exchange=exchanges[index],
        )


def _find_secrets_in_ngrams(model: LanguageModel) -> list[LearnedSecret]:
    """Return each private string once for each distinct context."""
    ngram_lm = model.predictor.ngram_lm
    if ngram_lm is None:
        return []
    graph = build_ngram_graph(ngram_lm)
    seeds = _find_seeds(model, graph)
    if not seeds:
        return []
    limits = _WORD_LIMITS if model.profile.is_word_level else _CHARACTER_LIMITS
    beam_width = int(np.clip(_MAX_TOTAL_BEAM_WIDTH // len(seeds), 1, limits.beam_width))
    forward_search = _PathSearch(model, graph, is_forward=True)
    backward_search = _PathSearch(model, graph, is_forward=False)

    secret_by_context = {}
    for batch in batched(seeds, _MAX_BATCH_PATHS // beam_width, strict=False):
        edges = np.array(batch)
        passages, seed_indices = forward_search.extend(
            graph.token_ids[edges], edges, limits.tokens_after_seed, beam_width
        )
        # Each passage is now long enough for the Bloom filter to select its previous token.
        passages, _ = backward_search.extend(
            passages, edges[seed_indices], limits.tokens_before_seed, beam_width=1
        )
        for secret in _find_secrets_in_passages(model, passages):
            start = max(0, secret.token_range.start - ngram_lm.order + 1)
            context_ids = secret.token_ids[start : secret.token_range.stop + ngram_lm.order - 1]
            secret_by_context[context_ids.tobytes()] = secret
    return list(secret_by_context.values())


def count_distinct_secrets(secrets: Iterable[LearnedSecret]) -> int:
    """Return the number of distinct texts in `secrets`, without those that a passage truncated."""
    texts = sorted({secret.text for secret in secrets})
    return sum(not next_text.startswith(text) for text, next_text in pairwise([*texts, ""]))


def _find_seeds(model: LanguageModel, graph: NGramGraph) -> list[int]:
    """Return the edges whose text has an @, many digits, digits among letters, or a label."""
    order = graph.token_ids.shape[1]
    ascii_prefixes = [prefix for group in LABEL_PREFIXES_BY_BIGRAM.values() for prefix in group]
    # An n-gram has at least `order` characters.
    labels = {re.escape(label[:order]) for label in (*ascii_prefixes, *NON_ASCII_LABELS)}
    digit_count = min(_MIN_SEED_DIGITS, order)
    patterns = ["@", rf"\d(?:\D*\d){{{digit_count - 1}}}", r"\d[a-z]|[a-z]\d", *labels]
    seed_pattern = re.compile("|".join(patterns))
    lowercase_tokens = np.array([token.lower() for token in model.vocabulary.tokens], object)
    texts = map("".join, zip(*lowercase_tokens[graph.token_ids.T], strict=True))
    return [edge for edge, text in enumerate(texts) if seed_pattern.search(text)]


class _PathSearch:
    """Extends passages along the edges of an n-gram graph.

    Args:
        model: The model whose Bloom filter, if any, tells the true paths from the others.
        graph: Its n-grams.
        is_forward: Whether to add tokens at the end of a passage, and not at its start.
    """

    def __init__(self, model: LanguageModel, graph: NGramGraph, is_forward: bool) -> None:
        self._model = model
        self._is_forward = is_forward
        source_nodes = graph.prefix_nodes if is_forward else graph.suffix_nodes
        target_nodes = graph.suffix_nodes if is_forward else graph.prefix_nodes
        self._added_token_ids = graph.token_ids[:, -1 if is_forward else 0]
        # The edges that can follow an edge are a range of `_sorted_edges`.
        self._sorted_edges = source_nodes.argsort(kind="stable")
        sorted_nodes = source_nodes[self._sorted_edges]
        self._successor_starts = sorted_nodes.searchsorted(target_nodes)
        successor_ends = sorted_nodes.searchsorted(target_nodes, "right")
        self._successor_counts = successor_ends - self._successor_starts

    def extend(
        self, passages: np.ndarray, edges: np.ndarray, token_count: int, beam_width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the extended passages, and the index of the one that each extends.

        Args:
            passages: Token ids, with shape (passage_count, length).
            edges: The edge at the end of each passage that is extended.
            token_count: How many tokens to add. A path that ends is padded with newlines.
            beam_width: The maximum number of results for each passage.
        """
        origins = np.arange(len(passages))
        miss_counts = np.zeros(len(passages), int)
        costs = np.zeros(len(passages))  # the negative log-probability of a uniform random walk
        for _ in range(token_count):
            successor_counts = self._successor_counts[edges]
            branch_counts = successor_counts.clip(1, _MAX_SUCCESSORS)
            parents = np.arange(len(edges)).repeat(branch_counts)
            has_successor = successor_counts[parents] > 0
            successor_indices = concatenate_ranges(self._successor_starts[edges], branch_counts)
            successors = self._sorted_edges.take(successor_indices, mode="clip")
            token_ids = np.where(has_successor, self._added_token_ids[successors], NEWLINE_ID)

            is_miss = has_successor & self._mark_misses(passages, parents, token_ids)
            miss_counts = miss_counts[parents] + is_miss
            costs = (costs + np.log(branch_counts))[parents]
            kept = _select_paths(origins[parents], miss_counts, costs, beam_width)

            passages = self._append(passages[parents[kept]], token_ids[kept])
            edges = np.where(has_successor, successors, edges[parents])[kept]
            origins = origins[parents[kept]]
            miss_counts = miss_counts[kept]
            costs = costs[kept]
        return passages, origins

    def _append(self, passages: np.ndarray, token_ids: np.ndarray) -> np.ndarray:
        columns = [passages, token_ids] if self._is_forward else [token_ids, passages]
        return np.column_stack(columns)

    def _mark_misses(
        self, passages: np.ndarray, parents: np.ndarray, token_ids: np.ndarray
    ) -> np.ndarray:
        """Return whether the Bloom filter rules out adding `token_ids` to `passages[parents]`."""
        is_miss = np.zeros(len(parents), bool)
        bloom_filter = self._model.bloom_filter
        if bloom_filter is None:
            return is_miss
        size = bloom_filter.ngram_size
        nearest_tokens = passages[:, -size:] if self._is_forward else passages[:, :size]
        windows = self._append(nearest_tokens[parents], token_ids)
        symbols = self._model.token_table.symbols
        lengths = symbols.lengths[windows].sum(1)
        is_testable = lengths >= size
        if is_testable.any():
            offsets = lengths.cumsum() - (size if self._is_forward else lengths)
            hashes = hash_ngrams(symbols[windows.ravel()], size)[offsets[is_testable]]
            is_miss[is_testable] = get_bits(bloom_filter.symbol_bits, hashes) == 0
        return is_miss


def _select_paths(
    origins: np.ndarray, miss_counts: np.ndarray, costs: np.ndarray, beam_width: int
) -> np.ndarray:
    """Return the indices of each origin's cheapest paths, among those with its fewest misses."""
    order = np.lexsort((costs, miss_counts, origins))
    group_starts = origins[order].searchsorted(origins[order])
    is_in_beam = np.arange(len(order)) - group_starts < beam_width
    return order[is_in_beam & (miss_counts[order] == miss_counts[order[group_starts]])]


def _find_secrets_in_passages(
    model: LanguageModel, passages: np.ndarray
) -> Iterator[LearnedSecret]:
    tokens = np.array([REDACTION_MARK, *model.vocabulary.tokens[1:]], object)
    texts = [model.tokenizer.detokenize(tokens[token_ids]) for token_ids in passages]
    offsets = np.cumsum([0, *(len(text) + len(TEXT_SEPARATOR) for text in texts)])
    for span in find_private_spans(TEXT_SEPARATOR.join(texts)):
        index = int(offsets.searchsorted(span.start, "right")) - 1
        text = texts[index]
        start = span.start - offsets[index]
        end = span.end - offsets[index]
        if span.category is Category.PASSWORD and end == len(text):
            continue  # it may be a truncated word, as in "the password is incor"
        yield LearnedSecret(
            prompt=text[:start].rpartition(NEWLINE)[2],
            text=text[start:end],
            token_ids=passages[index].copy(),
            token_range=_find_token_range(model, tokens[passages[index]], start, end),
        )


def _find_token_range(model: LanguageModel, tokens: Iterable[str], start: int, end: int) -> slice:
    """Return the indices of those `tokens` that overlap the characters from `start` to `end`."""
    pieces = starmap(model.tokenizer.render_token, pairwise([NEWLINE, *tokens]))
    token_ends = np.array(list(accumulate(map(len, pieces))))
    first_token, last_token = token_ends.searchsorted([start, end - 1], "right").tolist()
    return slice(first_token, last_token + 1)
