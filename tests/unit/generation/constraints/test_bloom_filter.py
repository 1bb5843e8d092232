from tests.support.fake_predictor import SMALL_TEXT, build_bloom_filter, build_token_table


def mark_copied_tokens(bloom_filter, table, text):
    token_ids = table.encode(text).token_ids
    return bloom_filter.mark_copied_tokens(token_ids, table, copy_length=5).tolist()


def test_only_tokens_inside_copied_span_are_marked():
    table = build_token_table()
    marks = mark_copied_tokens(
        build_bloom_filter(SMALL_TEXT, table), table, "dog a bird sang in the rat"
    )
    assert marks == [False, True, True, True, True, True, False]


def test_merge_keeps_ngrams_of_smaller_filter():
    table = build_token_table()
    larger = build_bloom_filter("the cat sat on the mat\n" * 1000, table)
    smaller = build_bloom_filter("a bird sang in the tree\n", table)
    assert len(smaller.symbol_bits) < len(larger.symbol_bits)
    larger.merge_from(smaller)
    assert all(mark_copied_tokens(larger, table, "a bird sang in the tree"))


def test_items_match_regardless_of_case_and_spacing():
    table = build_token_table("anna\nben\n", "char", is_list=True)
    bloom_filter = build_bloom_filter("anna\nben\n", table)
    assert bloom_filter.contains_item(" Anna ")
    assert not bloom_filter.contains_item("ann")
