"""The generator that the `textbook` preset trains."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from textgen.models.language_model import LanguageModel
from textgen.models.neural_lm import RecurrentLM
from textgen.models.textbook.config import TextbookConfig
from textgen.models.textbook.inference import NumpyTextbookRNN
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


class TextbookModel(LanguageModel):
    """A next-word classifier over the current line, with no n-grams, cache or copy guard."""

    preset: ClassVar[str | None] = "textbook"

    @property
    def neural_lm(self) -> RecurrentLM:
        """The network."""
        return cast(RecurrentLM, self.predictor.neural_lm)

    def keras(self) -> Any:
        """Return a copy of the network as a `keras.Model`, from `encode`'s ids to probabilities."""
        from textgen.training.backends import initialize_device

        initialize_device()  # selects the backend, so it must precede any import of Keras
        from textgen.models.textbook.network import build_keras_model

        return build_keras_model(cast(TextbookConfig, self.config), self.weights)

    @validate_arguments()
    def encode(self, prompt: str) -> np.ndarray:
        """Return the ids of the last line of `prompt`, left-padded to (1, window_size)."""
        window_size = self.config.window_size
        prompt_ids = self.token_table.encode(prompt).token_ids
        line_starts = np.flatnonzero(prompt_ids == NEWLINE_ID) + 1
        last_line_ids = np.split(prompt_ids, line_starts)[-1]
        padded_ids = np.pad(last_line_ids, (window_size, 0))[-window_size:]
        return padded_ids[None].astype(np.int32)

    @classmethod
    def load_training_documents(cls, sources: Sequence[Source], options: TrainOptions) -> Documents:
        from textgen.models.textbook.task import TextbookPreprocessor

        return TextbookPreprocessor(options).load_training_documents(sources)

    @classmethod
    def run_training(
        cls,
        sources: Sequence[Source],
        run: Run[TrainOptions],
        initial_model: Self | None,
        on_event: Callback,
    ) -> LanguageModel | None:
        from textgen.models.textbook.task import TextbookPreprocessor, TextbookTask

        data = TextbookPreprocessor(run.options, initial_model, on_event).prepare(sources, run)
        return TextbookTask(cls, run, data, initial_model, on_event).train()

    def _add_variant_entries(self, header: GeneratorHeader, tensors: Tensors) -> None:
        tensors.update(self.neural_lm.serialize_start_state())

    @classmethod
    def _deserialize_neural_lm(
        cls, header: GeneratorHeader, tensors: Tensors, vocabulary: Vocabulary
    ) -> RecurrentLM:
        config = TextbookConfig.from_record(header["shape"])
        weights = extract_prefixed(NETWORK_PREFIX, tensors)
        config.validate_weights(weights)
        return RecurrentLM.from_tensors(NumpyTextbookRNN(config, weights), tensors, len(vocabulary))
