"""The default generator."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from textgen.models.bilstm.config import BiLSTMConfig
from textgen.models.bilstm.inference import NumpyBiLSTM
from textgen.models.language_model import LanguageModel
from textgen.models.neural_lm import RecurrentLM
from textgen.options import validate_arguments
from textgen.storage.schema.generator import GeneratorHeader
from textgen.storage.schema.training import NETWORK_PREFIX
from textgen.storage.tensors import Tensors, extract_prefixed
from textgen.text.vocabulary import NEWLINE_ID, Vocabulary

if TYPE_CHECKING:
    from textgen.data.documents import Documents
    from textgen.data.in_memory import Source
    from textgen.models.training.options import TrainOptions
    from textgen.training.events import Callback
    from textgen.training.run import Run


class BiLSTMModel(LanguageModel):
    """A BiLSTM that is interpolated with Kneser-Ney n-grams and a neural cache."""

    @property
    def neural_lm(self) -> RecurrentLM:
        """The BiLSTM alone."""
        return cast(RecurrentLM, self.predictor.neural_lm)

    def keras(self) -> Any:
        """Return a copy of the network as a `keras.Model`, without the n-grams and the cache.

        It maps the ids from `encode` to next-token probabilities. If the model has labels, a second
        input gives each row's index into `labels`.
        """
        from textgen.training.backends import initialize_device

        initialize_device()  # selects the backend, so it must precede any import of Keras
        from textgen.models.bilstm.network import build_keras_model

        config = cast(BiLSTMConfig, self.config)
        return build_keras_model(config, self.weights, self.neural_lm.start_state)

    @validate_arguments()
    def encode(self, prompt: str) -> np.ndarray:
        """Return the (1, time) ids of the start state's context, a newline, and `prompt`."""
        context_ids = self.neural_lm.start_state[-1][0]  # (context_length,)
        prompt_ids = self.token_table.encode(prompt).token_ids
        return np.concatenate([context_ids, [NEWLINE_ID], prompt_ids])[None].astype(np.int32)

    @classmethod
    def load_training_documents(cls, sources: Sequence[Source], options: TrainOptions) -> Documents:
        from textgen.models.training.preprocessing import Preprocessor

        return Preprocessor(options).load_training_documents(sources)

    @classmethod
    def run_training(
        cls,
        sources: Sequence[Source],
        run: Run[TrainOptions],
        initial_model: Self | None,
        on_event: Callback,
    ) -> LanguageModel | None:
        from textgen.models.bilstm.task import BiLSTMTask
        from textgen.models.training.preprocessing import Preprocessor

        data = Preprocessor(run.options, initial_model, on_event).prepare(sources, run)
        return BiLSTMTask(cls, run, data, initial_model, on_event).train()

    def _add_variant_entries(self, header: GeneratorHeader, tensors: Tensors) -> None:
        tensors.update(self.neural_lm.serialize_start_state())

    @classmethod
    def _deserialize_neural_lm(
        cls, header: GeneratorHeader, tensors: Tensors, vocabulary: Vocabulary
    ) -> RecurrentLM:
        config = BiLSTMConfig.from_record(header["shape"])
        weights = extract_prefixed(NETWORK_PREFIX, tensors)
        config.validate_weights(weights)
        return RecurrentLM.from_tensors(NumpyBiLSTM(config, weights), tensors, len(vocabulary))
