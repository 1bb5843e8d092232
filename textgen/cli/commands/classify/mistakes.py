"""The table of mistakes, which `classify eval` and `classify audit` share."""

from textgen.classify.metrics import Mistake

MISTAKE_HEADINGS = ("label", "predicted", "probability", "text")
_MAX_EXCERPT_LENGTH = 240


def format_mistake(mistake: Mistake) -> tuple[object, ...]:
    """Return a cell of `mistake` for each of `MISTAKE_HEADINGS`."""
    excerpt = mistake.text
    if len(excerpt) > _MAX_EXCERPT_LENGTH:
        excerpt = excerpt[:_MAX_EXCERPT_LENGTH] + "…"
    return mistake.label, mistake.predicted, f"{mistake.probability:.1%}", excerpt
