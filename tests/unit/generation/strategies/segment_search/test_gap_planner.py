import pytest

from tests.unit.generation.strategies.segment_search.test_planner import (
    BALLAD,
    CLAUSES,
    PLAY,
    PROSE,
    plan_segments,
)
from textgen.errors import ParameterError

LINES = [
    "The cat sat on the mat to sing",
    "The dog ran to the sea",
    "The rat hid in a hat and slept",
    "A bird sang in the tree",
]


def plan_gap(prompt, suffix, learned_form=BALLAD, **options):
    plan = plan_segments(learned_form, prompt, suffix=suffix, **options)
    return [spec for spec in plan if not spec.is_in_prompt]


def join_lines(start, end=None):
    return "\n".join(LINES[start:end])


@pytest.mark.parametrize("prompt_ending", ["", "\n"])
@pytest.mark.parametrize("suffix_start", ["", "\n"])
def test_gap_is_one_line_with_or_without_line_breaks_around_it(prompt_ending, suffix_start):
    (spec,) = plan_gap(LINES[0] + prompt_ending, suffix_start + join_lines(2))
    assert prompt_ending + spec.prefix == spec.separator + suffix_start == "\n"
    assert spec.syllable_range == (6, 6)
    assert spec.rhyme_words == ("tree",)
    assert spec.following_text == join_lines(2)


def test_gap_has_every_line_that_a_closed_stanza_lacks():
    plan = plan_gap(LINES[0], LINES[3] + "\n\nThe end")
    assert [spec.rhyme_words for spec in plan] == [("tree",), ()]


def test_gap_that_ends_a_stanza_is_followed_by_a_blank_line():
    (spec,) = plan_gap(join_lines(0, 3), join_lines(0))
    assert spec.separator == "\n\n"


@pytest.mark.parametrize(
    ("prompt", "suffix"), [(join_lines(0), LINES[1]), (join_lines(0) + "\n", "\n" + join_lines(1))]
)
def test_longer_stanza_gets_no_blank_line(prompt, suffix):
    (spec,) = plan_gap(prompt, suffix)
    assert not (prompt + spec.prefix).endswith("\n\n")


def test_rhyme_scheme_follows_the_fixed_lines():
    (spec,) = plan_gap("", "The dog ran to the sea\nThe rat sat on a big red mat\nA bird in a hat")
    assert spec.rhyme_words == ("sea",)


def test_line_length_follows_the_fixed_lines():
    (spec,) = plan_gap("The cat\n", "\nThe dog\nA rat sat")
    assert spec.syllable_range == (3, 3)


def test_span_leaves_syllables_and_rhyme_to_the_rest_of_its_line():
    (spec,) = plan_gap(LINES[0] + "\nThe", " the sea\n" + join_lines(2))
    assert (spec.syllable_range, spec.rhyme_group) == ((4, 4), None)
    assert spec.following_text == " sea\n" + join_lines(2)


def test_span_before_punctuation_keeps_its_rhyme():
    (spec,) = plan_gap(LINES[0] + "\n", ",\n" + join_lines(2))
    assert spec.end_token_id is not None
    assert spec.rhyme_words == ("tree",)


def test_gap_completes_a_requested_form():
    plan = plan_gap("", "the dog ran to sea", form="haiku")
    assert [spec.syllable_range for spec in plan] == [(5, 5), (7, 7)]


def test_suffix_that_cannot_fit_a_requested_form_is_refused():
    with pytest.raises(ParameterError, match="`suffix` and `form` conflict"):
        plan_gap("", "\nthe dog", form="haiku")


@pytest.mark.parametrize(
    ("suffix", "expected_separator", "is_span"),
    [("The dog ran.", " ", False), ("\n\nThe dog ran.", "", False), ("and ran.", " ", True)],
)
def test_prose_gap_is_a_sentence_or_part_of_one(suffix, expected_separator, is_span):
    (spec,) = plan_gap("The cat sat.", suffix, PROSE)
    assert spec.kind == "sentence"
    assert spec.separator == expected_separator
    assert (spec.end_token_id is not None) == is_span


def test_prose_gap_has_requested_sentences():
    plan = plan_gap("", "The dog ran.", PROSE, sentences=2)
    assert [spec.following_text for spec in plan] == ["", " The dog ran."]


def test_gap_in_a_speech_starts_below_the_speaker():
    (spec,) = plan_gap("ANN:", LINES[0], PLAY)
    assert (spec.prefix, spec.separator, spec.syllable_range) == ("\n", "\n", (7, 9))


def test_gap_between_clauses_is_a_clause():
    (spec,) = plan_gap("山水月风花，", "雪云天江春，秋夜人心白。", CLAUSES)
    assert (spec.kind, spec.syllable_range, spec.separator) == ("clause", (5, 5), "")
