"""The quality of generated text: its form, and a sheet of passages for a blind evaluation.

A judge scores each passage for sense and style, from 1 to 10, as JSON: {"1": [sense, style], ...}.
`python -m benchmarks.text_quality KEY_PATH SCORES_PATH...` prints the means for each system.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from itertools import cycle
from pathlib import Path
from random import Random

import numpy as np

import textgen
from benchmarks.datasets import read_review_paragraphs
from benchmarks.harness import RESULTS_DIRECTORY, VERSE_PATH, run_peer
from benchmarks.prosody import count_line_syllables, is_rhyme, split_words

FIRST_SEED = 1000
PASSAGES_PER_SYSTEM = 8
REAL_PASSAGE_COUNT = 3
REFERENCE_PASSAGE_COUNT = 2  # these open the sheet, to show the corpus's style
PASSAGE_LINE_COUNT = 8
PASSAGE_SENTENCE_COUNT = 4
COPIED_NGRAM_SIZE = 5  # in words
MAX_RHYME_DISTANCE = 2  # in lines

_LEADING_SENTENCES = re.compile(rf"(?s)(?:.*?[.!?][\"')]*(?:\s+|$)){{{PASSAGE_SENTENCE_COUNT}}}")
_LEADING_LINES = re.compile(rf"(?:\s*.+){{{PASSAGE_LINE_COUNT}}}")


def prepare_corpora(context):
    """Return the path of each corpus, by name."""
    return {
        "verse": VERSE_PATH,
        "lyrics": context.get_corpus_path("irish-lyrics.txt"),
        "plays": context.get_corpus_path("shakespeare.train.txt"),
        "prose": context.write_text("prose.txt", read_review_paragraphs(context, 600_000)),
    }


def split_stanzas(texts, skip_speaker_lines):
    """Return the stanzas of `texts`, each as a list of the lines that contain words."""
    stanzas = []
    for text in texts:
        for block in text.split("\n\n"):
            lines = [line for line in block.split("\n") if split_words(line)]
            if skip_speaker_lines:
                lines = [line for line in lines if not line.endswith(":")]
            stanzas.append(lines)
    return stanzas


def count_rhymed_lines(stanza):
    last_words = [split_words(line)[-1] for line in stanza]
    rhymed_count = 0
    for index, word in enumerate(last_words):
        neighbours = last_words[max(0, index - MAX_RHYME_DISTANCE) : index + MAX_RHYME_DISTANCE + 1]
        rhymed_count += any(is_rhyme(word, neighbour) for neighbour in neighbours)
    return rhymed_count


def compute_verse_metrics(texts, syllable_pattern):
    """Return fractions of the lines of `texts`. `syllable_pattern` repeats within a stanza."""
    stanzas = split_stanzas(texts, skip_speaker_lines=len(syllable_pattern) <= 1)
    tokenized_lines = [tuple(split_words(line)) for stanza in stanzas for line in stanza]
    line_count = len(tokenized_lines)
    first_word_counts = Counter(words[0] for words in tokenized_lines)
    metrics = {
        "rhymed": sum(map(count_rhymed_lines, stanzas)) / line_count,
        "top_first_word": max(first_word_counts.values()) / line_count,
        "distinct": len(set(tokenized_lines)) / line_count,
    }
    if syllable_pattern:
        syllable_errors = [
            count_line_syllables(line) - expected_count
            for stanza in stanzas
            for line, expected_count in zip(stanza, cycle(syllable_pattern))
        ]
        metrics["within_one_syllable"] = float(np.mean(np.abs(syllable_errors) <= 1))
    return metrics


def is_complete_prose(text):
    """Whether `text` ends a sentence, with its quotes and parentheses closed."""
    is_balanced = text.count('"') % 2 == 0 and text.count("(") == text.count(")")
    return is_balanced and bool(re.search(r"[.!?…][\"')]*$", text))


def measure_form(context):
    """The form of 20 samples with default options and different seeds, against the corpus's."""
    for name, corpus_path in prepare_corpora(context).items():
        model = textgen.load(context.train_cached(name, corpus_path))
        sample_count = 50 if name == "prose" else 20
        if context.quick:
            sample_count = 3
        texts = [model.generate(random_seed=FIRST_SEED + index) for index in range(sample_count)]
        if name == "prose":
            yield name, {"complete": sum(map(is_complete_prose, texts)), "samples": sample_count}
            continue
        syllable_pattern = model.form.stanzas[0].syllable_counts if model.form.stanzas else []
        if model.form.speaker_fractions:
            syllable_pattern = syllable_pattern[:1]
        corpus_text = corpus_path.read_text("utf-8")
        yield f"{name}, the corpus", compute_verse_metrics([corpus_text], syllable_pattern)
        yield name, compute_verse_metrics(texts, syllable_pattern)


