"""Every combination of options is honoured, or refused with the names of two that conflict.

The checks read only the text. They share no code with generation's own verification.
"""

import re
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.fake_predictor import LEVELS, build_resources
from tests.support.words import list_word_ngrams, split_words
from textgen.errors import TextgenError
from textgen.generation.config import GenerationConfig
from textgen.generation.generator import TextGenerator
from textgen.generation.resources import DecodingSettings
from textgen.generation.verse.forms import Form, Stanza
from textgen.options import get_option_specs

# Every word has one syllable, and only the words of a group rhyme.
TEXT = (
    "the cat sat on a mat,\n"
    "a dog ran to the sea.\n"
    "we sang in a tree\n"
    "and a rat hid in the hat.\n"
    "the fog hid a bee, and we ran\n"
    "to a man on the log.\n"
)
RHYME_GROUPS = ["cat sat mat rat hat", "sea tree bee we", "dog fog log", "ran man", "the a to"]
WORD_COUNTS = Counter(split_words(TEXT))
LEARNED_FORMS = {
    "none": Form(kind="prose", word_counts=WORD_COUNTS),  # supplies only the lexicon
    "verse": Form(
        kind="verse",
        stanzas=[Stanza([5, 5], "AA")],
        has_stanza_breaks=True,
        word_counts=WORD_COUNTS,
    ),
    "prose": Form(kind="prose", segment_word_deciles=[6] * 9, word_counts=WORD_COUNTS),
}
# The syllable counts and the rhyme scheme.
NAMED_FORMS = {"haiku": ([5, 7, 5], "ABC"), "limerick": ([8, 8, 5, 5, 8], "AABBA")}

OPTION_VALUES = {
    "length": [3, 12, 60],
    "temperature": [0, 1.3],
    "top_k": [1, 8],
    "top_p": [0.9],
    "min_p": [0.05],
    "familiarity": [0],
    "beam": [2],
    "plain": [True],
    "effort": [0.5],
    "allow_copies": [True],
    "copy_length": [30],
    "no_repeat": [3],
    "repetition_penalty": [1.5],
    "include": [["dog"], ["hat", "bee"]],
    "ban": [["the"], ["dog"], ["\n"]],
    "ends_with": ["sea"],
    "stop": [[","], ["a man"]],
    "num_lines": [1, 2, 3],
    "sentences": [1, 2],
    "min_chars": [20, 120],
    "max_chars": [30, 150],
    "suffix": ["\nwe sat in a tree", " on the log."],
    "form": ["haiku", "limerick"],
    "rhyme": ["AA", "ABA"],
    "syllables": [[3], [4, 6]],
    "acrostic": ["SAM"],
}
# These depend on the model and not on other options, and have their own tests.
UNCOMBINED_OPTIONS = {"label", "about", "random_seed"}
FORM_OPTIONS = {"form", "rhyme", "syllables", "acrostic"}


@cache
def get_resources(learned_form, level):
    settings = DecodingSettings(segment_beam_width=8)
    resources = build_resources(
        TEXT, level, form=LEARNED_FORMS[learned_form], settings=settings, with_bloom_filter=True
    )
    return replace(resources, has_learned_form=learned_form != "none")


def generate_sample(resources, prompt, options, seed):
    generator = TextGenerator(resources, prompt, GenerationConfig(random_seed=seed, **options))
    return next(generator.generate_samples(1))


@st.composite
def draw_options(draw, names):
    chosen_names = draw(st.lists(st.sampled_from(names), min_size=2, max_size=4, unique=True))
    return {name: draw(st.sampled_from(OPTION_VALUES[name])) for name in chosen_names}


def check_request(resources, prompt, options, seed):
    """Return whether the request is honoured. If it is refused, two options must be named."""
    try:
        sample = generate_sample(resources, prompt, options, seed)
    except TextgenError as error:
        named_options = set(re.findall(r"`(\w+)", str(error))) & set(options)
        assert len(named_options) >= 2, error
        return False

    suffix = options.get("suffix", "")
    assert sample.text.startswith(prompt)
    assert sample.text.endswith(suffix)
    continuation = sample.text.removeprefix(prompt).removesuffix(suffix)
    check_phrases(continuation, options)
    check_length(sample, continuation, options)
    check_selection(resources, prompt, options, sample)
    if FORM_OPTIONS & set(options):
        check_form(sample.text, options)
    return True


def check_phrases(continuation, options):
    words = split_words(continuation)
    assert set(options.get("include", [])) <= set(words)
    for phrase in options.get("ban", []):
        assert phrase not in (continuation if phrase.isspace() else words)
    if "ends_with" in options:
        assert words[-1] == options["ends_with"]


