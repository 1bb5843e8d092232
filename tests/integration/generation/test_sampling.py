"""Prompts, seeds, streaming and the ways to end a sample, with trained models."""

import re

import numpy as np
import pytest

from tests.integration.generation.helpers import generate_texts, with_and_without_search
from tests.support.files import parse_json_lines
from textgen.data.token_sequence import TokenSequence

STREAM_PROMPT = "The sea"
with_two_seeds = pytest.mark.parametrize("seed", range(2))


@pytest.mark.parametrize("prompt", ["", "Zebedee went to  DUBLIN ", "猫 é\n"])
def test_cli_continues_prompt_verbatim_for_requested_length(invoke_cli, word_model, prompt):
    result = invoke_cli(
        "generate", prompt, "--model", word_model.path, "--json", "--length", 30, "-n", 3
    )
    samples = parse_json_lines(result.stdout)
    assert len({sample["text"] for sample in samples}) == 3
    for sample in samples:
        assert sample["text"].startswith(prompt)
        assert len(sample["text"]) > len(prompt) + 30
        assert sample["tokens"] == 30
        assert sample["ended"] == "length"
        assert sample["log_probability"] < 0


@pytest.mark.parametrize("prompt", ["", "Zebedee went to  DUBLIN ", "猫 é\n"])
def test_cli_names_unknown_prompt_words(invoke_cli, word_model, prompt):
    result = invoke_cli("generate", prompt, "--model", word_model.path, "--plain", "--length", 1)
    assert ("Zebedee" in result.stderr) == ("Zebedee" in prompt)


@pytest.mark.parametrize(
    "flag",
    ["--temperature=-1", "--temperature=nan", "--top-p=2", "--length=0", "-n0", "--beam=999"],
)
def test_cli_reports_range_of_invalid_value(invoke_cli, word_model, flag):
    invoke_cli("generate", "--model", word_model.path, flag, error="must be between")


@pytest.fixture(scope="module", params=[True, False], ids=["plain", "search"])
def stream_options(request):
    return {"ban": "the"} | ({"plain": True} if request.param else {"effort": 0.1})


@pytest.fixture(scope="module")
def seeded_text(model_of_each_kind, stream_options):
    return model_of_each_kind.generate(STREAM_PROMPT, random_seed=1, **stream_options)


def test_stream_gives_same_text_in_pieces(model_of_each_kind, stream_options, seeded_text):
    pieces = list(model_of_each_kind.stream(STREAM_PROMPT, random_seed=1, **stream_options))
    assert STREAM_PROMPT + "".join(pieces) == seeded_text
    if not model_of_each_kind.profile.is_list:
        assert len(pieces) > 5


def test_other_seed_gives_other_text(model_of_each_kind, stream_options, seeded_text):
    assert any(
        model_of_each_kind.generate(STREAM_PROMPT, random_seed=seed, **stream_options)
        != seeded_text
        for seed in range(2, 8)
    )


def test_samples_do_not_depend_on_core_count(word_model, monkeypatch):
    monkeypatch.setattr("textgen.generation.budget._MIN_BATCH_SIZE", 8)
    monkeypatch.setattr("textgen.generation.budget._MAX_BATCH_SIZE", 8)

    def generate_on_cores(core_count):
        monkeypatch.setattr("textgen.parallel.get_core_count", lambda: core_count)
        return generate_texts(word_model, sample_count=29, plain=True, length=20)

    single_core_texts = generate_on_cores(1)
    assert len(set(single_core_texts)) == 29
    assert generate_on_cores(2) == single_core_texts


def test_zero_temperature_equals_top_1(word_model):
    assert word_model.generate(temperature=0) == word_model.generate(top_k=1)


@with_and_without_search
@with_two_seeds
def test_num_lines_sets_line_count(model_at_each_level, plain, seed):
    (text,) = generate_texts(model_at_each_level, plain=plain, random_seed=seed, num_lines=3)
    assert len(re.findall(r".+", text)) == 3


@with_and_without_search
@with_two_seeds
def test_stop_ends_at_first_match(model_at_each_level, plain, seed):
    options = {"plain": plain, "random_seed": seed, "stop": ",", "length": 900}
    (text,) = generate_texts(model_at_each_level, **options)
    assert re.fullmatch(r"[^,]*,", text)


@with_and_without_search
@with_two_seeds
def test_sentences_sets_sentence_count(model_at_each_level, plain, seed):
    (text,) = generate_texts(model_at_each_level, plain=plain, random_seed=seed, sentences=1)
    assert re.fullmatch(r"[^.!?]*[.!?]+\W*", text)


@with_and_without_search
@with_two_seeds
def test_character_count_is_within_bounds(model_at_each_level, plain, seed):
    options = {"plain": plain, "random_seed": seed, "min_chars": 60, "max_chars": 90}
    (text,) = generate_texts(model_at_each_level, **options)
    assert 60 <= len(text) <= 90


@with_and_without_search
@with_two_seeds
def test_length_sets_token_count(model_at_each_level, plain, seed):
    options = {"plain": True} if plain else {"effort": 0.1}
    (sample,) = model_at_each_level.samples(length=23, random_seed=seed, **options)
    assert sample.tokens == 23
    assert sample.ended == "length"


def test_log_probability_equals_model_score(model_at_each_level):
    model = model_at_each_level
    (sample,) = model.samples(num_lines=5, effort=0.1, random_seed=0)
    sequence = TokenSequence(model.token_table.encode(sample.text).token_ids)
    if len(sequence) == sample.tokens:
        expected = np.log(model.predictor.score_sequence(sequence, False)).sum()
        assert sample.log_probability == pytest.approx(expected, rel=1e-3)
    else:  # only subwords can encode one text in several ways
        assert model.profile.level == "subword"
