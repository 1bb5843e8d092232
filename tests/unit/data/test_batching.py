import numpy as np

from textgen.data.batching import BPTTBatcher, build_padded_prefixes
from textgen.data.token_sequence import TokenSequence
from textgen.text.vocabulary import NEWLINE_ID


def build_batcher():
    sequence = TokenSequence(np.arange(2, 202))
    return BPTTBatcher(
        sequence, batch_size=4, sequence_length=5, context_length=2, shuffle_lines=False, seed=0
    )


def test_batch_context_is_end_of_previous_batch():
    batcher = build_batcher()
    np.testing.assert_array_equal(batcher[1].token_ids[:, :2], batcher[0].token_ids[:, -2:])


def test_batch_does_not_depend_on_previous_calls():
    used_batcher = build_batcher()
    used_batcher[0]
    np.testing.assert_array_equal(used_batcher[25].token_ids, build_batcher()[25].token_ids)


def test_prefixes_are_left_padded_at_line_start():
    sequence = TokenSequence(np.array([5, 6, NEWLINE_ID, 7, 8, NEWLINE_ID]))
    prefixes = build_padded_prefixes(sequence, np.array([2, 4]), prefix_length=3)
    assert prefixes.tolist() == [[0, 5, 6], [0, 0, 7]]
