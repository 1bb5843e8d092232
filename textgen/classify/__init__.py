"""Text classification.

model = textgen.classify.train("reviews.csv")
print(model.predict("A fine dinner").label)
"""

from typing import TYPE_CHECKING, Any

from textgen.classify.cross_validation.audit import audit
from textgen.classify.cross_validation.comparison import compare
from textgen.classify.model import Classifier, Prediction, load
from textgen.classify.options import ClassifyOptions
from textgen.classify.training import train
from textgen.classify.zero_shot import from_labels
from textgen.errors import import_extra

if TYPE_CHECKING:
    from textgen.classify.estimator import TextClassifier as TextClassifier

__all__ = [
    "Classifier",
    "ClassifyOptions",
    "Prediction",
    "audit",
    "compare",
    "from_labels",
    "load",
    "train",
]


def __dir__() -> list[str]:
    return [*__all__, "TextClassifier"]


def __getattr__(name: str) -> Any:
    """Import `TextClassifier` lazily: scikit-learn is optional, and takes seconds to import."""
    if name != "TextClassifier":
        raise AttributeError(f"module 'textgen.classify' has no attribute {name!r}")
    import_extra("sklearn", "sklearn")
    from textgen.classify.estimator import TextClassifier

    return TextClassifier
