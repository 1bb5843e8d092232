"""Sample inputs for the loader's tests, and functions that load one file."""

from tests.support.files import VERSE_TEXT, write_file
from textgen.data.loader import load_documents
from textgen.data.options import LoadOptions

_UNQUOTED_LINES = [line for line in VERSE_TEXT.split("\n") if line and '"' not in line]
LINES = list(dict.fromkeys(_UNQUOTED_LINES))[:48]
NUMBERED_LINES = list(enumerate(LINES))
STANZAS = ["\n".join(LINES[start : start + 4]) for start in range(0, len(LINES), 4)]
PARAGRAPHS = [
    " ".join(stanza.lower().split()).capitalize().rstrip(",.;") + "." for stanza in STANZAS
]
BOOK = "\n\n".join([*PARAGRAPHS[:6], STANZAS[0], *PARAGRAPHS[6:]]) + "\n"
ABC_TUNES = "".join(
    f"X:{number}\nM:4/4\nK:D\n{'GABcdefg'[number:]}|A2B2c2d2e2f2g2a2|\n"
    f"{'dcBAGFED'[number:]}|DFA{number}|\n\n"
    for number in range(1, 7)
)

REVIEW_TEXTS = [
    f'The café, number {number}, was "{adjective}"; truly so'
    for number in range(8)
    for adjective in ("fine", "bad")
]
REVIEW_LABELS = ["pos", "neg"] * 8
REVIEW_ROWS = list(zip(REVIEW_TEXTS, REVIEW_LABELS, strict=True))

# One sentence in each of three 8-bit encodings.
SENTENCE_BY_ENCODING = {
    "cp1251": "Кошка спит у окна, а старик чинит сети во дворе.\n",
    "cp1250": "Żółta łódź płynie wzdłuż brzegu, a dzieci śpią.\n",
    "cp1254": "Yaşlı balıkçı ağlarını güneşte kuruttu ve çay içti.\n",
}
ACCENTED_TEXT = "It’s a café by the quay.\n" * 200


def format_lines(template):
    """Concatenate `template`, formatted with the `index` and `line` of each of `LINES`."""
    return "".join(template.format(index=index, line=line) for index, line in NUMBERED_LINES)


def load_file(name, content, **options):
    """Write `content` to the file `name`, and load it with `options`."""
    return load_documents([write_file(name, content)], LoadOptions(**options))


def load_text(name, content, **options):
    """Like `load_file`, but return the concatenated texts."""
    return "".join(load_file(name, content, **options).texts)


def load_examples(name, content, **options):
    """Like `load_file`, but for a classifier."""
    return load_file(name, content, for_classifier=True, **options)
