import pytest

from tests.support.fake_predictor import LEVELS, build_token_table


@pytest.mark.parametrize("level", LEVELS)
def test_decode_inverts_encode(level):
    table = build_token_table(level=level)
    text = "the cat sat on the mat,\nand the dog"
    assert table.decode(table.encode(text).token_ids, table.encode("")) == text


def test_encode_falls_back_to_known_case():
    table = build_token_table()
    assert table.encode("The CAT").token_ids.tolist() == table.encode_exactly("the cat")


def test_encode_lists_each_unknown_token_once():
    assert build_token_table().encode("the gnu and the gnu").unknown_tokens == ["gnu"]


def test_decode_does_not_double_trailing_space_of_prompt():
    table = build_token_table()
    assert table.decode(table.encode_exactly("cat"), table.encode("the ")) == "cat"


def test_encode_exactly_returns_none_for_unknown_word():
    assert build_token_table().encode_exactly("gnu") is None


def test_encode_exactly_finds_other_subword_segmentation():
    table = build_token_table("a\nbc", "subword")  # the tokenizer gives "ab" and "c"
    assert table.vocabulary.decode(table.encode_exactly("abc")) == ["a", "bc"]


@pytest.mark.parametrize("level", LEVELS)
def test_mark_word_starts_marks_one_token_per_word(level):
    table = build_token_table(level=level)
    token_ids = table.encode("the mat,\nand the dog").token_ids
    assert table.mark_word_starts(token_ids).sum() == 5
