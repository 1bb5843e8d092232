"""Classifiers with no labels, few labels or wrong labels."""

import json
from functools import cache
from random import Random
from unittest import mock

import numpy as np

from benchmarks.datasets import read_rows, write_rows
from benchmarks.harness import REVIEWS_PATH, run_peer, run_textgen, time_call
from textgen.classify import Classifier, ClassifyOptions, audit, from_labels
from textgen.classify.dataset import load_dataset
from textgen.classify.linear.fitting import fit_linear_classifier
from textgen.classify.metrics import build_validation_report
from textgen.classify.options import DEFAULT_ENCODER
from textgen.data.in_memory import resolve_sources
from textgen.pretrained.encoder import SentenceEncoder
from textgen.training.events import ignore_event

SENTIMENT_NAMES = {"0": "negative", "1": "positive"}
SENTIMENT_DATASETS = ("yelp", "imdb", "reviews")
TEST_ROW_COUNTS = {"yelp": 200, "imdb": 1000, "agnews": 1000}
POOL_ROW_COUNTS = {"yelp": 800, "imdb": 300, "agnews": 1000}  # to draw few examples from
FEW_SHOT_SIZES = (10, 20, 50)
INTERVAL_DATASETS = ("yelp", "disaster", "sarcasm", "agnews")
INTERVAL_SIZES = (20, 50, 200)
MAX_UNSEEN_ROWS = 600  # on which the true accuracy is measured
AUDIT_ROW_COUNTS = {"yelp": 800, "agnews": 1000}
FLIPPED_FRACTION = 0.05
TIMED_TEXT_COUNTS = {"yelp": 800, "imdb": 40}


class MemoizedEncoder(SentenceEncoder):
    """Encodes each text once, so that many classifiers can be trained on the same rows."""

    def __init__(self, encoder):
        super().__init__(encoder.config, encoder.weights)
        self.embedding_by_text = {}

    def encode(self, texts, on_progress=None):
        new_texts = [text for text in dict.fromkeys(texts) if text not in self.embedding_by_text]
        self.embedding_by_text.update(zip(new_texts, super().encode(new_texts), strict=True))
        return np.array([self.embedding_by_text[text] for text in texts])


@cache
def load_memoized_encoder():
    return MemoizedEncoder(SentenceEncoder.from_pretrained(DEFAULT_ENCODER))


def memoize_embeddings():
    """Return a context manager in which every classifier gets the same `MemoizedEncoder`."""
    encoder = load_memoized_encoder()
    return mock.patch.object(SentenceEncoder, "from_pretrained", return_value=encoder)


def sample_named_rows(context, stem, row_count):
    """Return `row_count` random rows of the table `stem`, with names for the sentiment labels."""
    rows = Random(0).sample(read_rows(context.find_table(stem)), row_count)
    return [(text, SENTIMENT_NAMES.get(label, label)) for text, label in rows]


def sample_test_rows(context, dataset):
    row_count = TEST_ROW_COUNTS[dataset] // (10 if context.quick else 1)
    return sample_named_rows(context, f"{dataset}.test", row_count)


def list_labels(rows):
    return sorted({label for _, label in rows})


def split_rows(rows, train_count, rng):
    """Return `train_count` random `rows` that include every label, and the others, shuffled."""
    while True:
        shuffled_rows = rng.sample(rows, len(rows))
        if list_labels(shuffled_rows[:train_count]) == list_labels(rows):
            return shuffled_rows[:train_count], shuffled_rows[train_count:]


def fit_classifier(rows, arch):
    """Train as `train` does, but neither select the strongest words nor save the model."""
    options = ClassifyOptions(arch=arch)
    sources = resolve_sources(rows)
    dataset = load_dataset(sources, options.load_options, options.standardiser, ignore_event)
    result = fit_linear_classifier(dataset, options, ignore_event)
    return Classifier(
        arch=arch,
        labels=dataset.labels,
        preprocessor=result.preprocessor,
        scorer=result.scorer,
        decision_rule=result.decision_rule,
        report=build_validation_report(dataset, result.held_out),
        load_record=dataset.load_record,
    )


def compute_accuracy(classifier, rows):
    texts, labels = zip(*rows, strict=True)
    return classifier.evaluate_texts(texts, labels).accuracy


def run_sentiment_pipeline(context, rows_by_dataset):
    texts_by_dataset = {name: [text for text, _ in rows] for name, rows in rows_by_dataset.items()}
    texts_path = context.write_text("texts.json", json.dumps(texts_by_dataset))
    return run_peer("sentiment_pipeline", texts_path)


def measure_zero_shot(context):
    """Accuracy from the label names alone, against the sentiment pipeline of transformers."""
    rows_by_dataset = {dataset: sample_test_rows(context, dataset) for dataset in TEST_ROW_COUNTS}
    rows_by_dataset["reviews"] = read_rows(REVIEWS_PATH)[: 40 if context.quick else None]
    sentiment_rows = {dataset: rows_by_dataset[dataset] for dataset in SENTIMENT_DATASETS}
    peer_results = run_sentiment_pipeline(context, sentiment_rows).json
    for dataset, rows in rows_by_dataset.items():
        with memoize_embeddings():
            metrics = {"accuracy": compute_accuracy(from_labels(list_labels(rows)), rows)}
        if dataset in peer_results:
            is_positive = [label == "positive" for _, label in rows]
            is_correct = np.equal(peer_results[dataset]["is_positive"], is_positive)
            metrics["peer_accuracy"] = float(is_correct.mean())
        yield dataset, metrics


