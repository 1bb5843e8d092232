"""Selecting what the backbone reads of the training text: prompt prefixes and training passages."""

import numpy as np

from textgen.data.splits import subsample_sequence
from textgen.data.token_sequence import TokenSequence
from textgen.generation.token_table import TokenTable
from textgen.models.adapter.backbone import group_by_label
from textgen.text.vocabulary import NEWLINE_ID

_MAX_PREFIX_TOKENS = 512
_MIN_PREFIX_TOKENS = 24
_MAX_TOTAL_PREFIX_TOKENS = 4096  # over all labels
# A prefix has several excerpts. After a single one, every sample would continue its story.
EXCERPT_TOKENS = 128
_TEXT_PASSAGE_TOKENS = 384
_LIST_PASSAGE_TOKENS = 1000


def select_prefixes_and_passages(
    train: TokenSequence, token_table: TokenTable, max_tokens: int
) -> tuple[list[np.ndarray], list[TokenSequence]]:
    """Return the token ids of a prompt prefix for each label, and the passages to train on.

    The two are disjoint. Otherwise the backbone could predict a passage by copying the prefix.

    Args:
        train: The training split.
        token_table: Its tokens and its profile.
        max_tokens: The approximate limit on the passages' total length.
    """
    profile = token_table.profile
    prefix_count = max(1, len(profile.labels))
    prefix_length = max(_MIN_PREFIX_TOKENS, _MAX_TOTAL_PREFIX_TOKENS // prefix_count)
    prefix_length = min(prefix_length, _MAX_PREFIX_TOKENS)
    prefixes = [np.zeros(0, np.int32)] * prefix_count
    passages = []

    # A slice avoids an index array as long as the corpus.
    groups = group_by_label(train) if profile.labels else [(None, slice(None))]
    for label_index, positions in groups:
        sequence = train[positions]
        if len(train) > max_tokens:
            # Half of the budget is divided equally, so that a rare label is learned too.
            budget_fraction = (len(sequence) / len(train) + 1 / prefix_count) / 2
            label_budget = max(2 * prefix_length, int(max_tokens * budget_fraction))
            sequence = subsample_sequence(sequence, label_budget, profile.is_list)
        max_length = min(prefix_length, len(sequence) // 3)
        if profile.is_list:
            prefix, label_passages = _split_items(sequence, max_length)
        else:
            prefix, label_passages = _split_text(sequence, max_length, token_table)
        prefixes[label_index or 0] = prefix
        passages += [passage for passage in label_passages if len(passage)]
    return prefixes, passages


def _split_items(
    items: TokenSequence, prefix_length: int
) -> tuple[np.ndarray, list[TokenSequence]]:
    """Shuffle `items` and split them. After a sorted prefix, the backbone would keep sorting."""
    items = items.select_lines(np.random.default_rng(0).permutation(items.line_count))
    line_offsets = items.line_offsets
    target_offsets = range(prefix_length, len(items), _LIST_PASSAGE_TOKENS)
    line_indices = line_offsets.searchsorted(target_offsets, "right") - 1
    split_offsets = np.unique(line_offsets[line_indices])
    prefix, *passages = (items[part] for part in np.split(np.arange(len(items)), split_offsets))
    return prefix.token_ids[:-1].astype(np.int32), passages  # `Backbone` adds the final newline


def _split_text(
    text: TokenSequence, prefix_length: int, token_table: TokenTable
) -> tuple[np.ndarray, list[TokenSequence]]:
    """Split `text` into passages, and move the starts of evenly spaced ones into a prefix."""
    passages: list[TokenSequence] = []
    line_start_indices = []  # of the passages that start a line
    while len(text):
        if not passages or passages[-1].token_ids[-1] == NEWLINE_ID:
            line_start_indices.append(len(passages))
        end = _find_boundary(text.token_ids, _TEXT_PASSAGE_TOKENS, token_table)
        passages.append(text[:end])
        text = text[end:]

    excerpt_count = min(max(1, prefix_length // EXCERPT_TOKENS), len(line_start_indices))
    paragraph_break = np.full(2, NEWLINE_ID)
    prefix_parts = []
    for excerpt_index in range(excerpt_count):
        # The midpoints of `excerpt_count` equal intervals.
        midpoint = (2 * excerpt_index + 1) * len(line_start_indices) // (2 * excerpt_count)
        passage_index = line_start_indices[midpoint]
        passage = passages[passage_index]
        end = _find_boundary(passage.token_ids, prefix_length // excerpt_count, token_table)
        prefix_parts += [_strip_newlines(passage.token_ids[:end]), paragraph_break]
        passages[passage_index] = passage[end:]
    prefix = np.concatenate(prefix_parts)[:-1]  # `Backbone` adds the final newline
    return prefix.astype(np.int32), passages


def _find_boundary(token_ids: np.ndarray, max_length: int, token_table: TokenTable) -> int:
    """Return the last paragraph, line or sentence end in the second half of `max_length` tokens."""
    if len(token_ids) <= max_length:
        return len(token_ids)
    ends_line = token_ids[:max_length] == NEWLINE_ID
    ends_paragraph = ends_line & np.roll(ends_line, 1)
    ends_sentence = token_table.is_terminator[token_ids[:max_length]]
    for is_boundary in (ends_paragraph, ends_line, ends_sentence):
        if is_boundary[max_length // 2 :].any():
            return int(np.flatnonzero(is_boundary)[-1]) + 1
    return max_length


def _strip_newlines(token_ids: np.ndarray) -> np.ndarray:
    return np.trim_zeros(token_ids.astype(np.int32) - NEWLINE_ID) + NEWLINE_ID