def check_length(sample, continuation, options):
    assert options.get("min_chars", 0) <= len(sample.text) <= options.get("max_chars", 10_000)
    assert sample.tokens <= options.get("length", 10_000)
    stop_texts = tuple(options.get("stop", []))
    assert not any(stop in continuation[:-1] for stop in stop_texts)
    if continuation.endswith(stop_texts):
        return
    if "num_lines" in options:
        assert len(re.findall(r"\S.*", continuation)) == options["num_lines"]
    if "sentences" in options:
        sentences = re.split(r"(?<=\w)\.+\s", continuation)
        assert sum(bool(split_words(text)) for text in sentences) == options["sentences"]


def check_selection(resources, prompt, options, sample):
    """Check the options that select tokens, of which the text of one sample shows little."""
    if "no_repeat" in options and resources.token_table.profile.is_word_level:
        ngrams = list_word_ngrams(sample.text.removesuffix(options.get("suffix", "")), 3)
        assert len(set(ngrams)) == len(ngrams)
    is_greedy = "beam" in options or options.get("temperature") == 0
    if is_greedy and not {"include", "ends_with"} & set(options):
        assert generate_sample(resources, prompt, options, seed=99).text == sample.text
    if "plain" in options:
        assert not (FORM_OPTIONS | {"suffix"}) & set(options)


def check_form(text, options):
    counts, scheme = NAMED_FORMS.get(options.get("form"), ([], ""))
    counts = options.get("syllables", counts)
    scheme = options.get("rhyme", scheme)
    lines = [split_words(line) for line in re.findall(r"\S.*", text)]
    if "form" in options and "num_lines" not in options:
        assert len(lines) == len(NAMED_FORMS[options["form"]][0])
    if scheme and "num_lines" not in options:
        assert len(lines) % len(scheme) == 0
    if "acrostic" in options:
        assert "".join(words[0][0] for words in lines).upper() == options["acrostic"]
    if set(options) & FORM_OPTIONS == {"syllables"} and "\n" in options.get("suffix", ""):
        lines.pop()  # the counts apply to the gap, and not to the user's line
    if counts:
        expected_counts = [counts[index % len(counts)] for index in range(len(lines))]
        assert [len(words) for words in lines] == expected_counts
    for first, second in combinations(range(min(len(scheme), len(lines))), 2):
        if scheme[first] == scheme[second]:
            last_words = {lines[first][-1], lines[second][-1]}
            assert len(last_words) == 2
            assert any(last_words <= set(group.split()) for group in RHYME_GROUPS)


def test_every_option_has_test_values():
    assert set(OPTION_VALUES) | UNCOMBINED_OPTIONS == set(get_option_specs(GenerationConfig))


@given(st.sampled_from(list(LEARNED_FORMS)), draw_options(list(OPTION_VALUES)), st.integers(0, 9))
def test_combination_is_honoured_or_refused(learned_form, options, seed):
    check_request(get_resources(learned_form, "word"), "", options, seed)


@settings(max_examples=30)
@given(
    st.sampled_from(LEVELS),
    draw_options([name for name in OPTION_VALUES if name not in FORM_OPTIONS | {"suffix"}]),
    st.integers(0, 9),
)
def test_combination_after_prompt_is_honoured_or_refused_at_each_level(level, options, seed):
    check_request(get_resources("none", level), "we sat.\n", options, seed)


@pytest.mark.parametrize(
    "options",
    [
        {"min_chars": 120, "num_lines": 2},
        {"min_chars": 60, "stop": [","]},
        {"max_chars": 150, "num_lines": 3},
        {"max_chars": 150, "ends_with": "sea"},
        {"form": "haiku", "length": 60},
        {"form": "haiku", "max_chars": 150, "min_chars": 20},
        {"form": "haiku", "rhyme": "ABA", "acrostic": "SAM"},
        {"form": "limerick", "include": ["dog"], "ban": ["the"]},
        {"rhyme": "AA", "min_chars": 120},
        {"syllables": [3], "max_chars": 30},
        {"beam": 2, "temperature": 0},
        {"plain": True, "ends_with": "sea", "num_lines": 3},
        {"suffix": "\nwe sat in a tree", "form": "haiku"},
        {"suffix": " on the log.", "include": ["dog"]},
    ],
    ids=str,
)
def test_compatible_options_are_honoured(options):
    assert check_request(get_resources("verse", "word"), "", options, seed=0)


@pytest.mark.parametrize(
    "options",
    [
        {"form": "haiku", "min_chars": 300},
        {"form": "sonnet", "max_chars": 150},
        {"form": "haiku", "length": 10},
        {"form": "limerick", "rhyme": "ABAB"},
        {"form": "haiku", "acrostic": "SAMS"},
        {"form": "haiku", "syllables": [3, 4, 5, 6]},
        {"acrostic": "SAM", "num_lines": 2},
        {"num_lines": 3, "sentences": 1},
        {"num_lines": 3, "length": 3},
        {"min_chars": 120, "length": 3},
    ],
    ids=str,
)
def test_conflicting_options_are_refused(options):
    assert not check_request(get_resources("verse", "word"), "", options, seed=0)
