"""`textgen.from_keras`, which generates text with a user's own Keras model."""

from typing import Any, NoReturn, cast

import numpy as np

from textgen.corpus import Corpus
from textgen.data.options import LoadOptions
from textgen.errors import ParameterError, TextgenError
from textgen.generation.profile import CorpusProfile
from textgen.messages import Message
from textgen.models.interpolation import InterpolatedLM, InterpolationConfig
from textgen.models.neural_cache import MIN_PROBABILITY
from textgen.models.neural_lm import RecurrentLM
from textgen.models.textbook.config import TextbookConfig
from textgen.models.textbook.inference import PrefixRNN
from textgen.models.textbook.model import TextbookModel
from textgen.storage.schema import GENERATOR

_PROBABILITY_SUM_TOLERANCE = 0.02  # a softmax in bfloat16 is within this


class KerasPrefixRNN(PrefixRNN):
    """The `NumpyRNN` of a Keras model that maps left-padded prefixes to probabilities.

    Its features are the prefixes themselves, so reading a prompt does not call the model.

    Args:
        config: Gives the vocabulary size and the prefix length.
        keras_model: The user's model.
    """

    def __init__(self, config: TextbookConfig, keras_model: Any) -> None:
        super().__init__(config, weights={})
        self.keras_model = keras_model

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        probabilities = self.keras_model.predict_on_batch(features.astype(np.int32))
        return np.log(np.maximum(np.asarray(probabilities, np.float32), MIN_PROBABILITY))

    def _encode_prefixes(self, prefix_ids: np.ndarray) -> np.ndarray:
        return prefix_ids


class ExternalModel(TextbookModel):
    """A user's Keras model, with the generation and evaluation methods of a `LanguageModel`."""

    def __repr__(self) -> str:
        return f"<textgen {self.profile.level}-level generator of {self.keras().name!r}>"

    @property
    def embedding(self) -> NoReturn:
        raise TextgenError("Read the embeddings of this model from the layers of keras().")

    def keras(self) -> Any:
        """Return the user's model itself, and not a copy."""
        return cast(KerasPrefixRNN, self.neural_lm.rnn).keras_model

    def info(self) -> dict[str, Any]:
        """Return what is known of the model without inspecting its layers."""
        return {
            "kind": GENERATOR,
            "level": self.profile.level,
            "vocabulary": len(self.vocabulary),
            "window": self.config.window_size,
            "parameters": self.keras().count_params(),
        }

    def to_checkpoint(self) -> NoReturn:
        raise _create_unsavable_error()

    def create_export_copy(self) -> NoReturn:
        raise _create_unsavable_error()


def from_keras(model: Any, corpus: Corpus) -> ExternalModel:
    """Wrap a Keras model, so that `generate`, `next_tokens` and `evaluate` work with it.

    Args:
        model: A `keras.Model` that maps (batch, prefix_length) left-padded token ids to
            (batch, vocab_size) probabilities. It is not copied, so further training takes effect.
        corpus: The corpus that it was trained on, from `textgen.corpus.load_corpus`.
    """
    if not isinstance(corpus, Corpus):
        message = Message("`corpus` must be the result of textgen.corpus.load_corpus().")
        raise ParameterError(message, "corpus", corpus)
    _validate_output(model, corpus)
    config = TextbookConfig(
        vocab_size=corpus.vocab_size,
        window_size=corpus.prefix_length,
        embedding_dim=0,  # these dimensions belong to the user's layers
        hidden_size=0,
    )
    rnn = KerasPrefixRNN(config, model)
    neural_lm = RecurrentLM(rnn, rnn.create_zero_state(1))
    profile = CorpusProfile(level=corpus.tokenizer.level, has_word_spaces=corpus.has_word_spaces)
    return ExternalModel(
        tokenizer=corpus.tokenizer,
        vocabulary=corpus.vocabulary,
        profile=profile,
        predictor=InterpolatedLM(neural_lm, None, InterpolationConfig(), profile),
        bloom_filter=None,
        report={},
        load_options=LoadOptions(raw=True),
    )


def _validate_output(model: Any, corpus: Corpus) -> None:
    """Run `model` on one example of `corpus`, and raise unless the result is a distribution."""

    def create_error(problem: str) -> ParameterError:
        message = Message(
            "`model` must be a Keras model that maps token ids of shape (batch, {prefix_length}) "
            "to probabilities of shape (batch, {vocab_size}), but {problem}",
            prefix_length=corpus.prefix_length,
            vocab_size=corpus.vocab_size,
            problem=problem,
        )
        return ParameterError(message, "model", model)

    if not hasattr(model, "predict_on_batch"):
        raise create_error(f"it is a {type(model).__name__}.")
    inputs, labels = corpus.select_examples(np.arange(1))
    try:
        outputs = np.asarray(model.predict_on_batch(inputs), np.float32)
    except ValueError as error:
        raise create_error(f"it failed on such an input: {error}") from error
    if outputs.shape != labels.shape:
        raise create_error(f"its output for a batch of 1 has shape {outputs.shape}.")
    if not (outputs.min() >= 0 and abs(outputs.sum() - 1) < _PROBABILITY_SUM_TOLERANCE):
        raise create_error('its output is not a distribution. End it with activation="softmax".')


def _create_unsavable_error() -> TextgenError:
    return TextgenError(
        "textgen cannot store the layers of your own Keras model. Save it with "
        'keras().save("model.keras"), and call from_keras() again after loading it.'
    )
