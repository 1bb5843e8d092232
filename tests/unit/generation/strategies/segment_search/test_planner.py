import pytest

from tests.support.fake_predictor import SMALL_TEXT, build_context, build_resources
from textgen.generation.strategies.segment_search.planner import SegmentPlanner
from textgen.generation.verse.forms import Form, Stanza
from textgen.generation.verse.pronunciation import PronunciationDictionary

BALLAD = Form(
    kind="verse",
    stanzas=[Stanza([8, 6, 8, 6], "ABCB")],
    has_stanza_breaks=True,
    blocks_end_sentences=True,
    segment_word_deciles=[6] * 9,
)
PROSE = Form(kind="prose", segment_word_deciles=[10] * 9, block_size_deciles=[3] * 9)
PLAY = Form(
    kind="verse",
    segment_word_deciles=[10] * 9,
    block_size_deciles=[2] * 9,
    speaker_fractions={"ANN:\n": 0.5, "TOM:\n": 0.5},
)
CLAUSES = Form(
    kind="clauses", stanzas=[Stanza([5] * 4, "ABCD", 0.99), Stanza([7] * 4, "ABCD", 0.01)]
)


def plan_segments(learned_form, prompt="", is_list=False, **options):
    resources = build_resources(SMALL_TEXT + "ANN:\nTOM:\n", form=learned_form, is_list=is_list)
    context = build_context(resources, prompt, **options)
    pronunciations = PronunciationDictionary((), is_english=True)
    return SegmentPlanner(context, learned_form, pronunciations).plan_segments()


def describe_rhymes(plan):
    """Return a letter for each rhyme group in order of appearance, and "-" for unrhymed lines."""
    groups = list(dict.fromkeys(spec.rhyme_group for spec in plan if spec.rhyme_group))
    return "".join(
        "ABCDEFG"[groups.index(spec.rhyme_group)] if spec.rhyme_group else "-" for spec in plan
    )


def test_default_plan_has_whole_stanzas_with_their_own_rhymes():
    assert describe_rhymes(plan_segments(BALLAD)) == "-A-A-B-B-C-C-D-D-E-E"


def test_learned_syllable_counts_have_tolerance_of_one():
    assert [spec.syllable_range for spec in plan_segments(BALLAD)[:2]] == [(7, 9), (5, 7)]


def test_stanzas_are_separated_by_blank_line():
    assert [spec.prefix for spec in plan_segments(BALLAD, num_lines=6)] == [
        "",
        "",
        "",
        "",
        "\n",
        "",
    ]


def test_stanza_and_sample_end_sentences():
    plan = plan_segments(BALLAD, num_lines=6)
    assert [index for index, spec in enumerate(plan) if spec.must_end_sentence] == [3, 5]


@pytest.mark.parametrize(
    ("options", "expected_rhymes", "expected_counts"),
    [
        ({"form": "haiku"}, "---", [5, 7, 5]),
        ({"form": "limerick"}, "AABBA", [8, 8, 5, 5, 8]),
        ({"form": "sonnet"}, "ABABCDCDEFEFGG", [10] * 14),
        ({"rhyme": "aa bb", "syllables": "4"}, "AABB", [4] * 4),
        ({"rhyme": "AA", "syllables": "4", "num_lines": 4}, "AABB", [4] * 4),
        ({"syllables": "3,4,5"}, "---", [3, 4, 5]),
    ],
    ids=str,
)
def test_requested_form_is_exact(options, expected_rhymes, expected_counts):
    plan = plan_segments(BALLAD, **options)
    assert describe_rhymes(plan) == expected_rhymes
    assert [spec.syllable_range for spec in plan] == [(count, count) for count in expected_counts]


def test_later_rhyme_count_decreases():
    plan = plan_segments(BALLAD, form="limerick")
    assert [spec.later_rhyme_count for spec in plan] == [2, 1, 1, 0, 0]