def truncate_passage(text, is_prose):
    """Cut `text` to a fixed number of sentences or lines, so that length reveals no system."""
    pattern = _LEADING_SENTENCES if is_prose else _LEADING_LINES
    match = pattern.match(text.strip())
    return (match[0] if match else text).strip()


def sample_real_passages(corpus_text, is_prose, rng):
    separator = "\n\n" if "\n\n" in corpus_text else "\n"
    starts = [0, *(match.end() for match in re.finditer(separator, corpus_text))]
    starts = starts[: -(PASSAGE_LINE_COUNT + 1)]  # the last ones leave too little text
    return [
        truncate_passage(corpus_text[start:], is_prose)
        for start in rng.sample(starts, REAL_PASSAGE_COUNT)
    ]


def list_word_ngrams(text):
    words = split_words(text)
    return list(zip(*(words[offset:] for offset in range(COPIED_NGRAM_SIZE)), strict=False))


def compute_copied_fractions(passages, corpus_text):
    """Return, for each system of `passages`, the fraction of its word n-grams in `corpus_text`."""
    corpus_ngrams = set(list_word_ngrams(corpus_text))
    flags_by_system = defaultdict(list)
    for system, text in passages:
        flags_by_system[system] += [ngram in corpus_ngrams for ngram in list_word_ngrams(text)]
    return {system: float(np.mean(flags)) for system, flags in flags_by_system.items()}


def write_evaluation_sheet(name, corpus_path, texts_by_system, is_prose):
    """Write the shuffled passages and their key to the results directory, and return a summary."""
    rng = Random(FIRST_SEED)
    corpus_text = corpus_path.read_text("utf-8")
    passages = [
        (system, truncate_passage(text, is_prose))
        for system, texts in texts_by_system.items()
        for text in texts
    ]
    copied_fractions = compute_copied_fractions(passages, corpus_text)
    passages += [("real", text) for text in sample_real_passages(corpus_text, is_prose, rng)]
    rng.shuffle(passages)

    references = sample_real_passages(corpus_text, is_prose, rng)[:REFERENCE_PASSAGE_COUNT]
    sections = ["# The source", *references]
    system_by_number = {}
    for number, (system, text) in enumerate(passages, 1):
        sections.append(f"# Passage {number}\n\n{text}")
        system_by_number[number] = system
    sheet_path = RESULTS_DIRECTORY / f"{name}-sheet.md"
    sheet_path.write_text("\n\n".join(sections) + "\n", "utf-8")
    key_path = RESULTS_DIRECTORY / f"{name}-key.json"
    key_path.write_text(json.dumps(system_by_number))
    summary = {"sheet": sheet_path.name, "key": key_path.name, "passages": len(passages)}
    return summary | {f"copied, {system}": value for system, value in copied_fractions.items()}


def generate_passages(model, **options):
    """Return the model's samples for consecutive seeds, with no selection."""
    seeds = range(FIRST_SEED, FIRST_SEED + PASSAGES_PER_SYSTEM)
    return [model.generate(random_seed=seed, **options) for seed in seeds]


def measure_blind(context):
    """A sheet and its key for each corpus: textgen's default, markovify and real passages.

    Copying raises a system's scores, so its fraction of copied five-word sequences is reported.
    """
    for name, corpus_path in prepare_corpora(context).items():
        is_prose = name == "prose"
        unit = "sentences" if is_prose else "lines"
        model = textgen.load(context.train_cached(name, corpus_path))
        texts_by_system = {
            "textgen": generate_passages(model),
            "markovify": run_peer(
                "markov", corpus_path, unit, PASSAGES_PER_SYSTEM, FIRST_SEED
            ).json,
        }
        yield name, write_evaluation_sheet(name, corpus_path, texts_by_system, is_prose)


def print_mean_scores(key_path, *scores_paths):
    system_by_number = json.loads(Path(key_path).read_text())
    scores_by_system = defaultdict(list)
    for scores_path in scores_paths:
        scores_by_number = json.loads(Path(scores_path).read_text())
        for number, system in system_by_number.items():
            scores_by_system[system].append(scores_by_number[number])
    for system, scores in sorted(scores_by_system.items()):
        sense, style = np.mean(scores, axis=0)
        print(f"{system:12} sense {sense:.1f}  style {style:.1f}")


if __name__ == "__main__":
    print_mean_scores(*sys.argv[1:])
