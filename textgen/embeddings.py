"""The token embeddings of a generator or a neural classifier."""

from pathlib import Path

import numpy as np

from textgen.classify.model import Classifier
from textgen.classify.neural.scorer import NeuralScorer
from textgen.errors import ParameterError, TextgenError, validate_range
from textgen.messages import Message
from textgen.models.language_model import LanguageModel
from textgen.storage.files import validate_output_paths, write_atomically
from textgen.storage.runs import (
    EMBEDDINGS_DIRECTORY_NAME,
    METADATA_FILENAME,
    VECTORS_FILENAME,
    is_run_directory,
)
from textgen.text.encoding import normalize_text
from textgen.text.escapes import escape_spreadsheet_formula, escape_to_single_line
from textgen.text.files import PathLike
from textgen.text.tokenizers import is_word_token
from textgen.text.vocabulary import UNKNOWN_ID, Vocabulary

_MAX_NEIGHBOUR_COUNT = 1_000_000
_NORM_EPSILON = 1e-12


def near(model: LanguageModel | Classifier, word: str, count: int = 10) -> list[tuple[str, float]]:
    """Return the nearest neighbours of a token, as (token, cosine similarity) pairs.

    Args:
        model: A generator, or a classifier with a neural architecture.
        word: The token. If it is a word, its neighbours exclude punctuation.
        count: The maximum number of neighbours.
    """
    validate_range("count", count, 1, _MAX_NEIGHBOUR_COUNT)
    vocabulary, embeddings = _get_embeddings(model)
    query_token = _find_token(word, vocabulary, model)
    query_id = vocabulary.token_to_id[query_token]
    norms = np.linalg.norm(embeddings, axis=1, keepdims=True)
    unit_vectors = embeddings / (norms + _NORM_EPSILON)
    similarities = unit_vectors @ unit_vectors[query_id]  # (vocab_size,)

    words_only = is_word_token(query_token)
    neighbours = []
    for token_id in np.argsort(-similarities):
        token = vocabulary.tokens[token_id]
        if token_id in (UNKNOWN_ID, query_id) or (words_only and not is_word_token(token)):
            continue
        neighbours.append((token, float(similarities[token_id])))
        if len(neighbours) == count:
            break
    return neighbours


def export(
    model: LanguageModel | Classifier, out: PathLike | None = None, *, overwrite: bool = False
) -> Path:
    """Write vectors.tsv and metadata.tsv for the Embedding Projector, and return their directory.

    Args:
        model: A generator, or a classifier with a neural architecture.
        out: The output directory. The default is embeddings/ beside the model's file.
        overwrite: Whether to replace existing files. Those at the default path in a run directory
            are always replaced.
    """
    vocabulary, embeddings = _get_embeddings(model)
    model_directory = model.path.parent if model.path else Path()
    output_directory = model_directory / EMBEDDINGS_DIRECTORY_NAME if out is None else Path(out)
    vectors_path = output_directory / VECTORS_FILENAME
    metadata_path = output_directory / METADATA_FILENAME
    belongs_to_run = out is None and is_run_directory(model_directory)
    validate_output_paths(vectors_path, metadata_path, overwrite=overwrite or belongs_to_run)

    # Both files omit the unknown token, whose id is 0.
    metadata = "".join(f"{_format_metadata_cell(token)}\n" for token in vocabulary.tokens[1:])

    def write_both_files(staged_vectors_path: Path) -> None:
        """Nest the writes, so that neither file is replaced until both are complete."""
        np.savetxt(staged_vectors_path, embeddings[1:], fmt="%.6g", delimiter="\t")
        write_atomically(metadata_path, lambda path: path.write_text(metadata, "utf-8"))

    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        write_atomically(vectors_path, write_both_files)
    except OSError as error:
        message = Message(
            "Cannot write to {path}: {cause}. Change `out`.",
            path=output_directory,
            cause=error.strerror,
        )
        raise TextgenError(message) from None
    return output_directory


def _get_embeddings(model: LanguageModel | Classifier) -> tuple[Vocabulary, np.ndarray]:
    """Return the vocabulary, and the embeddings of shape (vocab_size, embedding_dim)."""
    if isinstance(model, LanguageModel):
        return model.vocabulary, model.embedding
    if isinstance(model.scorer, NeuralScorer):
        return model.scorer.vocabulary, model.scorer.weights["embedding"]
    message = Message(
        "{path} is a classifier with `arch={arch}`, which learns no embeddings. Set `model` to a "
        "generator, or to a neural classifier such as one with `arch=pool`.",
        path=model.path,
        arch=model.arch,
    )
    raise ParameterError(message, "model", model)


def _find_token(word: str, vocabulary: Vocabulary, model: LanguageModel | Classifier) -> str:
    """Return the first spelling of `word` that is in `vocabulary`."""
    word = normalize_text(word)
    spellings = [word, word.lower(), word.capitalize(), f" {word}"]  # subwords include the space
    if isinstance(model, Classifier):
        spellings.append(model.preprocessor.standardiser(word))
    for spelling in spellings:
        if spelling in vocabulary:
            return spelling
    message = f"The model has no token {word!r}. Choose one from its training text."
    raise ParameterError(message, "word", word)


def _format_metadata_cell(token: str) -> str:
    cell = escape_to_single_line(token).replace(" ", "␣")
    # The Projector skips blank lines, and in a spreadsheet an opening quote joins later lines.
    if cell.isspace() or cell.startswith('"'):
        return ascii(cell)
    return escape_spreadsheet_formula(cell)