def test_acrostic_has_one_stanza_per_word():
    plan = plan_segments(BALLAD, acrostic="TO SEA")
    assert [spec.prefix + spec.first_letter for spec in plan] == ["T", "O", "\nS", "E", "A"]


def test_free_form_drops_metre_and_rhyme():
    plan = plan_segments(BALLAD, form="free")
    assert {(spec.syllable_range, spec.rhyme_group) for spec in plan} == {(None, None)}


def test_rhyme_in_prose_gets_estimated_line_length():
    assert plan_segments(PROSE, rhyme="AA")[0].syllable_range == (8, 12)


def test_complete_prompt_lines_count_towards_stanza():
    plan = plan_segments(BALLAD, "the cat\nthe dog\nand", num_lines=2)
    assert [spec.is_in_prompt for spec in plan] == [True, True, False, False]


def test_prompt_that_ends_sentence_gets_line_break():
    plan = plan_segments(BALLAD, "the cat sat on the mat to sing.", num_lines=1)
    assert [spec.prefix for spec in plan] == ["", "\n"]


@pytest.mark.parametrize(
    ("prompt", "options"),
    [("the cat sat on the mat", {"form": "haiku"}), ("the cat", {"acrostic": "SEA"})],
)
def test_prompt_that_does_not_fit_becomes_title(prompt, options):
    assert plan_segments(BALLAD, prompt, **options)[0].prefix == "\n\n"


@pytest.mark.parametrize(
    ("prompt", "expected_prefix", "expected_count"),
    [
        ("the cat\n", "\n", 3),
        ("the cat\n\n", "", 3),
        ("the cat\nthe dog", "", 3),
        ("the cat\nthe dog ran to sea\n", "", 2),
        ("the dog ran to sea\n", "", 2),
        ("the dog ran to sea\nthe cat sat on a red mat\nthe rat hid in hats\n", "\n", 3),
    ],
)
def test_only_prompt_lines_that_fit_begin_a_haiku(prompt, expected_prefix, expected_count):
    plan = [spec for spec in plan_segments(BALLAD, prompt, form="haiku") if not spec.is_in_prompt]
    assert (plan[0].prefix, len(plan)) == (expected_prefix, expected_count)


@pytest.mark.parametrize(
    ("prompt", "expected_count"), [("a cat\na hat\n\na dog\n", 3), ("a cat\na dog\n", 1)]
)
def test_prompt_lines_must_have_requested_rhymes(prompt, expected_count):
    plan = plan_segments(BALLAD, prompt, rhyme="AA BB")
    assert sum(spec.is_in_prompt for spec in plan) == expected_count


def test_acrostic_repeats_over_num_lines():
    plan = plan_segments(BALLAD, acrostic="TO", num_lines=4)
    assert "".join(spec.first_letter for spec in plan) == "TOTO"


def test_prose_plan_has_requested_sentences_in_paragraphs():
    assert [spec.prefix for spec in plan_segments(PROSE, sentences=4)] == ["", "", "", "\n\n"]


def test_prose_plan_stops_at_default_word_count():
    assert sum(spec.word_count for spec in plan_segments(PROSE)) == 90


def test_speakers_alternate_after_prompt_speaker():
    prefixes = [spec.prefix for spec in plan_segments(PLAY, "TOM:") if spec.prefix]
    assert prefixes[:3] == ["\n", "\nANN:\n", "\nTOM:\n"]


@pytest.mark.parametrize(("num_lines", "expected_count"), [(3, 2), (4, 3), (5, 3)])
def test_speaker_names_count_as_lines(num_lines, expected_count):
    assert len(plan_segments(PLAY, num_lines=num_lines)) == expected_count


def test_clause_length_follows_prompt():
    assert [spec.syllable_range for spec in plan_segments(CLAUSES, "山水月风花雪")] == [(7, 7)] * 4


def test_list_plan_is_one_item():
    assert [spec.kind for spec in plan_segments(Form(kind="list"), is_list=True)] == ["item"]
