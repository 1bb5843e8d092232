"""An interpolated modified Kneser-Ney language model (Chen and Goodman, 1998).

The n-grams are stored as a trie in flat arrays. Node 0 is the empty context, and node 1 + t is the
unigram of token t. A node's key is `parent_node * vocab_size + last_token_id`, and nodes are
numbered in key order. A binary search therefore follows an edge, and siblings are contiguous.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from textgen.data.token_sequence import TokenSequence, concatenate_ranges
from textgen.generation.batch_ops import PerRow
from textgen.models.ngram.single_row import Booster, Boosts, SingleRowDecoder, Trie
from textgen.text.vocabulary import NEWLINE_ID


@dataclass(frozen=True, eq=False)
class KneserNeyLM:
    """An n-gram `Predictor`.

    Its state has shape (batch_size, order - 1). Column i is the node of the last i + 1 tokens.

    Attributes:
        keys: The key of each node.
        discounted_probabilities: For each node, the discounted probability of its last token
            given its parent.
        backoff_weights: For each node as a context, the weight of the next shorter context.
        order: The length of the longest n-grams.
        vocab_size: The number of token ids.
        singleton_discounts: The discount of an n-gram with count 1, for each length from 2. It is
            empty if the discounts are unknown.
    """

    keys: np.ndarray
    discounted_probabilities: np.ndarray
    backoff_weights: np.ndarray
    order: int
    vocab_size: int
    singleton_discounts: Sequence[float] = ()

    def __post_init__(self) -> None:
        lengths = {len(self.keys), len(self.discounted_probabilities), len(self.backoff_weights)}
        if len(lengths) > 1 or len(self.keys) <= self.vocab_size:
            raise ValueError("the lengths of its n-gram arrays are inconsistent")

    @property
    def ngram_count(self) -> int:
        """The number of n-grams of two or more tokens."""
        return len(self.keys) - self.vocab_size - 1

    @cached_property
    def unigram_probabilities(self) -> np.ndarray:
        """The lowest-order distribution, with shape (vocab_size,)."""
        return self.discounted_probabilities[1 : self.vocab_size + 1]

    def prefill(self, token_ids: np.ndarray, label_index: int | None = None) -> np.ndarray:
        """Return the one-row state after a newline and `token_ids`. `label_index` is ignored."""
        context_length = self.order - 1
        state = np.full((1, context_length), self._unseen_node)
        for token_id in np.append(NEWLINE_ID, token_ids)[-context_length:, None]:
            state = self.decode_step(state, token_id)
        return state

    def decode_step(self, state: np.ndarray, token_ids: np.ndarray) -> np.ndarray:
        """Return `state` advanced by `token_ids`, of shape (batch_size,)."""
        if len(state) == 1:
            return np.array([self._single_row.append_token(state.tolist()[0], token_ids.item())])
        parent_nodes = np.zeros_like(state)  # the parent of a unigram is node 0
        parent_nodes[:, 1:] = state[:, :-1]
        return self._find_child_nodes(parent_nodes, token_ids[:, None])

    def reorder_state(self, state: np.ndarray, row_indices: np.ndarray) -> np.ndarray:
        """Return the rows `row_indices` of `state`."""
        return state[row_indices]

    def predict(self, state: np.ndarray, familiarity: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the next-token probabilities for `state`, and a copy. `familiarity` is ignored."""
        probabilities = np.zeros((len(state), self.vocab_size), np.float32)
        self.add_probabilities(probabilities, state, 1.0)
        return probabilities, probabilities.copy()

    def add_probabilities(self, totals: np.ndarray, state: np.ndarray, weights: PerRow) -> Booster:
        """Add the weighted next-token probabilities for `state` to `totals`, in place.

        Args:
            totals: (batch_size, vocab_size).
            state: (batch_size, order - 1).
            weights: (batch_size, 1), or a scalar.

        Returns:
            A function that boosts the scores of the successors of the contexts in `state`.
        """
        if len(state) == 1:
            contexts = tuple(state.tolist()[0])
            return self._single_row.add_probabilities(totals, contexts, weights)
        unigram_weights, flat_indices, probabilities, successor_counts = self._gather_successors(
            state
        )
        totals += self.unigram_probabilities * (unigram_weights * weights)
        if isinstance(weights, np.ndarray):
            weights = weights.repeat(self.order - 1).repeat(successor_counts)
        np.add.at(totals.ravel(), flat_indices, probabilities * weights)
        return partial(_boost_successors, flat_indices, successor_counts)

    def score_sequence(self, sequence: TokenSequence, is_list: bool) -> np.ndarray:
        """Return the probability of each token of `sequence`, line by line if `is_list`."""
        token_ids = np.append(NEWLINE_ID, sequence.token_ids).astype(np.int64)
        previous_ids = token_ids[:-1]
        target_ids = token_ids[1:]
        probabilities = self.discounted_probabilities[target_ids + 1]
        context_nodes = previous_ids + 1
        for _ in range(self.order - 1):  # each iteration lengthens the contexts by one token
            nodes = self._find_child_nodes(context_nodes, target_ids)
            # Compare keys, because `_unseen_node` can also be a true match.
            is_found = self.keys[nodes] == context_nodes * self.vocab_size + target_ids
            backed_off = self.backoff_weights[context_nodes] * probabilities
            probabilities = self.discounted_probabilities[nodes] * is_found + backed_off
            context_nodes = np.append(self._unseen_node, nodes[:-1])
            if is_list:
                context_nodes[previous_ids == NEWLINE_ID] = self._unseen_node
        return probabilities

    def get_successors(self, node: int) -> np.ndarray:
        """Return the ids of the tokens that followed the context `node` in training."""
        trie = self._trie
        return trie.last_token_ids[trie.child_offsets[node] : trie.child_offsets[node + 1]]

    def _find_child_nodes(self, parent_nodes: np.ndarray, token_ids: np.ndarray) -> np.ndarray:
        query_keys = parent_nodes * self.vocab_size + token_ids
        child_nodes = self.keys.searchsorted(query_keys)
        child_nodes[self.keys.take(child_nodes, mode="clip") != query_keys] = self._unseen_node
        return child_nodes

    def _gather_successors(
        self, state: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the unigram weights, and the successors' flat indices, probabilities, counts."""
        child_offsets, child_counts, last_token_ids, *_ = self._trie
        # Column i is the weight of the context of length i: the product of the backoff weights of
        # all longer contexts.
        context_weights = np.ones((len(state), self.order), np.float32)  # (batch_size, order)
        longest_first = self.backoff_weights.take(state)[:, ::-1]
        np.multiply.accumulate(longest_first, 1, out=context_weights[:, -2::-1])

        successor_counts = child_counts.take(state).ravel()  # (batch_size * (order - 1),)
        nodes = concatenate_ranges(child_offsets.take(state).ravel(), successor_counts)
        token_ids = last_token_ids.take(nodes)
        successor_weights = context_weights[:, 1:].repeat(successor_counts)
        probabilities = successor_weights * self.discounted_probabilities.take(nodes)
        row_offsets = np.arange(len(state)).repeat(self.order - 1) * self.vocab_size
        flat_indices = token_ids + row_offsets.repeat(successor_counts)
        return context_weights[:, :1], flat_indices, probabilities, successor_counts

    @cached_property
    def _unseen_node(self) -> int:
        """Represents any n-gram that is not in the trie: the last node has no children either."""
        return len(self.keys) - 1

    @cached_property
    def _trie(self) -> Trie:
        parent_nodes, last_token_ids = np.divmod(self.keys, self.vocab_size)
        child_counts = np.bincount(parent_nodes[1:], minlength=len(self.keys))
        return Trie(
            child_offsets=np.append(1, child_counts).cumsum(),
            child_counts=child_counts,
            last_token_ids=last_token_ids,
            discounted_probabilities=self.discounted_probabilities,
            backoff_weights=self.backoff_weights,
        )

    @cached_property
    def _single_row(self) -> SingleRowDecoder:
        return SingleRowDecoder(self._trie, self._unseen_node)


def _boost_successors(
    flat_indices: np.ndarray, successor_counts: np.ndarray, scores: np.ndarray, boosts: Boosts
) -> None:
    """Multiply `scores` at `flat_indices`, which has `successor_counts` elements per context."""
    multipliers = np.array(boosts * len(scores), np.float32).repeat(successor_counts)
    np.multiply.at(scores.ravel(), flat_indices, multipliers)
