"""Dividing a large amount of text into batches, chunks or samples of bounded size."""

from collections.abc import Iterable, Iterator

BATCH_CHARACTERS = 1_000_000
ITEM_OVERHEAD_CHARACTERS = 20  # added to each item's length, so that empty items fill a batch too


def batch_texts(
    texts: Iterable[str], batch_characters: int = BATCH_CHARACTERS
) -> Iterator[list[str]]:
    """Group `texts` into lists of about `batch_characters` characters each."""
    batch = []
    character_count = 0
    for text in texts:
        batch.append(text)
        character_count += len(text) + ITEM_OVERHEAD_CHARACTERS
        if character_count >= batch_characters:
            yield batch
            batch = []
            character_count = 0
    if batch:
        yield batch


def iter_chunks(text: str, max_characters: int) -> Iterator[str]:
    """Split `text` into chunks of at most `max_characters`, and end the last with a line feed.

    A chunk ends after a line feed or, within a very long line, before a space.
    """
    start = 0
    while len(text) - start > max_characters:
        max_end = start + max_characters
        end = text.rfind("\n", start, max_end) + 1
        if end <= start:
            end = text.rfind(" ", start, max_end)
        if end <= start:
            end = max_end
        yield text[start:end]
        start = end
    yield text[start:].removesuffix("\n") + "\n"


def sample_excerpts(text: str, excerpt_count: int, excerpt_length: int) -> list[str]:
    """Return about `excerpt_count` evenly spaced substrings of `excerpt_length` characters.

    The excerpts of a short `text` cover all of it.
    """
    stride = max(excerpt_length, len(text) // excerpt_count)
    return [text[start : start + excerpt_length] for start in range(0, len(text), stride)]
