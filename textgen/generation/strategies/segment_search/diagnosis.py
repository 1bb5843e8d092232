"""Explaining why no candidate was found for a line of a requested form."""

from dataclasses import replace

from textgen.errors import TextgenError
from textgen.generation.strategies.segment_search.decoder import SegmentDecoder, SegmentQuery
from textgen.messages import Message

_EFFORT_MULTIPLIER = 2


def diagnose_failure(decoder: SegmentDecoder, query: SegmentQuery) -> TextgenError:
    """Return an error that names a requirement without which the segment can be generated.

    Args:
        decoder: Finds the candidates.
        query: The segment for which none was found.
    """
    query = replace(query, forces_rhyme=True, is_last_resort=True)
    relaxed_queries = _list_relaxations(query.replace_spec(must_end_sentence=False))
    causes = [
        requirement
        for requirement, relaxed_query in relaxed_queries.items()
        if decoder.find_candidates(relaxed_query, _EFFORT_MULTIPLIER)
    ]
    # If no single requirement is the cause, their combination is.
    requirements = causes[:1] or list(relaxed_queries) or ["can follow the prompt"]
    message = Message(
        "The model found no line that {requirements}. Relax that requirement, increase `effort`, "
        "or train on more text.",
        requirements=" and ".join(requirements),
    )
    return TextgenError(message)


def _list_relaxations(query: SegmentQuery) -> dict[str, SegmentQuery]:
    """Map a description of each requirement of `query` to the query without it."""
    spec = query.spec
    relaxations = {}
    if spec.rhyme_group:
        words = " and ".join(query.history.get_rhyme_words(spec)) or "enough other words"
        relaxations[f"rhymes with {words}"] = query.replace_spec(rhyme_group=None)
    if spec.first_letter:
        relaxations[f"starts with {spec.first_letter}"] = query.replace_spec(first_letter=None)
    if query.required_phrases:
        phrases = " and ".join(phrase.text for phrase in query.required_phrases)
        relaxations[f"contains {phrases}"] = replace(query, required_phrases=())
    if query.final_phrase:
        relaxations[f"ends with {query.final_phrase.text}"] = replace(query, final_phrase=None)
    if spec.syllable_range:
        minimum, maximum = spec.syllable_range
        count = f"{minimum} to {maximum}" if maximum > minimum else str(minimum)
        relaxations[f"has {count} syllables"] = query.replace_spec(syllable_range=None)
    return relaxations
