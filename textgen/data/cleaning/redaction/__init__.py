"""Redacting personal data and secrets: addresses, phone and account numbers, passwords, keys.

A vectorized prefilter finds anchors: the few positions near which a private string is possible. A
detector for each kind of anchor then examines a bounded context, so the total cost is linear.
"""

from collections.abc import Iterator
from itertools import count, groupby

import numpy as np

from textgen.data.cleaning.redaction.anchors import find_anchors
from textgen.data.cleaning.redaction.spans import TEXT_SEPARATOR, PrivateSpan
from textgen.data.report import LoadReport
from textgen.text.vocabulary import REDACTION_MARK

_QUESTION_CHARACTERS = 80  # the end of a message, in which a label such as "password" is sought
# After a label, these allow for "it's VALUE" and for "password for the router" respectively.
_ANSWER_CONNECTORS = ("? ", ":\n")


def redact_pii(texts: list[str], report: LoadReport) -> None:
    """Replace each private string in `texts` with `REDACTION_MARK`, and count them in `report`.

    `texts` is modified in place, so that a large corpus is not in memory three times.
    """
    _mask_spans(texts, _find_spans_by_text(texts), report)


def redact_answers(messages: list[str], report: LoadReport) -> None:
    """Like `redact_pii` with `report`, for `messages` that each answer the one before."""
    _mask_spans(messages, find_answer_spans(["", *messages[:-1]], messages), report)


def _mask_spans(
    texts: list[str], indexed_spans: list[tuple[int, PrivateSpan]], report: LoadReport
) -> None:
    for text_index, group in groupby(indexed_spans, lambda pair: pair[0]):
        kept_parts = []
        position = 0
        for _, span in group:
            report.add_count("Masked", span.category.value)
            kept_parts.append(texts[text_index][position : span.start])
            position = span.end
        kept_parts.append(texts[text_index][position:])
        texts[text_index] = ""  # frees the original before its replacement is built
        texts[text_index] = REDACTION_MARK.join(kept_parts)


def find_answer_spans(questions: list[str], answers: list[str]) -> list[tuple[int, PrivateSpan]]:
    """Return the private spans of `answers`, in order, each after the index of its answer.

    They include a secret whose label, such as "password", is at the end of one of `questions`.
    """
    span_by_position = {}
    for connector in _ANSWER_CONNECTORS:
        prompts = [text.rstrip(" ?\n")[-_QUESTION_CHARACTERS:] + connector for text in questions]
        pairs = [prompt + answer for prompt, answer in zip(prompts, answers, strict=True)]
        for index, span in _find_spans_by_text(pairs):
            offset = len(prompts[index])
            if span.start >= offset:
                span_by_position[index, span.start] = (index, _shift_span(span, offset))
    return [span_by_position[position] for position in sorted(span_by_position)]


def _shift_span(span: PrivateSpan, offset: int) -> PrivateSpan:
    return span._replace(start=span.start - offset, end=span.end - offset)


def _find_spans_by_text(texts: list[str]) -> list[tuple[int, PrivateSpan]]:
    """Return each private span of `texts`, relative to its text, after the index of that text."""
    # One pass, because there can be millions of texts.
    spans = find_private_spans(TEXT_SEPARATOR.join(texts))
    if not spans:
        return []
    lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + len(TEXT_SEPARATOR)
    offsets = lengths.cumsum() - lengths
    indices = offsets.searchsorted([span.start for span in spans], "right") - 1
    return [
        (index, _shift_span(span, offset))
        for index, offset, span in zip(
            indices.tolist(), offsets[indices].tolist(), spans, strict=True
        )
    ]


def redact_labels(labels: list[str], report: LoadReport) -> list[str]:
    """Rename the private `labels` to "private 1", "private 2" and so on, counted in `report`."""
    distinct_labels = dict.fromkeys(labels)
    redacted_labels = list(distinct_labels)
    redact_pii(redacted_labels, report)
    all_aliases = (f"private {number}" for number in count(1))
    unused_aliases = (alias for alias in all_aliases if alias not in distinct_labels)
    aliases = {
        label: next(unused_aliases)
        for label, redacted_label in zip(distinct_labels, redacted_labels, strict=True)
        if redacted_label != label
    }
    return [aliases.get(label, label) for label in labels]


def find_private_spans(text: str) -> list[PrivateSpan]:
    """Return the private spans of `text`, in order. None overlap or contain `TEXT_SEPARATOR`."""
    merged_spans: list[PrivateSpan] = []
    for span in sorted(_run_detectors(text), key=lambda span: span.start):
        if not merged_spans or span.start >= merged_spans[-1].end:
            merged_spans.append(span)
        elif span.end > merged_spans[-1].end:
            merged_spans[-1] = merged_spans[-1]._replace(end=span.end)
    return merged_spans


def _run_detectors(text: str) -> Iterator[PrivateSpan]:
    """Import each detector on demand: compiling its patterns takes longer than filtering a book."""
    anchors = find_anchors(text)
    if len(anchors.at_signs):
        from textgen.data.cleaning.redaction.addresses import find_addresses

        yield from find_addresses(text, anchors.at_signs)
    if len(anchors.digit_clusters):
        from textgen.data.cleaning.redaction.numbers import find_numbers

        yield from find_numbers(text, anchors.digit_clusters)
    if len(anchors.labels):
        from textgen.data.cleaning.redaction.labelled_values import find_labelled_values

        yield from find_labelled_values(text, anchors.labels)
    if len(anchors.key_digits):
        from textgen.data.cleaning.redaction.keys import find_keys

        yield from find_keys(text, anchors.key_digits)
