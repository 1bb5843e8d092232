"""Labelled data for the classifier tests."""

import numpy as np
import pandas as pd

from tests.support.files import CORPORA_DIRECTORY, build_csv, write_file

REVIEWS_PATH = CORPORA_DIRECTORY / "reviews.csv"
REVIEWS = pd.read_csv(REVIEWS_PATH)

KEYWORDS_BY_THEME = {
    "sea": ["wave", "sail", "tide", "gull"],
    "farm": ["cow", "hay", "barn", "plough"],
    "town": ["tram", "shop", "kerb", "inn"],
}
NONSENSE_WORDS = np.array(
    [f"{a}{b}{c}" for a in "bcdfghjklm" for b in "aeiou" for c in "npqrstvwxz"]
)


def build_theme_rows(seed=0):
    """Return 60 (text, label) rows per theme. A text has two keywords among common words."""
    rng = np.random.default_rng(seed)
    rows = []
    for label, keywords in KEYWORDS_BY_THEME.items():
        for _ in range(60):
            common_words = rng.choice(["the", "a", "by", "old", "grey"], rng.integers(1, 5))
            words = rng.permutation([*common_words, *rng.choice(keywords, 2)])
            rows.append((" ".join(words), label))
    return rows


def write_theme_csv(path="themes.csv", seed=0):
    return write_file(path, build_csv(build_theme_rows(seed)))


def build_fraud_data(row_count, seed):
    """Return `texts` and `labels`, of which 4% are "fraud".

    Half of those have a cue word, but so do enough others that "fraud" is never the more probable.
    """
    rng = np.random.default_rng(seed)
    is_fraud = np.arange(row_count) % 25 == 0
    has_cue = rng.random(row_count) < np.where(is_fraud, 0.5, 0.04)
    texts = [
        " ".join([*rng.choice(NONSENSE_WORDS[:30], 3), "urgent" if cue else ""]) for cue in has_cue
    ]
    return {"texts": texts, "labels": np.where(is_fraud, "fraud", "ok")}


def build_topic_data(class_count, rows_per_class, seed):
    """Return `texts` and `labels`. A text has one of its class's three keywords among others."""
    rng = np.random.default_rng(seed)
    labels = np.arange(class_count).repeat(rows_per_class)
    keyword_syllables = np.random.default_rng(0).choice(NONSENSE_WORDS, (class_count, 3, 3))
    texts = [
        " ".join([*rng.choice(NONSENSE_WORDS, 6), "".join(syllables)])
        for syllables in keyword_syllables[labels, np.arange(len(labels)) % 3]
    ]
    return {"texts": texts, "labels": labels}
