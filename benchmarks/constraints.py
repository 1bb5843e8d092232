"""Whether generated text satisfies its constraints and follows its label."""

import re
import time

import numpy as np

import textgen
from benchmarks.harness import CLASSIFY_TRAIN_COMMAND, evaluate_generator
from benchmarks.prosody import is_rhyme, split_words

COPY_NGRAM_ORDER = 8
REPEAT_NGRAM_ORDER = 5
BANNED_WORD = "the"
RHYMING_LINES_BY_SCHEME = {"AABB": [(0, 1), (2, 3)], "ABAB": [(0, 2), (1, 3)]}
SAMPLES_PER_LABEL = 100
FINE_TUNING_TEST_LINE_COUNT = 170


def list_word_ngrams(text, order):
    words = split_words(text)
    return [tuple(words[start : start + order]) for start in range(len(words) - order + 1)]


def measure_novelty(context):
    """Copies from an overfitted model of the lyrics, repeated n-grams, and duplicate names."""
    lyrics_path = context.get_corpus_path("irish-lyrics.txt")
    epochs = 5 if context.quick else 30
    run_directory, _ = context.train("overfitted", lyrics_path, "--epochs", epochs, "--dropout", 0)
    model = textgen.load(run_directory / "last.safetensors")
    corpus_ngrams = set(list_word_ngrams(lyrics_path.read_text("utf-8"), COPY_NGRAM_ORDER))
    for name, allow_copies in {"default": False, "--allow-copies": True}.items():
        samples = model.samples(n=1000, plain=True, allow_copies=allow_copies, random_seed=0)
        copy_count = sum(
            not corpus_ngrams.isdisjoint(list_word_ngrams(sample.text, COPY_NGRAM_ORDER))
            for sample in samples
        )
        yield f"1,000 samples, {name}", {"with_copied_8_gram": copy_count}

    model = textgen.load(context.get_lyrics_run())
    text = model.generate(length=1000, plain=True, temperature=0.5, random_seed=0)
    ngrams = list_word_ngrams(text, REPEAT_NGRAM_ORDER)
    yield "1,000 tokens at temperature 0.5", {"repeated_5_grams": len(ngrams) - len(set(ngrams))}

    names_path = context.get_corpus_path("names.train.txt")
    training_names = set(names_path.read_text("utf-8").split())
    model = textgen.load(context.train_cached("names", names_path, "--lines"))
    names = {sample.text for sample in model.samples(n=1000, random_seed=0)}
    yield "1,000 names", {"distinct": len(names), "in_training": len(names & training_names)}


def summarize_trials(trials):
    """Consume the lazy iterable of booleans `trials`, and return its counts and mean time."""
    start_time = time.perf_counter()
    outcomes = list(trials)
    seconds_each = (time.perf_counter() - start_time) / len(outcomes)
    return {"satisfied": sum(outcomes), "trials": len(outcomes), "seconds_each": seconds_each}


def iter_lexical_trials(model, candidate_words, trial_count, rng):
    """Yield whether each sample includes one random word, ends with another, and obeys a ban."""
    for seed in range(trial_count):
        included_word, last_word = map(str, rng.choice(candidate_words, 2))
        text = model.generate(
            include=included_word,
            ban=BANNED_WORD,
            ends_with=last_word,
            length=model.profile.tokens_per_100_words // 3,
            random_seed=seed,
        )
        words = re.findall(r"\w+", text.lower())
        yield included_word in words and BANNED_WORD not in words and words[-1] == last_word


def iter_rhyme_trials(model, scheme, trial_count):
    """Yield whether each sampled stanza follows the rhyme scheme `scheme`."""
    for sample in model.samples(n=trial_count, rhyme=scheme, random_seed=0):
        last_words = [split_words(line)[-1] for line in sample.text.split("\n")]
        yield len(last_words) == len(scheme) and all(
            is_rhyme(last_words[first], last_words[second])
            for first, second in RHYMING_LINES_BY_SCHEME[scheme]
        )


def measure_constraints(context):
    """Samples that satisfy --include, --ban and --ends-with together, and stanzas that rhyme."""
    rng = np.random.default_rng(0)
    trial_count = 10 if context.quick else 100
    lyrics_path = context.get_corpus_path("irish-lyrics.txt")
    corpus_words = set(lyrics_path.read_text("utf-8").split()) - {BANNED_WORD}
    candidate_words = sorted(word for word in corpus_words if word.isalpha() and word.islower())
    for level in ("word", "char", "subword"):
        if level == "word":
            run_directory = context.get_lyrics_run()
        else:
            run_directory = context.train_cached(
                f"lyrics-{level}", lyrics_path, "--level", level, "--epochs", 4
            )
        model = textgen.load(run_directory)
        yield level, summarize_trials(iter_lexical_trials(model, candidate_words, trial_count, rng))

    model = textgen.load(context.get_lyrics_run())
    for scheme in RHYMING_LINES_BY_SCHEME:
        yield scheme, summarize_trials(iter_rhyme_trials(model, scheme, trial_count // 2))


def measure_labels(context):
    """How often a classifier predicts the label that a sample was conditioned on."""
    table_path = context.find_table("agnews.train")
    seconds = 30 if context.quick else 150
    generator_run, training = context.train("news", table_path, "--time", seconds)
    classifier_run = context.train_cached(
        "agnews-linear", table_path, command=CLASSIFY_TRAIN_COMMAND
    )
    generator = textgen.load(generator_run)
    classifier = textgen.load(classifier_run)
    matches = [
        classifier.predict(sample.text).label == label
        for label in classifier.labels
        for sample in generator.samples(n=SAMPLES_PER_LABEL, plain=True, label=label, random_seed=0)
    ]
    yield f"agnews, {len(matches)} samples", training.cost | {"agreement": float(np.mean(matches))}


def measure_fine_tune(context):
    """Character-level test loss on the lyrics, from scratch and from a model of Shakespeare."""
    lines = context.read_corpus("irish-lyrics.txt").splitlines(keepends=True)
    train_path = context.write_text("train.txt", "".join(lines[:-FINE_TUNING_TEST_LINE_COUNT]))
    test_path = context.write_text("test.txt", "".join(lines[-FINE_TUNING_TEST_LINE_COUNT:]))
    flags_by_name = {
        "from scratch": ["--level", "char"],
        "--init": ["--init", context.get_shakespeare_run()],
    }
    for name, flags in flags_by_name.items():
        run_directory, training = context.train("fine-tuned", train_path, *flags)
        yield name, training.cost | {"loss": evaluate_generator(run_directory, test_path)["loss"]}
