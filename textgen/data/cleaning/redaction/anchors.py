"""The vectorized prefilter, which finds the positions that the detectors examine."""

import re
import string
from functools import cache
from typing import NamedTuple

import numpy as np

MIN_NUMBER_DIGITS = 7
KEY_CHARACTERS = string.ascii_letters + string.digits + "_+/-"
MIN_KEY_LENGTH = 16
# The start of each ASCII label of `labelled_values`, by a rare pair of letters in its first six.
LABEL_PREFIXES_BY_BIGRAM = {
    "ss": ("passw", "passph", "passco", "passe ", "passe:", "pass:", "pass="),
    "pw": ("pw",),
    "pi": ("pin",),
    "od": ("code",),
    "cv": ("cv",),
    "tp": ("otp",),
    "ke": ("key", "token", "kenn"),
    "cr": ("secret",),
    "tw": ("wachtwoo",),
    "nh": ("senha",),
}
NON_ASCII_LABELS = ("contraseña", "hasło", "пароль", "密码", "密碼", "パスワード", "비밀번호")

_BLOCK_CHARACTERS = 1 << 18  # small enough for the CPU cache
_MARGIN = 16  # characters of context on each side of a block
_MAX_CLUSTER_LENGTH = 2 * MIN_NUMBER_DIGITS  # with a separator after each digit
_ASCII_LOWERCASE_BIT = 0x20
_WINDOW_BYTES = 8  # the characters around a bigram, which are compared as one uint64
_BIGRAM_OFFSET = 4  # in its window


class Anchors(NamedTuple):
    """Sorted positions in a text."""

    at_signs: np.ndarray
    digit_clusters: np.ndarray  # each digit that starts `MIN_NUMBER_DIGITS` nearly adjacent digits
    key_digits: np.ndarray  # each digit that follows a letter in a long string of `KEY_CHARACTERS`
    labels: np.ndarray  # where a label such as "password" may start


def find_anchors(text: str) -> Anchors:
    """Return the anchors of `text`."""
    empty = np.zeros(0, np.int64)
    positions_by_field: list[list[np.ndarray]] = [[empty] for _ in Anchors._fields]
    for offset in range(0, len(text), _BLOCK_CHARACTERS):
        block = text[max(0, offset - _MARGIN) : offset + _BLOCK_CHARACTERS + _MARGIN]
        if offset == 0:
            block = " " * _MARGIN + block
        if offset + _BLOCK_CHARACTERS + _MARGIN > len(text):
            block += " " * _MARGIN
        block_anchors = _find_block_anchors(block)
        for all_positions, positions in zip(positions_by_field, block_anchors, strict=True):
            if len(positions):
                positions = positions - _MARGIN
                is_in_block = (positions >= 0) & (positions < _BLOCK_CHARACTERS)
                all_positions.append(offset + positions[is_in_block])
    return Anchors(*map(np.concatenate, positions_by_field))


def _find_block_anchors(block: str) -> Anchors:
    """Return the anchors of `block`, which has `_MARGIN` characters of context at each end."""
    codes = np.frombuffer(block.encode("latin-1", "replace"), np.uint8)
    lowercase_codes = codes | np.uint8(_ASCII_LOWERCASE_BIT)
    # uint8 subtraction wraps around, so one comparison tests both ends of a range.
    digits = np.flatnonzero(codes - np.uint8(ord("0")) < len(string.digits))
    cluster_starts = digits[: 1 - MIN_NUMBER_DIGITS]
    cluster_lengths = digits[MIN_NUMBER_DIGITS - 1 :] - cluster_starts
    follows_letter = lowercase_codes[digits - 1] - np.uint8(ord("a")) < len(string.ascii_lowercase)
    labels = _find_ascii_labels(lowercase_codes)
    if non_ascii_labels := _find_non_ascii_labels(block):
        labels = np.union1d(labels, non_ascii_labels)
    return Anchors(
        at_signs=np.flatnonzero(codes == ord("@")) if "@" in block else digits[:0],
        digit_clusters=cluster_starts[cluster_lengths < _MAX_CLUSTER_LENGTH],
        key_digits=_select_in_long_strings(codes, digits[follows_letter]),
        labels=labels,
    )


def _select_in_long_strings(codes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the `positions` that have half a key's length of `KEY_CHARACTERS` on either side."""
    if not len(positions):
        return positions
    is_key_code = np.zeros(256, bool)
    is_key_code[list(KEY_CHARACTERS.encode())] = True
    distances = np.arange(1, MIN_KEY_LENGTH // 2 + 1)[:, None]
    is_long_before = is_key_code[codes.take(positions - distances, mode="clip")].all(0)
    is_long_after = is_key_code[codes.take(positions + distances, mode="clip")].all(0)
    return positions[is_long_before | is_long_after]


def _find_non_ascii_labels(block: str) -> list[int]:
    return [
        match.start()
        for label in NON_ASCII_LABELS
        if max(label) in block  # a search for one character is many times as fast
        for spelling in {label, label.capitalize()}
        for match in re.finditer(spelling, block)
    ]


def _find_ascii_labels(lowercase_codes: np.ndarray) -> np.ndarray:
    """Return where each prefix in `LABEL_PREFIXES_BY_BIGRAM` starts in `lowercase_codes`."""
    # Element i of this view is the 8 bytes from position i.
    windows = np.ndarray(len(lowercase_codes) - _WINDOW_BYTES, "<u8", lowercase_codes, strides=(1,))
    # Bigrams at even and at odd positions are contiguous arrays, which NumPy compares with SIMD.
    pair_count = len(windows) // 2
    window_starts = []
    for parity in (0, 1):
        bigram_view = np.ndarray(pair_count, "<u2", lowercase_codes, _BIGRAM_OFFSET + parity)
        bigrams = np.require(bigram_view, requirements=["ALIGNED"])
        is_candidate = np.zeros(pair_count, bool)
        for bigram in LABEL_PREFIXES_BY_BIGRAM:
            is_candidate |= bigrams == _pack_bytes(bigram)
        window_starts.append(2 * np.flatnonzero(is_candidate) + parity)
    candidates = np.concatenate(window_starts)
    values, masks, offsets = _build_prefix_table()
    matches = np.flatnonzero(windows[candidates] & masks == values)
    prefix_indices, candidate_indices = np.divmod(matches, len(candidates))
    return np.sort(candidates[candidate_indices] + offsets[prefix_indices])


@cache
def _build_prefix_table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each prefix's window and its mask, as (prefix_count, 1), and its offset in it."""
    values = []
    masks = []
    offsets = []
    for bigram, prefixes in LABEL_PREFIXES_BY_BIGRAM.items():
        for prefix in prefixes:
            offset = _BIGRAM_OFFSET - prefix.index(bigram)
            values.append([_pack_bytes("\0" * offset + prefix)])
            masks.append([_pack_bytes("\0" * offset + "\xff" * len(prefix))])
            offsets.append(offset)
    return np.array(values, np.uint64), np.array(masks, np.uint64), np.array(offsets)


def _pack_bytes(characters: str) -> int:
    return int.from_bytes(characters.encode("latin-1"), "little")
