"""Texts of several forms, built from the bundled verse."""

import numpy as np

from tests.support.files import VERSE_TEXT

STANZAS = [stanza.split("\n") for stanza in VERSE_TEXT.strip().split("\n\n")]
SENTENCES = [" ".join(stanza).capitalize() for stanza in STANZAS]
SPEAKERS = ["ANN", "TOM", "NORA"]


def _build_prose():
    paragraphs = []
    for start in range(0, len(SENTENCES) - 2, 3):
        first, second, third = SENTENCES[start : start + 3]
        quotation = second.partition(",")[0].rstrip(".")
        paragraphs.append(f'{first} "{quotation}," he said. {third}')
    return "\n\n".join(paragraphs)


def _build_play():
    speeches = []
    for index, stanza in enumerate(STANZAS[:200]):
        lines = stanza[:3] if index % 2 else stanza[:1]
        speaker = SPEAKERS[index % len(SPEAKERS)]
        speeches.append("\n".join([f"{speaker}:", *lines, "I never knew the reason why."]))
    return "\n\n".join(speeches)


def _build_clause_poems():
    rng = np.random.default_rng(0)
    characters = list("山水月风花雪云天江春秋夜人心白日长远归来")
    poems = []
    for clause_length in [5, 7] * 60:
        clauses = ["".join(rng.choice(characters, clause_length)) for _ in range(4)]
        poems.append("{}，{}。{}，{}。\n".format(*clauses))
    return "".join(poems)


PROSE_TEXT = _build_prose()
PLAY_TEXT = _build_play()
CLAUSE_TEXT = _build_clause_poems()
