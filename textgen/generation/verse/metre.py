"""Detecting the metre of a text, and a model of the stresses of its lines.

A word's stress pattern is a string with "1" or "0" for each syllable.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

LINE_END = "$"  # follows the last syllable of a line

# The probability of a stress after 0, 1, 2, and 3 or more unstressed syllables, by metre.
_PRIOR_STRESS_PROBABILITIES = {
    "iambic": (0.12, 0.65, 0.5, 0.8),
    "trochaic": (0.12, 0.65, 0.5, 0.8),
    "anapaestic": (0.08, 0.2, 0.85, 0.6),
    None: (0.25, 0.5, 0.6, 0.6),
}
# The stresses that are taken to precede a line, which determine where its first one falls.
_LEADING_STRESSES = {"trochaic": "10", "anapaestic": "10"}
_PRIOR_WEIGHT = 4  # in observed syllables
_PRIOR_END_PROBABILITY = 0.1
_CONTEXT_SYLLABLES = 4
_MAX_MISPLACED_FRACTION = 0.3
_MIN_TROCHAIC_FRACTION = 0.7


class MetreModel:
    """An n-gram model of the stresses of a line, smoothed towards the rhythm of a named metre.

    A syllable's context is the number of stresses before it, and the last few syllables.

    Args:
        metre: "iambic", "trochaic", "anapaestic", or None for the rhythm of ordinary speech.
        ngram_counts: From `count_stress_ngrams`. If it is empty, only `metre` counts.
    """

    def __init__(self, metre: str | None, ngram_counts: Mapping[str, int]) -> None:
        self._prior_probabilities = _PRIOR_STRESS_PROBABILITIES[metre]
        self._leading_stresses = _LEADING_STRESSES.get(metre or "", "1")
        self._ngram_counts = ngram_counts
        self._scores: dict[tuple[str, str], float] = {}

    def score_stresses(self, previous: str, added: str) -> float:
        """Score the stresses `added`, which may be `LINE_END`, after a line's `previous` ones.

        The score is their log-probability, relative to that of an even chance for each.
        """
        key = (previous, added)
        if key not in self._scores:
            self._scores[key] = sum(
                math.log(2 * self._estimate_probability(previous + added[:index], symbol))
                for index, symbol in enumerate(added)
            )
        return self._scores[key]

    def _estimate_probability(self, previous: str, symbol: str) -> float:
        unstressed_count = len((self._leading_stresses + previous).rpartition("1")[2])
        last_index = len(self._prior_probabilities) - 1
        stress_probability = self._prior_probabilities[min(unstressed_count, last_index)]
        prior = {
            "0": 1 - stress_probability,
            "1": stress_probability,
            LINE_END: _PRIOR_END_PROBABILITY if unstressed_count else 1 - _PRIOR_END_PROBABILITY,
        }
        context = _get_context(previous)
        counts = {option: self._ngram_counts.get(context + option, 0) for option in prior}
        smoothed_count = counts[symbol] + _PRIOR_WEIGHT * prior[symbol]
        return smoothed_count / (sum(counts.values()) + _PRIOR_WEIGHT)


def count_stress_ngrams(lines: Iterable[str]) -> dict[str, int]:
    """Count the n-grams of `MetreModel` in `lines`, each of which is one stress pattern."""
    return dict(
        Counter(
            _get_context(line[:index]) + symbol
            for line in lines
            for index, symbol in enumerate(line + LINE_END)
        )
    )


def _get_context(previous: str) -> str:
    return f"{previous.count('1')}:{previous[-_CONTEXT_SYLLABLES:]}>"


class _StressCounts(NamedTuple):
    misplaced: int  # polysyllabic words whose stress is off the beat
    checked: int


def _count_misplaced_stresses(stress_patterns: Sequence[str]) -> _StressCounts:
    """Check that the polysyllabic words alternate, counting back from a line's last stress."""
    last_stress = "".join(stress_patterns).rfind("1")
    misplaced_count = 0
    checked_count = 0
    start = 0
    for pattern in stress_patterns:
        end = start + len(pattern)
        if len(pattern) > 1 and pattern.count("1") == 1 and end <= last_stress:
            checked_count += 1
            distance = last_stress - (start + pattern.index("1"))
            misplaced_count += distance % 2
        start = end
    return _StressCounts(misplaced_count, checked_count)


def detect_metre(lines: Sequence[Sequence[str]]) -> str | None:
    """Return "iambic" or "trochaic" if most stresses in `lines` alternate, and otherwise None.

    Each line has the stress pattern of each of its words.
    """
    counts = list(map(_count_misplaced_stresses, lines))
    misplaced_count = sum(count.misplaced for count in counts)
    checked_count = sum(count.checked for count in counts)
    if misplaced_count >= _MAX_MISPLACED_FRACTION * checked_count:
        return None
    # A line starts on a beat if its last stress is at an even index.
    trochaic_count = sum("".join(line).rfind("1") % 2 == 0 for line in lines)
    return "trochaic" if trochaic_count / len(lines) > _MIN_TROCHAIC_FRACTION else "iambic"
