"""`PEER TRAIN_CSV TEST_CSV`: train a peer classifier and predict. Both times include tokenizing."""

import json
import os
import re
import sys
import tempfile
import time
from functools import partial
from statistics import median

from benchmarks.datasets import read_columns
from benchmarks.harness import time_call

TOKEN_PATTERN = r"[\w']+|\S"
FASTTEXT_LABEL_PREFIX = "__label__"
MIN_TIMED_SECONDS = 1


def train_fasttext(texts, labels, epochs):
    """Train fastText for `epochs`, and return a function from texts to labels."""
    import fasttext

    find_tokens = re.compile(TOKEN_PATTERN).findall

    def tokenize(texts):
        return [" ".join(find_tokens(text.lower())) for text in texts]

    lines = [
        f"{FASTTEXT_LABEL_PREFIX}{label} {text}\n"
        for text, label in zip(tokenize(texts), labels, strict=True)
    ]
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(sorted(lines, key=hash))  # fastText does not shuffle its input
        file.flush()
        model = fasttext.train_supervised(
            file.name,
            wordNgrams=2,
            epoch=epochs,
            dim=10,
            thread=os.cpu_count(),  # the default leaves one core idle
            verbose=0,
        )

    def predict(texts):
        top_labels, _ = model.predict(tokenize(texts))
        return [row[0].removeprefix(FASTTEXT_LABEL_PREFIX) for row in top_labels]

    return predict


def train_svm(texts, labels, tune_for_imbalance=False):
    """Train a linear SVM on TF-IDF features, and return a function from texts to labels.

    `tune_for_imbalance` balances the class weights and tunes the threshold for macro F1.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.model_selection import TunedThresholdClassifierCV
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    vectorizer = TfidfVectorizer(token_pattern=TOKEN_PATTERN, ngram_range=(1, 2), sublinear_tf=True)
    class_weight = "balanced" if tune_for_imbalance else None
    model = make_pipeline(vectorizer, LinearSVC(class_weight=class_weight))
    if tune_for_imbalance:
        model = TunedThresholdClassifierCV(model, scoring="f1_macro")
    return model.fit(texts, labels).predict


TRAIN_FUNCTIONS = {
    "fasttext-5": partial(train_fasttext, epochs=5),
    "fasttext-25": partial(train_fasttext, epochs=25),
    "svm": train_svm,
    "tuned-svm": partial(train_svm, tune_for_imbalance=True),
}


def time_predictions(predict, texts):
    """Return `predict(texts)`, and the median texts per second over repeated passes."""
    predictions = predict(texts)  # warm-up
    durations = []
    while sum(durations) < MIN_TIMED_SECONDS:
        start_time = time.perf_counter()
        predictions = predict(texts)
        durations.append(time.perf_counter() - start_time)
    return list(predictions), round(len(texts) / median(durations))


def main(peer_name, train_path, test_path):
    start_time = time.perf_counter()
    predict = TRAIN_FUNCTIONS[peer_name](*read_columns(train_path))
    training_seconds = time.perf_counter() - start_time
    test_texts, _ = read_columns(test_path)
    first_call_seconds, _ = time_call(predict, test_texts)
    labels, rate = time_predictions(predict, test_texts)
    seconds = {"seconds": training_seconds, "first_call_seconds": first_call_seconds}
    print(json.dumps({"labels": labels, **seconds, "texts/s": rate}))


if __name__ == "__main__":
    main(*sys.argv[1:])
