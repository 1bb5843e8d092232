"""Loading labelled texts, and stratified splits of them."""

import hashlib
import string
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from textgen.data.cleaning.redaction import redact_labels, redact_pii
from textgen.data.documents import Documents
from textgen.data.in_memory import Source
from textgen.data.labels import MAX_LABELS, Label
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions, LoadPolicy
from textgen.data.report import LoadReport
from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message
from textgen.storage.schema.classifier import LoadRecord
from textgen.text.standardiser import Standardiser
from textgen.text.vocabulary import REDACTION_MARK
from textgen.training.events import Callback, LogMessage, StageEvent

_MIN_EXAMPLES_PER_CLASS = 5  # a smaller class is reported
_MAX_CLASSES_IN_MESSAGE = 10
_NUMERIC_LABEL_SORT_WIDTH = 20  # zero padding to this width sorts "9" before "10"
_FINGERPRINT_DTYPE = np.dtype("<u8")
_WHITESPACE_AND_PUNCTUATION = (string.whitespace + string.punctuation).encode()
_EMPTY_VOCABULARY_MESSAGE = Message("The texts contain no words to train on. Check `text_column`.")


class EmptyVocabularyError(TextgenError):
    """The training texts contain no tokens."""

    def __init__(self, message: str = _EMPTY_VOCABULARY_MESSAGE) -> None:
        super().__init__(message)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled texts.

    Args:
        texts: The texts, which are not standardised.
        targets: The class index of each text.
        labels: The label of each class.
        group_ids: The fingerprint of each text. Duplicates share one, and are never split up.
        row_numbers: The 1-based position of each text in its source.
        load_record: The load options that evaluation and resuming need, as they are saved.
    """

    texts: list[str]
    targets: np.ndarray
    labels: list[Label]
    group_ids: np.ndarray
    row_numbers: np.ndarray
    load_record: LoadRecord

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, selection: np.ndarray) -> Dataset:
        """Return the subset for `selection`, which holds row indices or is a boolean mask."""
        rows = np.arange(len(self))[selection]
        return replace(
            self,
            texts=[self.texts[row] for row in rows.tolist()],
            targets=self.targets[rows],
            group_ids=self.group_ids[rows],
            row_numbers=self.row_numbers[rows],
        )

    @property
    def class_count(self) -> int:
        """The number of classes, including any that this subset has no example of."""
        return len(self.labels)

    @property
    def class_sizes(self) -> np.ndarray:
        """The number of examples in each class, but at least 1, so that it can be a divisor."""
        return np.bincount(self.targets, minlength=self.class_count).clip(1)

    @property
    def fingerprints(self) -> np.ndarray:
        """The distinct `group_ids`, sorted. See `find_training_texts`."""
        return np.unique(self.group_ids, sorted=True)

    def compute_checksum(self) -> int:
        """Return a CRC-32 of the examples, which a resumed run compares with the saved one."""
        crc = zlib.crc32(self.targets.data)
        crc = zlib.crc32(repr(self.labels).encode(), crc)
        for text in self.texts:
            crc = zlib.crc32(text.encode() + b"\0", crc)
        return crc

    def sample_stratified(self, seed: int, fraction: float) -> Dataset:
        """Return about `fraction` of each class, and at least one example, selected by `seed`."""
        return self[self._draw_quantiles(seed) < fraction]

    def build_fold_masks(self, seed: int, fraction: float, max_folds: int = 1) -> list[np.ndarray]:
        """Return disjoint validation masks. One example of each class is in none of them.

        Args:
            seed: Determines the assignment.
            fraction: The fraction of each class in each mask.
            max_folds: The number of masks. Fewer are returned if some would be empty.
        """
        quantiles = self._draw_quantiles(seed)
        fold_indices = np.where(quantiles > 0, (1 - quantiles - 1e-9) // fraction, -1)
        masks = [fold_indices == index for index in range(max_folds)]
        return [mask for mask in masks if mask.any()]

    def partition_rows(self, seed: int, fold_count: int) -> list[np.ndarray]:
        """Return `fold_count` stratified masks, drawn by `seed`. Every row is in exactly one."""
        _, first_rows, group_indices = np.unique(
            self.group_ids, return_index=True, return_inverse=True
        )
        # Sort the groups by class and then randomly, and deal them out to the folds in turn.
        order = np.lexsort([self._draw_quantiles(seed)[first_rows], self.targets[first_rows]])
        fold_indices = order.argsort()[group_indices] % fold_count
        return [fold_indices == index for index in range(fold_count)]

    def _draw_quantiles(self, seed: int) -> np.ndarray:
        """Return a number in [0, 1) for each row, evenly spaced from 0 within each class.

        So any interval selects a stratified subset. Duplicates get the same number, because a copy
        in the training set would leak the label.
        """
        _, first_rows, group_indices = np.unique(
            self.group_ids, return_index=True, return_inverse=True
        )
        shuffled_rows = np.random.default_rng(seed).permutation(np.sort(first_rows))
        quantiles = np.zeros(len(self))
        for class_index in range(self.class_count):
            class_rows = shuffled_rows[self.targets[shuffled_rows] == class_index]
            quantiles[class_rows] = np.arange(len(class_rows)) / max(len(class_rows), 1)
        return quantiles[first_rows[group_indices]]


def load_dataset(
    sources: Sequence[Source],
    load_options: LoadOptions,
    standardiser: Standardiser,
    callback: Callback,
    *,
    exact_duplicates_only: bool = False,
) -> Dataset:
    """Load labelled examples.

    Args:
        sources: Paths or in-memory data.
        load_options: How to load them. Without `keep_private`, private strings are removed.
        standardiser: Texts count as duplicates if they are equal after this, ignoring case,
            whitespace and punctuation.
        callback: Receives messages about the data.
        exact_duplicates_only: Whether only identical texts count as duplicates instead.
    """
    callback(StageEvent("Reading the examples"))
    documents = load_documents(sources, load_options)
    for message in documents.messages:
        callback(LogMessage(message))
    example_labels = documents.labels or []
    label_counts = Counter(example_labels)
    label_names = _sort_label_names(label_counts, documents)
    _validate_class_count(label_names, sources[0])
    texts = documents.texts
    if not load_options.keep_private:
        _validate_public_labels(label_names)
        report = LoadReport()
        texts = _remove_private_strings(texts, report)
        for message in report.format_messages():
            callback(LogMessage(message))
    rare_classes = [
        f"{name} ({label_counts[name]})"
        for name in label_names
        if label_counts[name] < _MIN_EXAMPLES_PER_CLASS
    ]
    if rare_classes:
        listed_classes = ", ".join(rare_classes[:_MAX_CLASSES_IN_MESSAGE])
        callback(LogMessage(f"These classes have too few examples to learn: {listed_classes}."))

    if exact_duplicates_only:
        group_ids = _hash_keys(text.encode() for text in texts)
    else:
        group_ids = _compute_fingerprints(texts, standardiser)
    class_by_name = {name: index for index, name in enumerate(label_names)}
    return Dataset(
        texts=texts,
        targets=np.array([class_by_name[name] for name in example_labels], np.int32),
        labels=[documents.label_values.get(name, name) for name in label_names],
        group_ids=group_ids,
        row_numbers=np.array(documents.row_numbers),
        load_record=LoadRecord(
            as_format_1=load_options.policy != LoadPolicy(),
            usual_columns=list(documents.selected_columns),
        ),
    )


def find_training_texts(
    texts: list[str], training_fingerprints: np.ndarray, standardiser: Standardiser
) -> np.ndarray:
    """Return a mask of the `texts` that are duplicates of training texts.

    Args:
        texts: The texts to look up.
        training_fingerprints: The `fingerprints` of the training set.
        standardiser: The one that the training set was loaded with.
    """
    is_found = np.isin(_compute_fingerprints(texts, standardiser), training_fingerprints)
    public_texts = _remove_private_strings(texts, LoadReport())
    changed_rows = [row for row, text in enumerate(texts) if text != public_texts[row]]
    fingerprints = _compute_fingerprints([public_texts[row] for row in changed_rows], standardiser)
    is_found[changed_rows] |= np.isin(fingerprints, training_fingerprints)
    return is_found


def _remove_private_strings(texts: list[str], report: LoadReport) -> list[str]:
    """Return `texts` with a space for each private string, and count those in `report`.

    Prediction does not redact, so a mark would be a feature that occurs only in training.
    """
    redacted_texts = texts.copy()
    redact_pii(redacted_texts, report)
    return [
        text if redacted_text == text else redacted_text.replace(REDACTION_MARK, " ")
        for text, redacted_text in zip(texts, redacted_texts, strict=True)
    ]


def _validate_public_labels(label_names: list[str]) -> None:
    """Refuse private labels. They cannot be renamed, because they are a classifier's output."""
    report = LoadReport()
    if redact_labels(label_names, report) != label_names:
        message = Message(
            "Some labels are private strings, such as e-mail addresses, and a model stores its "
            "labels. Rename them, check `label_column`, or set `keep_private=True`."
        )
        raise ParameterError(message, "keep_private", False)


