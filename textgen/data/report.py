"""The report of what a load selected, dropped and changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable


class LoadReport:
    """Collects messages and counts during a load."""

    def __init__(self) -> None:
        self._counts_by_action: dict[str, Counter[str]] = defaultdict(Counter)
        self._messages: dict[str, None] = {}  # an ordered set

    def add_count(self, action: str, noun_template: str, count: int = 1) -> None:
        """Record that an action was applied to some items.

        Args:
            action: The verb that starts the sentence, such as "Dropped".
            noun_template: The items, in the syntax of `format_count`.
            count: The number of items. Zero is not reported.
        """
        if count:
            self._counts_by_action[action][noun_template] += count

    def add_message(self, message: str) -> None:
        """Record `message`, unless it has already been recorded."""
        self._messages[message] = None

    def format_messages(self) -> list[str]:
        """Return the recorded messages, followed by one sentence for each action."""
        messages = list(self._messages)
        for action, counts in self._counts_by_action.items():
            phrases = [format_count(count, template) for template, count in counts.items()]
            messages.append(f"{action} {format_list(phrases)}.")
        return messages


def format_count(count: int, noun_template: str) -> str:
    """Return `count` and a noun phrase that agrees with it, such as "2 rows with no text".

    `noun_template` marks each plural suffix, as in "row{s}", "address{es}" or "director{ies}".
    """
    if count == 1:
        noun_phrase = noun_template.format(s="", es="", ies="y")
    else:
        noun_phrase = noun_template.format(s="s", es="es", ies="ies")
    return f"{count:,} {noun_phrase}"


def format_list(items: Iterable[str], max_items: int = 8) -> str:
    """Join one or more `items` as "a, b and c". More than `max_items` end in "and N more"."""
    items = list(items)
    if len(items) > max_items:
        omitted_count = len(items) - max_items + 1
        items = [*items[: max_items - 1], f"{omitted_count:,} more"]
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"
