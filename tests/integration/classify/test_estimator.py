"""`TextClassifier` with scikit-learn's tools."""

import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import InputTags
from sklearn.utils.estimator_checks import estimator_checks_generator

from tests.integration.classify.datasets import REVIEWS
from textgen.classify import TextClassifier
from textgen.errors import TextgenError

# The names of scikit-learn's checks that only make sense for numeric matrices.
MATRIX_CHECK_PATTERN = (
    "features|sparse|dtype_object|empty_data|nan_inf|1d|array_api|classifiers_train"
)


def test_cross_validation_ignores_an_option_of_another_architecture():
    estimator = TextClassifier(epochs=3)
    scores = cross_val_score(estimator, REVIEWS["text"], REVIEWS["label"], cv=2, scoring="roc_auc")
    assert scores.min() > 0.7


def test_the_best_pipeline_of_a_grid_search_can_be_pickled():
    select_text = make_column_transformer(("passthrough", ["text"]))
    pipeline = make_pipeline(select_text, TextClassifier(epochs=3))
    grid = {"textclassifier__arch": ["nb", "linear"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(REVIEWS, REVIEWS["label"])
    unpickled = pickle.loads(pickle.dumps(search.best_estimator_))
    assert unpickled.score(REVIEWS, REVIEWS["label"]) > 0.9
    assert unpickled[-1].model_.labels == ["negative", "positive"]


def test_fit_leaves_no_files():
    TextClassifier().fit(REVIEWS["text"], REVIEWS["label"])
    assert list(Path().iterdir()) == []


def test_a_class_with_only_empty_texts_gets_zero_probability():
    estimator = TextClassifier().fit(["sea", "", "cow"], ["A", "a", "b"])
    assert estimator.predict(["cow"]).tolist() == ["b"]
    assert estimator.predict_proba(["cow"])[0, 1] == 0


def test_fit_rejects_several_columns():
    with pytest.raises(TextgenError, match="one column"):
        TextClassifier().fit(REVIEWS, REVIEWS["label"])


@pytest.mark.parametrize("parameters", [{"arch": "x"}, {"arch": None}, {"level": "x"}])
def test_fit_raises_a_value_error_that_names_an_invalid_parameter(parameters):
    with pytest.raises(ValueError, match=f"`{next(iter(parameters))}` must be one of"):
        TextClassifier(**parameters).fit(["sea", "cow"], ["a", "b"])


def test_a_random_state_instance_determines_the_model():
    first, second, third = (
        TextClassifier(random_state=np.random.RandomState(seed))
        .fit(REVIEWS["text"][:60], REVIEWS["label"][:60])
        .predict_proba(["A fine dinner"])
        .tolist()
        for seed in (1, 1, 2)
    )
    assert first == second
    assert first != third


def format_as_texts(X):
    return [
        " ".join(f"f{column}v{int(2 * value + 99)}" for column, value in enumerate(row))
        for row in np.asarray(X)
    ]


class NumericAdapter(TextClassifier):
    """Converts numbers to words, because scikit-learn's checks pass only numbers."""

    def fit(self, X, y):
        return super().fit(format_as_texts(X), y)

    def predict(self, X):
        return super().predict(format_as_texts(X))

    def predict_proba(self, X):
        return super().predict_proba(format_as_texts(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags = InputTags()
        return tags


def test_the_estimator_passes_scikit_learns_checks():
    check_count = 0
    with warnings.catch_warnings(action="ignore"):
        for estimator, check in estimator_checks_generator(NumericAdapter("nb")):
            if not re.search(MATRIX_CHECK_PATTERN, check.func.__name__):
                check(estimator)
                check_count += 1
    assert check_count > 30
