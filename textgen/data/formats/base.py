"""The interface that an input format implements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from textgen.data.options import LoadOptions
from textgen.data.report import LoadReport
from textgen.data.tables.table import Table
from textgen.text.files import ExpansionBudget

DETECTION_SAMPLE_CHARACTERS = 30_000
# A streaming load infers the columns from this much of its input, and a batch load from all of it.
STREAM_SAMPLE_CHARACTERS = 10_000_000


class ContentType(Enum):
    """What a file's suffix implies about its content."""

    TABLE = auto()
    PROSE = auto()  # may be hard-wrapped
    OTHER = auto()  # such as source code, whose line breaks are significant


@dataclass(frozen=True, kw_only=True)
class ParseContext:
    """Everything that a format receives besides the content.

    Attributes:
        source_name: The input's name, for messages.
        suffix: The file's suffix in lower case, without `.gz`.
        content_type: The content type that is registered for `suffix`.
        expects_table: Whether the suffix or the caller requires a table.
        options: The options of the load.
        report: Records what the format drops or changes.
        budget: Limits the bytes that the input expands to.
    """

    source_name: str
    suffix: str
    content_type: ContentType
    expects_table: bool
    options: LoadOptions
    report: LoadReport
    budget: ExpansionBudget = field(default_factory=ExpansionBudget)


class TextSample:
    """The text that a format is detected from.

    Args:
        text: A whole file, or the first lines of a stream.

    Attributes:
        lines: The non-blank lines at the start of `text`, or one empty string if there are none.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        first_lines = text[:DETECTION_SAMPLE_CHARACTERS].split("\n")
        self.lines = [line for line in first_lines if line.strip()]
        if not self.lines:
            self.lines = [""]


@dataclass(frozen=True, kw_only=True)
class BinaryFormat:
    """A format that is selected by suffix or by signature, and parsed from bytes.

    Attributes:
        suffixes: The suffixes that select it.
        content_type: What it contains.
        parse: Returns a table, or a text that is then processed like a decoded text file.
        detect: Returns whether the bytes of a file with another suffix have this format.
        is_text: Whether its files are also valid text, which a `raw` load reads unparsed.
    """

    suffixes: tuple[str, ...]
    content_type: ContentType
    parse: Callable[[bytes, ParseContext], str | Table]
    detect: Callable[[bytes], bool] = lambda data: False
    is_text: bool = False


@dataclass(frozen=True, kw_only=True)
class TextFormat:
    """A format that is detected from, and parsed from, decoded text.

    Attributes:
        detect: Returns whether the input appears to have this format.
        parse: Returns the cleaned text or a table, or None to try the next format.
        parse_stream: Parses lines into a lazy table. If None, a streaming load uses `parse`.
        suffixes: The suffixes that imply `content_type`. They do not bypass `detect`.
        content_type: What a file with one of `suffixes` contains.
    """

    detect: Callable[[TextSample, ParseContext], bool]
    parse: Callable[[str, ParseContext], str | Table | None]
    parse_stream: Callable[[Iterable[str], ParseContext], Table] | None = None
    suffixes: tuple[str, ...] = ()
    content_type: ContentType = ContentType.OTHER
