"""A classifier as a scikit-learn estimator."""

import re
import tempfile
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from textgen.classify.options import ARCHITECTURES, ClassifyOptions, select_applicable_options
from textgen.classify.training import train
from textgen.data.in_memory import convert_to_strings
from textgen.data.labels import count_distinct_labels
from textgen.errors import TextgenError, validate_choice
from textgen.text.files import PathLike
from textgen.training.events import ignore_event

_NAME_PATTERN = r"[A-Za-z]+([ _/-][A-Za-z]+)*"


class InvalidInputError(TextgenError, ValueError):
    """A `TextgenError` that is also the `ValueError` that scikit-learn's users expect."""


@dataclass(eq=False, repr=False)
class TextClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of raw texts. It leaves nothing on disk.

    The parameters are those of `textgen.classify.train`, with `random_state` for `random_seed`.
    One that does not apply to `arch` is ignored, so that a grid search can span architectures.

    Attributes:
        classes_: The sorted labels.
        model_: The trained `Classifier`.
    """

    arch: str = ClassifyOptions.arch
    _: KW_ONLY
    level: str = ClassifyOptions.level
    keep_private: bool = ClassifyOptions.keep_private
    lower: bool = ClassifyOptions.lower
    strip_punctuation: bool = ClassifyOptions.strip_punctuation
    strip_html: bool = ClassifyOptions.strip_html
    spell: bool = ClassifyOptions.spell
    stop_words: bool = ClassifyOptions.stop_words
    lemmatise: bool = ClassifyOptions.lemmatise
    stem: bool = ClassifyOptions.stem
    language: str = ClassifyOptions.language
    encoder: PathLike = ClassifyOptions.encoder
    embeddings: PathLike | None = None
    train_embeddings: bool = False
    max_length: int | None = None
    max_vocabulary: int = ClassifyOptions.max_vocabulary
    epochs: int | None = None
    time: float | None = None
    units: int | None = None
    embedding_size: int | None = None
    layers: int | None = None
    dropout: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    optimizer: str | None = None
    device: str = ClassifyOptions.device
    precision: str = ClassifyOptions.precision
    # None also means the default. A `RandomState` supplies a new seed to each fit.
    random_state: int | np.random.RandomState | None = ClassifyOptions.random_seed

    def fit(self, X: Any, y: Any) -> Self:
        """Train on `X`, a list or a single column of texts, and their labels `y`."""
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, targets = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InvalidInputError("y has one class or none, but a classifier needs two or more.")
        texts = _convert_to_texts(X)
        class_names = _select_class_names(classes.tolist())
        labels = [class_names[target] for target in targets]
        with tempfile.TemporaryDirectory() as directory:
            try:
                options = self._build_train_options()
                model = train(
                    texts=texts, labels=labels, out=directory, on_event=ignore_event, **options
                )
            except TextgenError as error:
                raise InvalidInputError(error.message) from None
        self.classes_ = classes
        # The index in `classes_` of each of the model's classes. The model lacks a class whose
        # texts were all empty. Existing pickles depend on this attribute's name.
        self._columns = np.array([class_names.index(label) for label in model.labels])
        model.labels = classes[self._columns].tolist()
        model.strongest_words = dict(zip(model.labels, model.strongest_words.values(), strict=True))
        model.path = None
        self.model_ = model
        return self

    def _build_train_options(self) -> dict[str, Any]:
        validate_choice("arch", str(self.arch), ARCHITECTURES)
        options = select_applicable_options(self.get_params(), self.arch)
        seed = options.pop("random_state")
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(np.iinfo(np.int32).max)
        return options | {"random_seed": ClassifyOptions.random_seed if seed is None else seed}

    def predict(self, X: Any) -> np.ndarray:
        """Return a label for each text in `X`.

        As with `TunedThresholdClassifierCV`, it can be a rare class that is not the most probable.
        """
        check_is_fitted(self)
        probabilities = self.model_.probabilities(_convert_to_texts(X))
        y_pred = self.model_.decision_rule.select_classes(probabilities)
        return self.classes_[self._columns[y_pred]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return an array with a row for each text in `X` and a column for each of `classes_`."""
        check_is_fitted(self)
        texts = _convert_to_texts(X)
        probabilities = np.zeros((len(texts), len(self.classes_)))
        probabilities[:, self._columns] = self.model_.probabilities(texts)
        return probabilities

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        return tags


def _select_class_names(classes: list[Any]) -> list[Any]:
    """Return the label that `train` gets for each of `classes`.

    Names help the encoder, but `train` would merge "Pos" and "pos", and may clean other strings.
    So it gets class indices, unless the names are distinct words.
    """
    are_words = all(isinstance(name, str) and re.fullmatch(_NAME_PATTERN, name) for name in classes)
    if are_words and count_distinct_labels(classes) == len(classes):
        return classes
    return list(range(len(classes)))


def _convert_to_texts(X: Any) -> list[str]:
    """Accept a column, or a table with one column, which is what `ColumnTransformer` produces."""
    shape = getattr(X, "shape", ())
    is_table = len(shape) > 1
    if isinstance(X, str) or (is_table and shape[1:] != (1,)):
        raise InvalidInputError('X must be a list or one column of texts, such as frame["text"].')
    column = np.asarray(X, object)[:, 0] if is_table else X
    return list(convert_to_strings(column))
