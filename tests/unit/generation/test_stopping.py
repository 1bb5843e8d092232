import pytest

from tests.support.fake_predictor import (
    LEVELS,
    build_context,
    build_resources,
    build_token_table,
    feed_text,
)
from textgen.errors import ParameterError
from textgen.generation.constraints.base import ConstraintStatus, FinishReason
from textgen.generation.stopping import (
    CharacterCountCriterion,
    LineCountCriterion,
    ListItemCriterion,
    SentenceCountCriterion,
    StoppingCriteriaList,
    StopStringCriterion,
    WordCountCriterion,
)

TEXT = "Mr. Lee ran.\n\nHe sat, and hid. We left\n"


@pytest.fixture(params=LEVELS)
def table(request):
    return build_token_table(TEXT, request.param)


def test_line_count_skips_blank_lines(table):
    result = feed_text(LineCountCriterion(table, 2), table, TEXT + TEXT)
    assert result.consumed_text == TEXT


def test_list_item_rejects_empty_line(table):
    assert feed_text(ListItemCriterion(table), table, "\n").status == ConstraintStatus.REJECTED


def test_sentence_count_skips_abbreviations(table):
    result = feed_text(SentenceCountCriterion(table, 1), table, TEXT)
    assert result.consumed_text == "Mr. Lee ran.\n"


def test_sentence_count_skips_complete_sentence_in_prompt(table):
    prompt = "Mr. Lee ran."
    result = feed_text(SentenceCountCriterion(table, 1), table, TEXT.removeprefix(prompt), prompt)
    assert result.consumed_text.startswith("\n\nHe sat, and hid. ")


def test_word_count_ends_at_word_boundary(table):
    result = feed_text(WordCountCriterion(table, 2), table, "He sat, and hid.")
    assert result.consumed_text.rstrip(",") == "He sat"


def test_stop_string_matches_across_tokens(table):
    result = feed_text(StopStringCriterion(table, ["sat, and"]), table, TEXT)
    assert result.consumed_text == "Mr. Lee ran.\n\nHe sat, and"


def test_stop_string_trims_rest_of_last_token(table):
    assert StopStringCriterion(table, ["sa"]).trim_text("He", " sat") == "He sa"


@pytest.mark.parametrize(
    ("is_list", "expected"), [(False, ConstraintStatus.FINISHED), (True, ConstraintStatus.FAILED)]
)
def test_exceeding_max_chars_ends_text_but_discards_list_item(is_list, expected):
    table = build_token_table(TEXT, "char", is_list=is_list)
    result = feed_text(CharacterCountCriterion(table, 0, 5), table, " sat, and", prompt="He")
    assert result.consumed_text == " sat"
    assert result.status == expected


@pytest.mark.parametrize(("min_chars", "expected"), [(6, True), (7, False)])
def test_min_chars_includes_prompt(table, min_chars, expected):
    criterion = CharacterCountCriterion(table, min_chars, None)
    assert criterion.can_finish(feed_text(criterion, table, " sat", prompt="He").state) == expected


def test_prompt_that_fills_max_chars_is_rejected():
    with pytest.raises(ParameterError, match="includes the prompt"):
        build_context(build_resources(), "the cat", max_chars=7)


@pytest.mark.parametrize(
    ("options", "expected_reason"),
    [({"stop": "sat"}, FinishReason.STOP), ({"length": 3}, FinishReason.LENGTH)],
)
def test_criteria_list_truncates_later_segment(options, expected_reason):
    context = build_context(build_resources(), **options)
    encode = context.token_table.encode_exactly
    criteria = StoppingCriteriaList(
        context.stopping_criteria, context.prompt, context.config.length
    )
    state = context.append_tokens(context.create_state(None), encode("the cat"))
    assert criteria.find_stop(state) is None
    stopped = criteria.find_stop(context.append_tokens(state, encode("sat on the mat")))
    assert stopped.token_ids.tolist() == encode("the cat sat")
    assert stopped.finish_reason == expected_reason
