"""`ban`, `include` and `ends_with`, with trained models."""

import re

import numpy as np
import pytest

import textgen
from tests.integration.generation.helpers import generate_texts
from tests.support.files import FORMAT_1_DIRECTORY, VERSE_TEXT
from tests.support.words import split_words

BANNED_PHRASES = ["And", "a", "in the"]
BANNED_PATTERN = re.compile(r"(?i)\b(?:and|a|in\s+the)\b")


@pytest.fixture(scope="module", params=[True, False], ids=["plain", "search"])
def generate_joined_text(request, model_of_each_kind):
    plain = request.param
    sample_count = 20 if plain else 2

    def generate_text(**options):
        return "\n".join(
            generate_texts(model_of_each_kind, "", sample_count, plain=plain, **options)
        )

    return generate_text


@pytest.fixture(scope="module")
def text_with_bans(generate_joined_text):
    return generate_joined_text(ban=BANNED_PHRASES)


def test_phrases_occur_without_ban(generate_joined_text):
    assert BANNED_PATTERN.search(generate_joined_text())


def test_banned_phrases_do_not_occur(text_with_bans):
    assert BANNED_PATTERN.findall(text_with_bans) == []


def test_banned_words_are_replaced_instead_of_misspelled(text_with_bans):
    assert np.isin(split_words(text_with_bans), split_words(VERSE_TEXT)).mean() > 0.85


def test_line_break_can_be_banned(model_at_each_level):
    assert "\n" not in model_at_each_level.generate(ban="\n")


@pytest.mark.parametrize("strategy_options", [{"plain": True}, {"beam": 3}, {}], ids=str)
def test_include_ban_and_ends_with_combine(model_of_each_kind, strategy_options):
    profile = model_of_each_kind.profile
    options = {"include": ["morning", "gold"], "ban": ["the", "and"], "ends_with": "sea"}
    if strategy_options:
        options["length"] = profile.tokens_per_100_words // 3
    else:
        options["num_lines"] = 1 if profile.is_list else 4
    texts = generate_texts(model_of_each_kind, "I", 3, **options, **strategy_options)
    assert len(set(texts)) == 3
    for words in map(split_words, texts):
        assert {"morning", "gold"} <= set(words)
        assert words[-1] == "sea"
        assert {"the", "and"}.isdisjoint(words)


@pytest.mark.parametrize(
    ("parameter", "count", "separator"), [("num_lines", 3, r"\n+"), ("sentences", 2, r"[.!?]\s")]
)
def test_ends_with_ends_last_requested_segment(model_at_each_level, parameter, count, separator):
    options = {"plain": True, "ends_with": "home", "include": "door", parameter: count}
    for text in generate_texts(model_at_each_level, sample_count=3, **options):
        assert len(re.split(separator, text)) == count
        assert split_words(text)[-1] == "home"


def test_subword_model_includes_word_whose_usual_pieces_are_unknown():
    model = textgen.load(FORMAT_1_DIRECTORY / "subword.safetensors")
    known_letters = {token for token in model.vocabulary.tokens if len(token) == 1}
    words = [
        word
        for word in dict.fromkeys(split_words(VERSE_TEXT))
        if len(word) > 3
        and set(word) <= known_letters
        and model.token_table.encode(f"a {word}").unknown_tokens
    ]
    assert words
    for word in words[:3]:
        assert word in split_words(model.generate(include=word, length=30))


def test_phrases_match_substrings_of_names(name_list_model):
    options = {"include": "ar", "ban": "e", "ends_with": "n", "min_chars": 5, "max_chars": 8}
    names = generate_texts(name_list_model, sample_count=15, **options)
    assert len(set(names)) == 15
    for name in names:
        assert re.fullmatch(r"(?=.*ar)[^e]{4,7}n", name)


def test_name_lengths_span_character_bounds(name_list_model):
    names = generate_texts(name_list_model, sample_count=100, min_chars=4, max_chars=5)
    assert set(map(len, names)) == {4, 5}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--include", "xylophone"], "has not seen xylophone"),
        (["--include", "sea", "--ban", "Sea"], "contradict"),
        (["--include", "sea", "--include", "gold", "--length", 1], "--length"),
    ],
)
def test_cli_rejects_unsatisfiable_phrases(invoke_cli, word_model, arguments, expected_message):
    invoke_cli("generate", "--model", word_model.path, *arguments, error=expected_message)
