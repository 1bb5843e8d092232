"""Repairing mojibake: UTF-8 that was decoded with an 8-bit encoding, such as "cafÃ©"."""

import re

from textgen.data.report import LoadReport
from textgen.text.chunks import sample_excerpts

# A misdecoded UTF-8 lead byte, followed by a continuation byte that no word has in that position.
_MOJIBAKE = re.compile("[Â-ßà-ôĂĹĐРСвр√‚├Γ][\x80-¿ŒœŠšŸŽžƒˆ˜–-›€™ЂЃ‚ѓЉЊЌЋЏђљњќћџ]|‚Ä")
_EXCERPT_COUNT = 200
_EXCERPT_LENGTH = 5000


def has_mojibake(text: str) -> bool:
    """Return whether evenly spaced excerpts of `text` contain mojibake."""
    if text.isascii():
        return False
    return any(map(_MOJIBAKE.search, sample_excerpts(text, _EXCERPT_COUNT, _EXCERPT_LENGTH)))


def repair_mojibake(text: str, report: LoadReport, line_noun: str = "line{s}") -> str:
    """Repair `text`, and count its repaired lines in `report`, under the template `line_noun`."""
    if not has_mojibake(text):  # ftfy is slow, so test a sample first
        return text
    import ftfy

    lines = text.split("\n")
    for index, line in enumerate(lines):
        if not _MOJIBAKE.search(line):
            continue
        repaired_line = ftfy.fix_encoding(line)
        if repaired_line != line:
            # One correct accent prevents ftfy from repairing a whole line, so retry by word.
            lines[index] = re.sub(r"[^ ]+", lambda word: ftfy.fix_encoding(word[0]), repaired_line)
            report.add_count("Repaired", f"{line_noun} with misdecoded characters")
    return "\n".join(lines)
