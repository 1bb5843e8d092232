"""Train a language model on a text and generate from it, or train a text classifier.

    model = textgen.train("poems.txt")
    print(model.generate("The sea", temperature=0.8))

Importing this package imports neither TensorFlow nor NumPy: each name is imported on first use.
"""

import importlib
import time
from typing import TYPE_CHECKING, Any

from textgen.errors import Interrupted, TextgenError

if TYPE_CHECKING:
    from textgen import classify, corpus, embeddings, text
    from textgen.classify.model import Classifier
    from textgen.generation.config import Sampling
    from textgen.loading import load
    from textgen.models.export import export
    from textgen.models.language_model import LanguageModel
    from textgen.models.textbook.external import from_keras
    from textgen.models.train import train
    from textgen.models.training.options import TrainOptions
    from textgen.plotting import plot
    from textgen.storage.catalog import list_models
    from textgen.storage.removal import remove_model

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "Interrupted",
    "LanguageModel",
    "Sampling",
    "TextgenError",
    "TrainOptions",
    "classify",
    "corpus",
    "embeddings",
    "export",
    "from_keras",
    "list_models",
    "load",
    "plot",
    "remove_model",
    "text",
    "train",
]

IMPORTED_AT = time.monotonic()  # the command line measures its time limit from here

# The module that defines each lazily imported class and function.
_MODULE_BY_NAME = {
    "Classifier": "textgen.classify.model",
    "LanguageModel": "textgen.models.language_model",
    "Sampling": "textgen.generation.config",
    "TrainOptions": "textgen.models.training.options",
    "export": "textgen.models.export",
    "from_keras": "textgen.models.textbook.external",
    "list_models": "textgen.storage.catalog",
    "load": "textgen.loading",
    "plot": "textgen.plotting",
    "remove_model": "textgen.storage.removal",
    "train": "textgen.models.train",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name in _MODULE_BY_NAME:
        return getattr(importlib.import_module(_MODULE_BY_NAME[name]), name)
    if name in __all__:  # a submodule
        return importlib.import_module(f"textgen.{name}")
    raise AttributeError(f"module 'textgen' has no attribute {name!r}")
