"""Loading a saved generator or classifier."""

from typing import TYPE_CHECKING

from textgen.storage.runs import read_model
from textgen.storage.schema import GENERATOR
from textgen.text.files import PathLike

if TYPE_CHECKING:
    from textgen.classify.model import Classifier
    from textgen.models.language_model import LanguageModel


# The return type is quoted, so that `inspect.signature` works without importing either class.
def load(model: PathLike | None = None) -> "LanguageModel | Classifier":  # noqa: UP037
    """Load a `LanguageModel` or a `Classifier`.

    Args:
        model: The name of a model in `checkpoints/`, a run directory or a model file. None selects
            the newest model.
    """
    path, checkpoint = read_model(model)
    if checkpoint.kind == GENERATOR:
        from textgen.models.variants import deserialize_generator

        return deserialize_generator(checkpoint, path)
    from textgen.classify.model import Classifier

    return Classifier.from_checkpoint(checkpoint, path)
