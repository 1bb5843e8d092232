"""The speakers of a model, and how their turns are written as text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from textgen.data.conversations import ASSISTANT_ROLES, SYSTEM_ROLES, TOOL_ROLES, USER_ROLES
from textgen.data.documents import MISSING_LABEL
from textgen.errors import ParameterError
from textgen.generation.profile import CorpusProfile
from textgen.models.chat.transcript import Turn
from textgen.text.tokenizers import NEWLINE

if TYPE_CHECKING:
    from textgen.generation.verse.forms import Form

PARAGRAPH_BREAK = NEWLINE * 2
_NON_SPEAKER_LABELS = SYSTEM_ROLES | TOOL_ROLES | {MISSING_LABEL}
_MAX_LISTED_SPEAKERS = 20
_MIN_TAG_LENGTH = 3  # a shorter name, such as "A", starts ordinary words


@dataclass(frozen=True, kw_only=True)
class Dialogue:
    """The structure of a chat log or a play.

    Attributes:
        header_by_name: The text before a turn, such as "ROMEO:" and a line break, for each speaker
            and for any other role in the training text. The most frequent comes first.
        separator: The text after a turn.
        is_single_line: Whether a turn has no line breaks.
    """

    header_by_name: dict[str, str]
    separator: str
    is_single_line: bool

    @property
    def speakers(self) -> list[str]:
        """The names of those who can reply."""
        return [name for name in self.header_by_name if name.casefold() not in _NON_SPEAKER_LABELS]

    @cached_property
    def name_tags(self) -> tuple[str, ...]:
        """The start of each header that no line of a speech has: "ROMEO", or "Nurse:"."""
        return tuple(
            name if name.isupper() and len(name) >= _MIN_TAG_LENGTH else header.rstrip()
            for name, header in self.header_by_name.items()
            if header
        )

    def may_start_header(self, line: str) -> bool:
        """Return whether more text could turn `line` into a header."""
        return any(tag.startswith(line) for tag in self.name_tags)

    def trim_partial_turn(self, text: str) -> str:
        """Return the part of the unfinished turn `text` that its end cannot remove."""
        earlier_lines, line_break, last_line = text.rpartition(NEWLINE)
        return (earlier_lines if line_break and self.may_start_header(last_line) else text).strip()

    def find_name(self, candidates: Iterable[str]) -> str | None:
        """Return the first speaker or role that is one of `candidates`, preferring equal case."""
        names = {name.strip() for name in candidates}
        folded_names = {name.casefold() for name in names}
        matches = [name for name in self.header_by_name if name.casefold() in folded_names]
        return min(matches, key=lambda name: name not in names, default=None)

    def select_speaker(self, name: str | None) -> str:
        """Return the speaker `name`. None selects the assistant, or else the most frequent."""
        speakers = self.speakers
        if name is None:
            return self.find_name(ASSISTANT_ROLES) or speakers[0]
        speaker = self.find_name([name])
        if speaker is not None and speaker in speakers:
            return speaker
        listing = ", ".join(speakers[:_MAX_LISTED_SPEAKERS])
        if len(speakers) > _MAX_LISTED_SPEAKERS:
            listing += f" and {len(speakers) - _MAX_LISTED_SPEAKERS:,} more"
        message = f"The model has no speaker {name!r:.60}. Its speakers are: {listing}."
        raise ParameterError(message, "label", name)

    def select_partner(self, speaker: str, usual_partner: str | None) -> str:
        """Return who talks to `speaker`: the user, `usual_partner` or the most frequent other."""
        others = [name for name in self.speakers if name != speaker]
        candidates = [self.find_name(USER_ROLES), usual_partner, *others]
        return next((name for name in candidates if name in others and name), speaker)

    def format_turn(self, turn: Turn) -> str:
        """Return `turn` with its header and the separator."""
        text = re.sub(r"\s*\n\s*", " ", turn.text) if self.is_single_line else turn.text
        return self.header_by_name[turn.speaker] + text + self.separator

    def split_turns(self, texts: Sequence[str]) -> list[Turn]:
        """Return the speeches of `texts`, which are plays. Other blocks have no speaker."""
        name_by_header = {header: name for name, header in self.header_by_name.items()}
        header_pattern = re.compile("|".join(map(re.escape, name_by_header)))
        turns = []
        for text in texts:
            for block in filter(None, map(str.strip, text.split(self.separator))):
                if header := header_pattern.match(block):
                    turns.append(Turn(name_by_header[header[0]], block[header.end() :].strip()))
                else:
                    turns.append(Turn("", ""))
        return turns


def describe_chat_log(profile: CorpusProfile, writes_names: bool) -> Dialogue:
    """Return the dialogue of a model whose labels are speakers.

    Args:
        profile: The model's profile.
        writes_names: Whether turns have headers, for a network that reads only one label.
    """
    fractions = profile.label_fractions
    names = sorted(fractions, key=lambda name: -fractions[name])
    return Dialogue(
        header_by_name={name: f"{name}:{NEWLINE}" if writes_names else "" for name in names},
        separator=NEWLINE if profile.is_list and not writes_names else PARAGRAPH_BREAK,
        is_single_line=profile.is_list,
    )


def describe_play(form: Form | None) -> Dialogue | None:
    """Return the dialogue of a text in which names start the speeches, if `form` has any."""
    if form is None or not form.speaker_fractions:
        return None
    header_by_name: dict[str, str] = {}
    for header in form.speaker_fractions:
        header_by_name.setdefault(header.rstrip()[:-1].rstrip(), header)  # without ":" or "."
    return Dialogue(
        header_by_name=header_by_name,
        separator=form.block_separator,
        is_single_line=form.block_separator == NEWLINE,
    )
