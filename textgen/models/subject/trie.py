"""A trie of the token sequences that spell a set of words."""

from collections.abc import Iterator, Sequence

import numpy as np

from textgen.generation.token_table import TokenTable
from textgen.generation.verse.lexicon import Lexicon

ROOT = 0


def encode_spellings(word: str, token_table: TokenTable) -> Iterator[list[int]]:
    """Yield the ids of `word`, in lower case and capitalized, after a space and a line break."""
    separators = ("",) if token_table.has_whole_word_tokens else (" ", "\n")
    for separator in separators:
        for spelling in dict.fromkeys([word, word.capitalize()]):
            if token_ids := token_table.encode_exactly(separator + spelling):
                yield token_ids


class WordTrie:
    """Follows generated tokens through the spellings of words. A node is a prefix of one.

    Args:
        words: Words of `lexicon`.
        token_table: The model's tokens.
        lexicon: The frequencies of words in the model's text.

    Attributes:
        inverse_frequencies: (word_count, node_count): one over the frequency of the node's letters
            at the start of a word, or 0 if the node is not a prefix of that word.
        is_complete: (word_count, node_count): whether the node is the whole word.
    """

    def __init__(self, words: Sequence[str], token_table: TokenTable, lexicon: Lexicon) -> None:
        self._children: list[dict[int, int]] = [{}]
        spellings = [
            (word_index, token_ids, self._insert_tokens(token_ids))
            for word_index, word in enumerate(words)
            for token_ids in encode_spellings(word, token_table)
        ]
        shape = (len(words), len(self._children))
        self.inverse_frequencies = np.zeros(shape, np.float32)
        self.is_complete = np.zeros(shape, bool)
        for word_index, token_ids, nodes in spellings:
            self.is_complete[word_index, nodes[-1]] = True
            prefix = ""
            for token_id, node in zip(token_ids, nodes, strict=True):
                prefix += token_table.token_texts[token_id].strip().lower()
                if prefix == words[word_index]:
                    self.inverse_frequencies[word_index, node] = 1 / lexicon.frequencies[prefix]
                elif prefix and (frequency := lexicon.sum_prefix_frequencies(prefix)):
                    self.inverse_frequencies[word_index, node] = 1 / frequency

    def get_edges(self, node: int) -> tuple[list[int], list[int]]:
        """Return the token ids that extend `node`, and the node that each leads to."""
        children = self._children[node]
        return list(children), list(children.values())

    def get_next_node(self, node: int, token_id: int) -> int:
        """Return the node after `token_id`, which extends `node`, starts a word or does neither."""
        return self._children[node].get(token_id) or self._children[ROOT].get(token_id, ROOT)

    def _insert_tokens(self, token_ids: list[int]) -> list[int]:
        """Return the node after each of `token_ids`."""
        nodes = [ROOT]
        for token_id in token_ids:
            children = self._children[nodes[-1]]
            if token_id not in children:
                children[token_id] = len(self._children)
                self._children.append({})
            nodes.append(children[token_id])
        return nodes[1:]