def _sort_label_names(names: Iterable[str], documents: Documents) -> list[str]:
    """Sort labels by value if all were passed as numbers or booleans, and otherwise as text."""
    sorted_names = sorted(
        names, key=lambda name: name.zfill(_NUMERIC_LABEL_SORT_WIDTH) if name.isdigit() else name
    )
    if all(name in documents.label_values for name in sorted_names):
        sorted_names.sort(key=lambda name: documents.label_values[name])
    return sorted_names


def _validate_class_count(label_names: list[str], source: Source) -> None:
    if len(label_names) == 1:
        raise TextgenError(
            Message(
                "Every row of {source} has the label {label!r}, but a classifier needs two or more "
                "classes. Add examples of another class, or check `label_column`.",
                source=str(source),
                label=label_names[0],
            )
        )
    if len(label_names) > MAX_LABELS:
        raise TextgenError(
            Message(
                "{source} has {count:,} distinct labels, and the limit is {limit:,}. "
                "Check `label_column`.",
                source=str(source),
                count=len(label_names),
                limit=MAX_LABELS,
            )
        )


def _compute_fingerprints(texts: list[str], standardiser: Standardiser) -> np.ndarray:
    """Return a hash of each text that duplicates share. Saved models depend on this formula."""
    return _hash_keys(_get_duplicate_key(standardiser(text)) for text in texts)


def _hash_keys(keys: Iterable[bytes]) -> np.ndarray:
    digest_size = _FINGERPRINT_DTYPE.itemsize
    digests = (hashlib.blake2b(key, digest_size=digest_size).digest() for key in keys)
    return np.frombuffer(b"".join(digests), _FINGERPRINT_DTYPE)


def _get_duplicate_key(text: str) -> bytes:
    """Remove case, whitespace and punctuation from `text`, unless that would leave nothing."""
    return text.casefold().encode().translate(None, _WHITESPACE_AND_PUNCTUATION) or text.encode()
