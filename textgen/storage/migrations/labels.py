"""Matching labels to their spellings in a run that an earlier release started."""

from collections.abc import Iterable

from textgen.data.cleaning.mojibake import repair_mojibake
from textgen.data.report import LoadReport

_CHAT_SEPARATOR = " - "


def match_saved_labels(labels: Iterable[str], saved_labels: list[str]) -> dict[str, str]:
    """Return the one of `saved_labels` that each of `labels` was misread as, if there is one.

    Earlier releases kept mojibake in a label, and took the end of a chat's timestamp for a part of
    the speaker's name, as in "abends - Ann".
    """
    saved_by_label = {
        repair_mojibake(saved_label, LoadReport()).split(_CHAT_SEPARATOR, 1)[-1]: saved_label
        for saved_label in saved_labels
    }
    misread_labels = (set(labels) - set(saved_labels)) & saved_by_label.keys()
    return {label: saved_by_label[label] for label in misread_labels}
