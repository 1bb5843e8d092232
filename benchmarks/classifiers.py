"""The test accuracy and the speed of classifiers."""

import re
from functools import partial
from itertools import cycle, islice

import numpy as np
from sklearn.metrics import f1_score

import textgen
from benchmarks.datasets import read_columns, read_rows, write_rows
from benchmarks.harness import (
    CLASSIFY_TRAIN_COMMAND,
    run_baseline_imports,
    run_interleaved,
    run_peer,
    run_python,
    run_textgen,
)
from benchmarks.peers.classifiers import time_predictions

DATASETS = ("yelp", "disaster", "sarcasm", "agnews", "imdb")
CALIBRATION_BIN_COUNT = 10

IMBALANCED_DATASETS = ("disaster", "sarcasm", "imdb")
RARE_ROW_COUNT = 90
COMMON_ROW_COUNT = 2910
RARE_FRACTION = RARE_ROW_COUNT / (RARE_ROW_COUNT + COMMON_ROW_COUNT)
MAX_IMBALANCED_TEST_ROWS = 7000

# In the many-classes row, a class is one review and its examples are sentences of that review.
TRAIN_SENTENCE_INDICES = (0, 1, 2, 4, 5, 6, 8, 9)
TEST_SENTENCE_INDICES = (3, 7)
SENTENCES_PER_CLASS = len(TRAIN_SENTENCE_INDICES) + len(TEST_SENTENCE_INDICES)

FIRST_CALL_TEXT_COUNTS = {"sarcasm": (5_000, 55_000, 200_000), "imdb": (1_000, 25_000)}
_FIRST_CALL_SCRIPT = """
import sys, textgen
from benchmarks.datasets import read_columns
from benchmarks.harness import time_call
model = textgen.load(sys.argv[1])
texts, _ = read_columns(sys.argv[2])
print(time_call(lambda: list(model.predict_all(texts)))[0])
"""


def compute_calibration_error(confidences, is_correct):
    """Return the mean gap between confidence and accuracy, over bins of equal size."""
    errors = confidences - is_correct
    bins = np.array_split(confidences.argsort(), CALIBRATION_BIN_COUNT)
    return float(np.mean([abs(errors[indices].mean()) for indices in bins]))


def train_and_test(context, run_name, train_path, test_path, *flags):
    """Train a classifier with `flags`. Return its labels for `test_path`, and its metrics."""
    run_directory, training = context.train(
        run_name, train_path, *flags, command=CLASSIFY_TRAIN_COMMAND
    )
    model = textgen.load(run_directory)
    test_texts, y_true = read_columns(test_path)
    predictions, rate = time_predictions(lambda texts: list(model.predict_all(texts)), test_texts)
    y_pred = np.array([prediction.label for prediction in predictions])
    confidences = np.array([item.probabilities[item.label] for item in predictions])
    metrics = {
        "accuracy": float(np.mean(y_pred == y_true)),
        "calibration_error": compute_calibration_error(confidences, y_pred == y_true),
        **training.cost,
        "texts/s": rate,
    }
    return y_pred, metrics


def train_and_test_peer(peer_name, train_path, test_path):
    """Train a peer. Return its labels for `test_path`, and its metrics."""
    measurement = run_peer("classifiers", peer_name, train_path, test_path)
    report = measurement.json
    y_pred = np.array(report.pop("labels"))
    _, y_true = read_columns(test_path)
    metrics = {
        "accuracy": float(np.mean(y_pred == y_true)),
        **report,
        "MB": round(measurement.peak_megabytes),
    }
    return y_pred, metrics


def find_split_paths(context, dataset):
    return context.find_table(f"{dataset}.train"), context.find_table(f"{dataset}.test")


def evaluate_architecture(context, dataset, arch, *flags):
    """Return the metrics of the architecture `arch` on the data set named `dataset`."""
    paths = find_split_paths(context, dataset)
    _, metrics = train_and_test(context, f"{dataset}-{arch}", *paths, "--arch", arch, *flags)
    return metrics


def measure_classifiers(context):
    """The default against fastText and scikit-learn, whose times exclude start-up and saving."""
    for dataset in DATASETS[:2] if context.quick else DATASETS:
        metrics = evaluate_architecture(context, dataset, "linear")
        yield f"{dataset}, textgen", metrics
        for peer_name in ("fasttext-5", "fasttext-25", "svm"):
            _, peer_metrics = train_and_test_peer(peer_name, *find_split_paths(context, dataset))
            ratios = {
                f"{name}_ratio": metrics[name] / peer_metrics[name]
                for name in ("seconds", "texts/s")
            }
            yield f"{dataset}, {peer_name}", peer_metrics | ratios


def sample_imbalanced_rows(rows, rare_label, seed):
    """Return a sample of `rows`, in their order, in which `RARE_FRACTION` have `rare_label`."""
    is_rare = np.array([label == rare_label for _, label in rows])
    order = np.random.default_rng(seed).permutation(len(rows))
    rare_indices = order[is_rare[order]][:RARE_ROW_COUNT]
    common_indices = order[~is_rare[order]][:COMMON_ROW_COUNT]
    return [rows[index] for index in sorted([*rare_indices, *common_indices])]