def measure_zero_shot_speed(context):
    """Texts per second against that pipeline, and the whole command on 1 to 5,000 texts."""
    divisor = 10 if context.quick else 1
    rows_by_dataset = {
        dataset: sample_named_rows(context, f"{dataset}.train", text_count // divisor)
        for dataset, text_count in TIMED_TEXT_COUNTS.items()
    }
    classifier = from_labels(SENTIMENT_NAMES.values())
    peer_results = run_sentiment_pipeline(context, rows_by_dataset).json
    for dataset, rows in rows_by_dataset.items():
        seconds, _ = time_call(list, classifier.predict_all([text for text, _ in rows]))
        rate = len(rows) / seconds
        peer_rate = peer_results[dataset]["texts/s"]
        yield dataset, {"texts/s": rate, "peer_texts/s": peer_rate, "speedup": rate / peer_rate}

    command = "classify", "predict", "--labels", "negative,positive"
    yield "1 text", run_textgen(*command, "A fine film").cost
    yield "1 text, peer", run_sentiment_pipeline(context, {"film": [("A fine film", "")]}).cost
    for row_count in 200, 5000 // divisor:
        rows = sample_named_rows(context, "sarcasm.train", row_count)
        path = write_rows(context.work_directory / "headlines.csv", rows)
        yield f"{row_count:,} headlines", run_textgen(*command, "--file", path, "--csv").cost


def measure_few_shot(context):
    """The accuracy that 10 to 50 examples add to the label names, with --arch encoder."""
    for dataset in ["yelp"] if context.quick else POOL_ROW_COUNTS:
        pool_rows = sample_named_rows(context, f"{dataset}.train", POOL_ROW_COUNTS[dataset])
        test_rows = sample_test_rows(context, dataset)
        rng = Random(0)
        with memoize_embeddings():
            zero_shot_accuracy = compute_accuracy(from_labels(list_labels(pool_rows)), test_rows)
            for size in FEW_SHOT_SIZES:
                samples = [
                    split_rows(pool_rows, size, rng)[0] for _ in range(2 if context.quick else 10)
                ]
                accuracies = [
                    compute_accuracy(fit_classifier(rows, "encoder"), test_rows) for rows in samples
                ]
                metrics = {
                    "zero_shot": zero_shot_accuracy,
                    "mean": float(np.mean(accuracies)),
                    "minimum": min(accuracies),
                }
                yield f"{dataset}, {size} rows", metrics


def measure_intervals(context):
    """The bias of the default's held-out accuracy, and the coverage of its 95% interval."""
    rows_by_dataset = {
        dataset: read_rows(context.find_table(f"{dataset}.train")) for dataset in INTERVAL_DATASETS
    }
    rng = Random(0)
    for size in INTERVAL_SIZES:
        errors = []
        is_covered = []
        for rows in list(rows_by_dataset.values()) * (1 if context.quick else 40):
            sampled_rows = rng.sample(rows, min(len(rows), size + MAX_UNSEEN_ROWS))
            train_rows, unseen_rows = split_rows(sampled_rows, size, rng)
            classifier = fit_classifier(train_rows, "linear")
            true_accuracy = compute_accuracy(classifier, unseen_rows)
            lower_bound, upper_bound = classifier.report["accuracy_interval"]
            errors.append(classifier.report["valid_accuracy"] - true_accuracy)
            is_covered.append(lower_bound <= true_accuracy <= upper_bound)
        metrics = {"bias": float(np.mean(errors)), "coverage": float(np.mean(is_covered))}
        yield f"{size} rows", metrics


def flip_labels(rows, rng):
    """Return `rows` with `FLIPPED_FRACTION` of the labels changed, and those rows' numbers."""
    labels = list_labels(rows)
    flipped_indices = rng.sample(range(len(rows)), round(FLIPPED_FRACTION * len(rows)))
    noisy_rows = rows.copy()
    for index in flipped_indices:
        text, true_label = rows[index]
        noisy_rows[index] = text, rng.choice([label for label in labels if label != true_label])
    return noisy_rows, {index + 1 for index in flipped_indices}


def measure_audit(context):
    """The fraction of flipped labels, 5% of all, that are in an audit's list of the same length."""
    for dataset, row_count in AUDIT_ROW_COUNTS.items():
        rows = sample_named_rows(context, f"{dataset}.train", 200 if context.quick else row_count)
        trials = [flip_labels(rows, Random(seed)) for seed in range(1 if context.quick else 5)]
        for arch in "encoder", "linear":
            recalls = []
            for noisy_rows, flipped_rows in trials:
                with memoize_embeddings():
                    suspects = audit(noisy_rows, arch=arch, top=len(flipped_rows))
                found_rows = flipped_rows & {suspect.row for suspect in suspects}
                recalls.append(len(found_rows) / len(flipped_rows))
            yield f"{dataset}, {arch}", {"mean": float(np.mean(recalls)), "minimum": min(recalls)}


def measure_audit_speed(context):
    """`classify audit` as a whole process."""
    cases = [("yelp", "linear"), ("sarcasm", "linear"), ("imdb", "linear"), ("yelp", "encoder")]
    for dataset, arch in cases[:1] if context.quick else cases:
        table_path = context.find_table(f"{dataset}.train")
        yield (
            f"{dataset}, {arch}",
            run_textgen("classify", "audit", table_path, "--arch", arch).cost,
        )
