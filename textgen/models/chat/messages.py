"""Converting a caller's messages to the turns of a model's speakers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from textgen.data.conversations import SYSTEM_ROLES, TOOL_ROLES
from textgen.errors import ParameterError
from textgen.messages import Message
from textgen.models.chat.dialogue import Dialogue
from textgen.models.chat.transcript import Turn
from textgen.text.encoding import sanitize_text

type Messages = str | Sequence[str | Mapping[str, Any]]


class Conversation(NamedTuple):
    """The turns that a reply follows."""

    turns: list[Turn]
    ignored_count: int  # of system and tool messages, if the training text had none


def resolve_messages(
    messages: Messages, dialogue: Dialogue, speaker: str, partner: str
) -> Conversation:
    """Attribute each message that is not blank to a speaker.

    Args:
        messages: As for `LanguageModel.reply`.
        dialogue: The model's speakers.
        speaker: Who replies, and so has the role "assistant".
        partner: Who has the role "user", unless a message's "name" is another speaker's.
    """
    if isinstance(messages, str):
        messages = [messages]
    if not isinstance(messages, Sequence):
        raise _build_type_error(messages)
    turns = []
    ignored_count = 0
    for index, message in enumerate(messages):
        if isinstance(message, str):
            is_users_turn = (len(messages) - index) % 2
            message = {"role": "user" if is_users_turn else "assistant", "content": message}
        if not _is_valid_message(message):
            raise _build_type_error(message)
        text = sanitize_text(message["content"]).strip()
        name = _find_author(message, dialogue, speaker, partner)
        if text and name:
            turns.append(Turn(name, text))
        elif text:
            ignored_count += 1
    return Conversation(turns, ignored_count)


def _is_valid_message(message: object) -> bool:
    if not isinstance(message, Mapping):
        return False
    values = (message.get("role"), message.get("content"), message.get("name") or "")
    return all(isinstance(value, str) for value in values)


def _find_author(
    message: Mapping[str, Any], dialogue: Dialogue, speaker: str, partner: str
) -> str | None:
    role = message["role"]
    for roles in (SYSTEM_ROLES, TOOL_ROLES):
        if role in roles:
            return dialogue.find_name(roles)
    if role in ("user", "assistant"):
        named_speaker = dialogue.find_name([message.get("name") or ""])
        return named_speaker or (partner if role == "user" else speaker)
    return dialogue.select_speaker(role)


def _build_type_error(value: object) -> ParameterError:
    message = Message(
        '`messages` must be a string, or a list of strings or of dictionaries with a "role" and a '
        '"content" string, not {value!r:.60}.',
        value=value,
    )
    return ParameterError(message, "messages", value)
