"""A trained classifier. Pickles refer to `Classifier.from_checkpoint` by this module's name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, cast, overload

import numpy as np

from textgen.classify.dataset import find_training_texts
from textgen.classify.decision import DecisionRule, softmax
from textgen.classify.explanation import Explanation, explain_by_occlusion, find_top_words
from textgen.classify.linear.scorer import EncoderScorer, LinearScorer, ZeroShotScorer
from textgen.classify.metrics import (
    DEFAULT_MISTAKE_COUNT,
    Evaluation,
    Mistake,
    build_evaluation,
    compute_confusion_matrix,
    compute_roc_auc,
)
from textgen.classify.neural.scorer import NeuralScorer
from textgen.classify.options import NEURAL_ARCHITECTURES, ZERO_SHOT_ARCH
from textgen.classify.preprocessing import TextPreprocessor
from textgen.classify.verdict import build_verdict, describe_training_overlap
from textgen.data.in_memory import DataArgument, convert_to_strings, resolve_sources
from textgen.data.labels import MAX_LABELS, Label, normalize_label
from textgen.data.loader import load_documents
from textgen.data.options import ColumnNames, LoadOptions
from textgen.errors import ParameterError, TextgenError, validate_range
from textgen.messages import Message
from textgen.options import validate_arguments
from textgen.storage.checkpoint import Checkpoint, report_corruption
from textgen.storage.runs import read_model
from textgen.storage.savable import SavableModel
from textgen.storage.schema import CLASSIFIER
from textgen.storage.schema.classifier import (
    FINGERPRINTS_TENSOR,
    STANDARDISER_SCHEMA,
    ClassifierHeader,
    LoadRecord,
)
from textgen.text.chunks import BATCH_CHARACTERS, batch_texts
from textgen.text.encoding import sanitize_text
from textgen.text.files import PathLike
from textgen.text.standardiser import Standardiser
from textgen.text.tokenizers import deserialize_tokenizer

# A scorer computes logits for one family of architectures, and saves and loads its own weights.
type Scorer = LinearScorer | NeuralScorer | ZeroShotScorer

_SCORER_CLASS_BY_ARCH: dict[str, type[Scorer]] = {
    "linear": LinearScorer,
    "nb": LinearScorer,
    "encoder": EncoderScorer,
    ZERO_SHOT_ARCH: ZeroShotScorer,
    **dict.fromkeys(NEURAL_ARCHITECTURES, NeuralScorer),
}
_MAX_BATCH_CHARACTERS_TIMES_CLASSES = 40_000_000  # bounds the memory of a batch's probabilities
_MAX_MISTAKE_COUNT = 1_000_000
_MAX_LABELS_IN_MESSAGE = 5


@dataclass(frozen=True)
class Prediction:
    """The result of classifying one text.

    Attributes:
        text: The input.
        label: The predicted label. With imbalanced classes it may not be the most probable.
        probabilities: The calibrated probability of each label.
        warning: "empty text", "no known word" or "unsure" if `label` is unreliable.
    """

    text: str
    label: Label
    probabilities: dict[Label, float]
    warning: str | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(SavableModel):
    """A text classifier. Get one from `train`, `from_labels` or `load` in `textgen.classify`.

    Attributes:
        arch: The name of the architecture.
        labels: The label of each class, in the order of the columns of `probabilities`.
        preprocessor: Converts a text to tokens.
        scorer: Computes logits.
        decision_rule: Selects a class from the probabilities.
        report: The number of training examples, and the validation metrics.
        load_record: How the training data was loaded.
        path: The file that the model was loaded from.
        history: A record for each evaluation during training.
        strongest_words: For each label, the words that most increase its probability.
        training_fingerprints: A hash of each distinct training text, if they are known.
    """

    arch: str
    labels: list[Label]
    preprocessor: TextPreprocessor
    scorer: Scorer
    decision_rule: DecisionRule
    report: dict[str, Any]
    load_record: LoadRecord
    path: Path | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    strongest_words: dict[Label, list[str]] = field(default_factory=dict)
    training_fingerprints: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<textgen {self.arch} classifier at {self.path}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the checkpoint, which omits caches and inference sessions."""
        checkpoint = self.to_checkpoint()
        checkpoint.header["history"] = self.history
        return self.from_checkpoint, (checkpoint, self.path)

    @property
    def verdict(self) -> str:
        """A summary of the validation scores, compared with predicting the majority class."""
        return build_verdict(self.arch, self.report, self.labels, self.decision_rule)

    # Prediction

    def predict(
        self, text: str, *, threshold: float | None = None, positive: Label | None = None
    ) -> Prediction:
        """Classify one text.

        Args:
            text: The text.
            threshold: Predict `positive` exactly when its probability is at least this.
            positive: The label that `threshold` applies to. Two classes have a default. With more
                classes and no `positive`, a prediction below `threshold` is marked "unsure".
        """
        if not isinstance(text, str) and isinstance(text, Iterable):
            message = "predict() takes one string. For several, use predict_all(texts)."
            raise ParameterError(message, "text", text)
        return next(self.predict_all([text], threshold=threshold, positive=positive))

    def predict_all(
        self, texts: Iterable[str], *, threshold: float | None = None, positive: Label | None = None
    ) -> Iterator[Prediction]:
        """Classify `texts` in batches, in constant memory. It is much faster than `predict`.

        `threshold` and `positive` are as in `predict`.
        """
        decision_rule = self.decision_rule.with_threshold(threshold, positive, self.labels)
        batches = self._iter_batches(texts)
        return chain.from_iterable(self._predict_batch(batch, decision_rule) for batch in batches)

    def probabilities(self, texts: Iterable[str]) -> np.ndarray:
        """Return an array with a row for each of `texts` and a column for each of `labels`."""
        results = [softmax(self._compute_logits(batch)) for batch in self._iter_batches(texts)]
        no_rows = np.zeros((0, len(self.labels)))  # in case `texts` is empty
        return np.concatenate([no_rows, *results])

    def _iter_batches(self, texts: Iterable[str]) -> Iterator[list[str]]:
        max_characters = _MAX_BATCH_CHARACTERS_TIMES_CLASSES // len(self.labels)
        return batch_texts(convert_to_strings(texts), min(BATCH_CHARACTERS, max_characters))

    def _predict_batch(self, texts: list[str], decision_rule: DecisionRule) -> Iterator[Prediction]:
        logits, has_known_word = self._score_texts(texts)
        probabilities = softmax(logits)
        y_pred = decision_rule.select_classes(probabilities)
        confidences = probabilities[np.arange(len(texts)), y_pred]

        warnings: list[str | None] = [None] * len(texts)
        for row in np.flatnonzero(decision_rule.is_unsure(confidences)):
            warnings[row] = "unsure"
        for row in np.flatnonzero(~has_known_word):
            warnings[row] = "no known word" if texts[row].strip() else "empty text"

        labels = self.labels
        predicted_labels = map(labels.__getitem__, y_pred.tolist())
        # strict=True would make this line, which runs for every text, 40% slower.
        probability_dicts = (dict(zip(labels, row)) for row in probabilities.tolist())  # noqa: B905
        return map(Prediction, texts, predicted_labels, probability_dicts, warnings, strict=True)

    def _score_texts(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return self.scorer.score_texts(list(map(_clean_text, texts)), self.preprocessor)

    def _compute_logits(self, texts: Sequence[str]) -> np.ndarray:
        logits, _ = self._score_texts(texts)
        return logits

    # Explanation

    @overload
    def explain(self, texts: str) -> Explanation: ...  # type: ignore[overload-overlap]
    @overload
    def explain(self, texts: Iterable[str]) -> list[Explanation]: ...
    def explain(self, texts: Iterable[str]) -> Explanation | list[Explanation]:
        """Attribute the predictions for `texts` to their words.

        Returns:
            For one string, a list of (piece, attribution) pairs whose pieces concatenate to the
            text. For an iterable, a list of those. An attribution is the decrease in the log-odds
            of the predicted label when the piece is masked. It is 0 for whitespace.
        """
        explanations = list(map(self.explain_prediction, self.predict_all(texts)))
        return explanations[0] if isinstance(texts, str) else explanations

    def explain_prediction(self, prediction: Prediction) -> Explanation:
        """Attribute an existing `prediction` to the words of its text. See `explain`."""
        return explain_by_occlusion(
            prediction.text,
            self.labels.index(prediction.label),
            self._compute_logits,
            max_passage_tokens=self.scorer.max_passage_tokens,
            skip_markup=self.preprocessor.standardiser.strip_html,
        )

    def update_strongest_words(self, word_counts: Counter[str]) -> None:
        """Select `strongest_words` from the candidates in `word_counts`.

        Training calls this, because a model that stores hashes cannot list its words later.
        """
        top_words = find_top_words(word_counts, self._compute_logits)
        self.strongest_words = dict(zip(self.labels, top_words, strict=True))

    # Evaluation

    @validate_arguments()
    def evaluate(
        self,
        data: DataArgument | None = None,
        most_wrong: int = DEFAULT_MISTAKE_COUNT,
        encoding: str | None = None,
        text_column: str | None = None,
        label_column: str | None = None,
        *,
        delimiter: str | None = None,
        sheet: str | None = None,
        texts: Iterable[str] | None = None,
        labels: Iterable[Label] | None = None,
        threshold: float | None = None,
        positive: Label | None = None,
    ) -> Evaluation:
        """Score the model on labelled examples.

        Args:
            data: Paths, a data frame or (text, label) pairs, as in `textgen.classify.train`.
            most_wrong: The number of most confident mistakes to return.
            encoding: The encoding of the files. It is detected by default.
            text_column: A table's text column. The default is the one used in training.
            label_column: A table's label column. The default is the one used in training.
            delimiter: The character between the cells of delimited text. None detects it.
            sheet: A workbook's sheet, by name or 1-based number. None infers it.
            texts: The texts, instead of `data`.
            labels: The true label of each of `texts`.
            threshold: See `predict`.
            positive: See `predict`.
        """
        validate_range("most_wrong", most_wrong, 0, _MAX_MISTAKE_COUNT)
        decision_rule = self.decision_rule.with_threshold(threshold, positive, self.labels)
        load_options = self.build_load_options(
            encoding=encoding,
            text_column=text_column,
            label_column=label_column,
            delimiter=delimiter,
            sheet=sheet,
        )
        documents = load_documents(resolve_sources(data, texts, labels), load_options)
        true_labels = [documents.label_values.get(name, name) for name in documents.labels or ()]
        model = replace(self, decision_rule=decision_rule)
        is_in_training = None
        if self.training_fingerprints is not None:
            is_in_training = find_training_texts(
                documents.texts, self.training_fingerprints, self.preprocessor.standardiser
            )
        evaluation = model.evaluate_texts(documents.texts, true_labels, most_wrong, is_in_training)
        return replace(evaluation, notes=documents.messages + evaluation.notes)

    def build_load_options(self, **overrides: Any) -> LoadOptions:
        """Return `LoadOptions` with `overrides`, that prefer the columns used in training."""
        default_columns = ColumnNames(*self.load_record.get("usual_columns", ()))
        return LoadOptions(for_classifier=True, default_columns=default_columns, **overrides)

    def evaluate_texts(
        self,
        texts: Sequence[str],
        true_labels: Sequence[Label],
        mistake_count: int = DEFAULT_MISTAKE_COUNT,
        is_in_training: np.ndarray | None = None,
    ) -> Evaluation:
        """Score the model on examples that are already loaded.

        Args:
            texts: The texts.
            true_labels: A label for each text. An unknown label becomes an additional class.
            mistake_count: The number of most confident mistakes to return.
            is_in_training: A mask of the `texts` that the model was trained on, for a note.
        """
        y_true, all_labels = _encode_true_labels(true_labels, self.labels)
        results = map(self._evaluate_batch, self._iter_batches(texts))
        y_pred, confidences, class_1_probabilities = map(np.concatenate, zip(*results, strict=True))

        is_correct = y_true == y_pred
        wrong_rows = np.flatnonzero(~is_correct)
        wrong_rows = wrong_rows[np.argsort(-confidences[wrong_rows], kind="stable")]
        mistakes = [
            Mistake(
                text=texts[row],
                label=all_labels[y_true[row]],
                predicted=all_labels[y_pred[row]],
                probability=float(confidences[row]),
            )
            for row in wrong_rows[:mistake_count]
        ]
        auc = compute_roc_auc(y_true == 1, class_1_probabilities) if len(all_labels) == 2 else None
        confusion = compute_confusion_matrix(y_true, y_pred, len(all_labels))
        evaluation = build_evaluation(confusion, all_labels, mistakes, auc)
        is_unsure = self.decision_rule.is_unsure(confidences)
        if is_unsure.any():
            evaluation.notes.append(_describe_unsure_predictions(is_unsure, is_correct))
        if is_in_training is not None and is_in_training.any():
            evaluation.notes.append(
                describe_training_overlap(is_in_training, is_correct, self.report)
            )
        return evaluation

    def _evaluate_batch(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the predicted classes, their probabilities, and the probabilities of class 1."""
        probabilities = softmax(self._compute_logits(texts))
        y_pred = self.decision_rule.select_classes(probabilities)
        confidences = probabilities[np.arange(len(texts)), y_pred]
        return y_pred, confidences, probabilities[:, 1].copy()  # a view would retain the matrix

    # Export

    def keras(self) -> Any:
        """Return a copy of the network as a `keras.Model`, from `encode`'s ids to probabilities."""
        return self._get_neural_scorer().to_keras()

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """Return a row of ids for each of `texts`, for `keras()`. 0 is padding and 1 is unknown."""
        tokenize = self.preprocessor.tokenize
        documents = [tokenize(_clean_text(text)) for text in convert_to_strings(texts)]
        return self._get_neural_scorer().encode_for_keras(documents)

    def _get_neural_scorer(self) -> NeuralScorer:
        if not isinstance(self.scorer, NeuralScorer):
            raise TextgenError(
                Message(
                    "A classifier with `arch={arch}` is not a Keras network. Train one with `arch` "
                    "set to one of: {architectures}.",
                    arch=self.arch,
                    architectures=", ".join(NEURAL_ARCHITECTURES),
                )
            )
        return self.scorer

    def info(self) -> dict[str, Any]:
        """Return what `textgen info` prints. The keys are a public format."""
        standardiser = STANDARDISER_SCHEMA.serialize(self.preprocessor.standardiser)
        return {
            "kind": CLASSIFIER,
            "arch": self.arch,
            "level": self.preprocessor.tokenizer.level,
            "labels": self.labels,
            "standardising": [step for step, value in standardiser.items() if value is True],
            **self.scorer.get_info(),
            **self.report,
            "boosts": list(self.decision_rule.class_weights),
            "strongest_words": {str(label): words for label, words in self.strongest_words.items()},
        }

    # Saving and loading

    def to_checkpoint(self) -> Checkpoint:
        """Return the contents of the model's file, without its `history`."""
        scorer_header, tensors = self.scorer.serialize()
        if self.training_fingerprints is not None:
            tensors[FINGERPRINTS_TENSOR] = self.training_fingerprints
        header = ClassifierHeader(
            arch=self.arch,
            labels=self.labels,
            report=self.report,
            reading=self.load_record,
            boosts=list(self.decision_rule.class_weights),
            strongest_words=list(self.strongest_words.values()),
            standardiser=STANDARDISER_SCHEMA.serialize(self.preprocessor.standardiser),
            tokenizer=self.preprocessor.tokenizer.serialize(),
        )
        return Checkpoint(CLASSIFIER, {**scorer_header, **header}, tensors)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, path: Path) -> Classifier:
        """Build the classifier in `checkpoint`, which was read from `path`."""
        header = cast(ClassifierHeader, checkpoint.header)
        with report_corruption(path):
            scorer_class = _SCORER_CLASS_BY_ARCH[header["arch"]]
            standardiser = STANDARDISER_SCHEMA.deserialize(Standardiser, header["standardiser"])
            tokenizer = deserialize_tokenizer(header["tokenizer"])
            model = cls(
                arch=header["arch"],
                labels=header["labels"],
                preprocessor=TextPreprocessor(standardiser, tokenizer),
                scorer=scorer_class.deserialize(checkpoint.header, checkpoint.tensors),
                decision_rule=DecisionRule(tuple(header["boosts"])),
                report=header["report"],
                load_record=header["reading"],
                path=path,
                history=header.get("history", []),
                training_fingerprints=checkpoint.tensors.get(FINGERPRINTS_TENSOR),
                strongest_words=dict(
                    zip(header["labels"], header["strongest_words"], strict=False)
                ),
            )
            # A trial prediction raises if the shapes in the file are inconsistent.
            probabilities = model.probabilities([""]).reshape(1, len(model.labels))
            model.decision_rule.select_classes(probabilities)
        return model


def load(model: PathLike | None = None) -> Classifier:
    """Load `model`, a run directory or a file. The default is the newest under `checkpoints/`."""
    path, checkpoint = read_model(model, CLASSIFIER)
    return Classifier.from_checkpoint(checkpoint, path)


def _clean_text(text: str) -> str:
    if not text.isascii() or "\r" in text:  # `sanitize_text` changes no other text
        text = sanitize_text(text)
    return text.strip()


def _encode_true_labels(
    true_labels: Sequence[Label], model_labels: list[Label]
) -> tuple[np.ndarray, list[Label]]:
    """Return a class index for each of `true_labels`, and `model_labels` plus any unknown ones."""
    label_by_key = {normalize_label(str(label)): label for label in model_labels}
    key_by_true_label = {label: normalize_label(str(label)) for label in dict.fromkeys(true_labels)}
    has_no_known_label = label_by_key.keys().isdisjoint(key_by_true_label.values())
    if has_no_known_label or len(key_by_true_label) > MAX_LABELS:
        raise TextgenError(
            Message(
                "The data's labels ({data_labels}) are not the model's ({model_labels}). "
                "Check `model` and `label_column`.",
                data_labels=", ".join(map(str, list(key_by_true_label)[:_MAX_LABELS_IN_MESSAGE])),
                model_labels=", ".join(map(str, model_labels[:_MAX_LABELS_IN_MESSAGE])),
            )
        )
    for label, key in key_by_true_label.items():
        label_by_key.setdefault(key, label)
    class_by_key = {key: index for index, key in enumerate(label_by_key)}
    y_true = np.array([class_by_key[key_by_true_label[label]] for label in true_labels])
    return y_true, list(label_by_key.values())


def _describe_unsure_predictions(is_unsure: np.ndarray, is_correct: np.ndarray) -> str:
    description = f"{is_unsure.mean():.1%} of the predictions are below the threshold."
    if is_unsure.all():
        return description
    return f"{description} The accuracy of the others is {is_correct[~is_unsure].mean():.1%}."
