"""The limits on copying and repetition, with trained models."""

import pytest

from tests.integration.generation.helpers import generate_texts
from tests.support.files import LIST_ITEMS, VERSE_TEXT
from tests.support.words import list_word_ngrams, split_words
from textgen.generation.constraints.bloom_filter import get_bits, hash_ngrams

TRAINING_LINES = VERSE_TEXT.split("\n")
TRAINING_8_GRAMS = set(list_word_ngrams(VERSE_TEXT, 8))
PROTECTED_LINES = {tuple(words) for words in map(split_words, TRAINING_LINES) if len(words) >= 5}
COPY_PRONE_OPTIONS = {"familiarity": 3, "temperature": 0.5, "plain": True}


def contains_copy(text):
    has_line = any(tuple(split_words(line)) in PROTECTED_LINES for line in text.split("\n"))
    return has_line or not TRAINING_8_GRAMS.isdisjoint(list_word_ngrams(text, 8))


def iter_copy_prone_texts(model, sample_count, batch_size, **options):
    for seed in range(sample_count // batch_size):
        yield from generate_texts(
            model, "", batch_size, random_seed=seed, **COPY_PRONE_OPTIONS, **options
        )


def test_allow_copies_produces_copies(model_of_each_kind):
    texts = iter_copy_prone_texts(model_of_each_kind, 600, 60, allow_copies=True)
    assert any(map(contains_copy, texts))


@pytest.mark.parametrize(("sample_count", "batch_size"), [(32, 1), (144, 12)])
def test_no_sample_copies_eight_words_or_a_line(model_of_each_kind, sample_count, batch_size):
    texts = iter_copy_prone_texts(model_of_each_kind, sample_count, batch_size)
    assert list(filter(contains_copy, texts)) == []


def test_bloom_filter_has_ngrams_that_cross_into_validation_text(model_at_each_level):
    table = model_at_each_level.token_table
    bloom_filter = model_at_each_level.bloom_filter
    symbols = table.symbols[table.encode(VERSE_TEXT.strip()).token_ids]
    assert get_bits(bloom_filter.symbol_bits, hash_ngrams(symbols, bloom_filter.ngram_size)).all()


@pytest.mark.parametrize("line", TRAINING_LINES[:4], ids=range(4))
def test_copy_started_by_prompt_is_not_completed(model_of_each_kind, line):
    prompt = line.rpartition(" ")[0]
    (text,) = generate_texts(model_of_each_kind, prompt, plain=True, top_k=2, familiarity=3)
    assert split_words(text.split("\n")[0]) != split_words(line)


def count_repeated_ngrams(model, batch_size, is_enabled):
    """Return the number of repeats in each sample, with or without `no_repeat`."""
    is_word_level = model.profile.is_word_level
    size = 4 if is_word_level else 12
    options = {"temperature": 0.2, "allow_copies": True, "repetition_penalty": 1, "plain": True}
    no_repeat = size if is_enabled else 0
    counts = []
    for text in generate_texts(model, "", batch_size, length=600, no_repeat=no_repeat, **options):
        symbols = split_words(text) if is_word_level else text
        ngrams = [tuple(symbols[start : start + size]) for start in range(len(symbols) - size + 1)]
        counts.append(len(ngrams) - len(set(ngrams)))
    return counts


@pytest.mark.parametrize("batch_size", [1, 5])
def test_no_repeat_prevents_repeated_ngrams(model_at_each_level, batch_size):
    assert max(count_repeated_ngrams(model_at_each_level, batch_size, is_enabled=True)) == 0


@pytest.mark.parametrize("batch_size", [1, 5])
def test_zero_no_repeat_allows_repeated_ngrams(model_at_each_level, batch_size):
    assert min(count_repeated_ngrams(model_at_each_level, batch_size, is_enabled=False)) > 0


def test_repetition_penalty_reduces_repeated_words(model_at_each_level):
    def count_repeated_words(penalty):
        options = {"plain": True, "temperature": 0.6, "repetition_penalty": penalty}
        count = 0
        for text in generate_texts(model_at_each_level, sample_count=60, **options):
            words = [word for word in split_words(text) if len(word) > 4]
            count += sum(
                word in words[max(0, index - 8) : index] for index, word in enumerate(words)
            )
        return count

    assert count_repeated_words(penalty=8) < 0.7 * count_repeated_words(penalty=1)


@pytest.fixture(scope="module")
def generated_names(name_list_model):
    return "\n".join(generate_texts(name_list_model, sample_count=20, num_lines=10)).split("\n")


def test_list_items_are_distinct(generated_names):
    assert len(generated_names) == 200
    assert len(set(generated_names)) == 200


def test_list_items_are_not_training_items(generated_names):
    assert set(generated_names).isdisjoint(LIST_ITEMS)


def test_list_items_are_single_words(generated_names):
    assert all(name.isalpha() for name in generated_names)
