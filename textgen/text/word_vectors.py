"""Pretrained word vectors, in the text format of GloVe or word2vec."""

from collections.abc import Container
from itertools import chain

import numpy as np

from textgen.errors import TextgenError
from textgen.messages import Message
from textgen.text.files import PathLike, open_binary
from textgen.text.streams import iter_line_blocks


def read_word_vectors(
    path: PathLike, words: Container[str], frequent_word_count: int = 0
) -> dict[str, np.ndarray]:
    """Return a float32 vector of shape (embedding_dim,) for each selected word in a file.

    Args:
        path: The file. Each line has a word and then its vector.
        words: The words to select. The file must contain at least one of them.
        frequent_word_count: Also select this many words from the start of the file, which is
            sorted by descending frequency.
    """
    vectors: dict[str, np.ndarray] = {}
    embedding_dim = 0  # unknown until the first vector
    with open_binary(path) as stream:
        lines = chain.from_iterable(iter_line_blocks(stream, str(path), encoding=None))
        for line_number, line in enumerate(lines, 1):
            word = line.replace("\t", " ", 1).partition(" ")[0]
            is_selected = word in words or len(vectors) < frequent_word_count
            if embedding_dim and (not is_selected or word in vectors):
                continue
            values = line[len(word) :].split()
            if not embedding_dim:
                is_word2vec_header = len(values) == 1 and word.isdigit()
                if not values or is_word2vec_header:
                    continue
                embedding_dim = len(values)
            word_has_spaces = len(values) > embedding_dim  # true of a few words in GloVe
            if word_has_spaces or not line.strip():
                continue
            try:
                vector = np.array(values, np.float32).reshape(embedding_dim)
                vectors[word] = np.asarray_chkfinite(vector)
            except ValueError:
                message = Message(
                    "{path}, line {line_number}: expected a word and then {embedding_dim} "
                    "numbers. `embeddings` must be a GloVe or word2vec file in text format.",
                    path=path,
                    line_number=line_number,
                    embedding_dim=embedding_dim,
                )
                raise TextgenError(message) from None
    if not any(word in words for word in vectors):
        raise TextgenError(f"{path} has no vector for any word in the training data.")
    return vectors