def measure_rare_class(context):
    """Macro F1 from 3,000 rows with 3% positives, against an SVM with a tuned threshold."""
    for dataset in IMBALANCED_DATASETS[:1] if context.quick else IMBALANCED_DATASETS:
        train_rows, test_rows = map(read_rows, find_split_paths(context, dataset))
        rare_label = max(label for _, label in train_rows)
        test_rows = test_rows[:: 1 + len(test_rows) // MAX_IMBALANCED_TEST_ROWS]
        test_path = write_rows(context.work_directory / "rare.test.csv", test_rows)
        y_true = np.array([label for _, label in test_rows])

        # Weighting the test rows to the same 3% has less variance than dropping positives.
        is_rare = y_true == rare_label
        rare_weight = RARE_FRACTION / is_rare.sum()
        common_weight = (1 - RARE_FRACTION) / (~is_rare).sum()
        sample_weight = np.where(is_rare, rare_weight, common_weight)
        compute_f1 = partial(f1_score, y_true, average="macro", sample_weight=sample_weight)

        scores = []
        peer_scores = []
        for seed in range(1 if context.quick else 3):
            sampled_rows = sample_imbalanced_rows(train_rows, rare_label, seed)
            train_path = write_rows(context.work_directory / "rare.csv", sampled_rows)
            y_pred, _ = train_and_test(context, "rare", train_path, test_path)
            scores.append(compute_f1(y_pred))
            y_pred, _ = train_and_test_peer("tuned-svm", train_path, test_path)
            peer_scores.append(compute_f1(y_pred))
        yield dataset, {"textgen": float(np.mean(scores)), "tuned-svm": float(np.mean(peer_scores))}


def write_sentence_table(path, sentences_by_class, sentence_indices):
    rows = [
        (sentences[index], class_id)
        for class_id, sentences in enumerate(sentences_by_class)
        for index in sentence_indices
    ]
    return write_rows(path, rows)


def measure_many_classes(context):
    """Which of 1,000 film reviews a sentence is from, given 8 training sentences of each."""
    sentences_by_class = []
    for review, _ in read_rows(context.find_table("imdb.test")):
        sentences = [text for text in re.split(r"(?<=[.!?]) +", review) if 40 < len(text) < 250]
        if len(sentences) >= SENTENCES_PER_CLASS:
            sentences_by_class.append(sentences)
    sentences_by_class = sentences_by_class[: 100 if context.quick else 1000]

    train_path = context.work_directory / "many.csv"
    test_path = context.work_directory / "many.test.csv"
    write_sentence_table(train_path, sentences_by_class, TRAIN_SENTENCE_INDICES)
    write_sentence_table(test_path, sentences_by_class, TEST_SENTENCE_INDICES)
    for arch in ("linear", "nb"):
        _, metrics = train_and_test(context, "many", train_path, test_path, "--arch", arch)
        yield arch, metrics
    _, metrics = train_and_test_peer("svm", train_path, test_path)
    yield "svm", metrics


def measure_many_predictions(context):
    """`classify predict` on 200,000 headlines, as a whole process."""
    table_path = context.find_table("sarcasm.train")
    model_path = context.train_cached("sarcasm-linear", table_path, command=CLASSIFY_TRAIN_COMMAND)
    rows = read_rows(table_path) * (1 if context.quick else 10)
    input_path = write_rows(context.work_directory / "headlines.csv", rows)
    for name, flags in {"table": [], "--csv": ["--csv"], "--json": ["--json"]}.items():
        measurement = run_textgen(
            "classify", "predict", "--file", input_path, "--model", model_path, *flags
        )
        yield name, measurement.cost | {"texts/s": round(len(rows) / measurement.seconds)}


def measure_first_call(context):
    """The first labelling call of a process, which loads numba, against fastText's first call."""
    for dataset, text_counts in FIRST_CALL_TEXT_COUNTS.items():
        train_path, test_path = find_split_paths(context, dataset)
        model_path = context.train_cached(
            f"{dataset}-linear", train_path, command=CLASSIFY_TRAIN_COMMAND
        )
        for text_count in text_counts[:1] if context.quick else text_counts:
            rows = islice(cycle(read_rows(test_path)), text_count)
            input_path = write_rows(context.work_directory / "first_call.csv", rows)
            seconds = run_python("-c", _FIRST_CALL_SCRIPT, model_path, input_path).json
            peer_report = run_peer("classifiers", "fasttext-5", train_path, input_path).json
            peer_seconds = peer_report["first_call_seconds"]
            metrics = {"seconds": seconds, "fastText": peer_seconds}
            yield f"{dataset}, {text_count:,} texts", metrics | {"speedup": peer_seconds / seconds}


def measure_one_prediction(context):
    """One prediction from the command line, against importing numpy, click and rich."""
    dataset = "yelp" if context.quick else "imdb"
    model_path = context.train_cached(
        f"{dataset}-linear", context.find_table(f"{dataset}.train"), command=CLASSIFY_TRAIN_COMMAND
    )
    predict = partial(run_textgen, "classify", "predict", "A fine film", "--model", model_path)
    medians = run_interleaved({"imports": run_baseline_imports, "predict": predict})
    seconds = medians["predict"].seconds
    yield dataset, {"seconds": seconds, "ratio_to_imports": seconds / medians["imports"].seconds}


def measure_architectures(context):
    """The other architectures, on the sarcasm data set."""
    architectures = ["nb", "dense", "pool", "rnn", "lstm", "gru", "conv"]
    for arch in ["nb", "pool"] if context.quick else architectures:
        yield arch, evaluate_architecture(context, "sarcasm", arch)


def measure_bilstm(context):
    """--arch bilstm on every data set."""
    for dataset in DATASETS[:1] if context.quick else DATASETS:
        yield dataset, evaluate_architecture(context, dataset, "bilstm")
