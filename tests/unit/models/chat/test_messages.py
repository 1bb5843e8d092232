import pytest

from textgen.errors import ParameterError
from textgen.generation.profile import CorpusProfile
from textgen.models.chat.dialogue import describe_chat_log
from textgen.models.chat.messages import resolve_messages


def build_dialogue(*names):
    fractions = {name: 1 / rank for rank, name in enumerate(names, 1)}
    return describe_chat_log(CorpusProfile(level="word", label_fractions=fractions), False)


def resolve(messages, names=("Ann", "Bob", "Cy")):
    return resolve_messages(messages, build_dialogue(*names), speaker="Bob", partner="Ann")


def test_strings_alternate_and_end_with_the_user():
    assert resolve(["hi", "tea?"]).turns == [("Bob", "hi"), ("Ann", "tea?")]


def test_role_or_name_selects_a_speaker():
    messages = [
        {"role": "user", "content": "a", "name": "cy"},
        {"role": "user", "content": "b", "name": "Stranger"},
        {"role": "assistant", "content": " "},
        {"role": "Cy", "content": "c"},
    ]
    assert resolve(messages).turns == [("Cy", "a"), ("Ann", "b"), ("Cy", "c")]


def test_system_message_is_read_only_if_the_training_text_had_some():
    messages = [{"role": "developer", "content": "Be brief."}]
    assert resolve(messages) == ([], 1)
    assert resolve(messages, ["Ann", "Bob", "system"]) == ([("system", "Be brief.")], 0)


@pytest.mark.parametrize("messages", [None, [3], [{"role": "user"}], {"role": "user"}])
def test_malformed_messages_are_rejected(messages):
    with pytest.raises(ParameterError, match="`messages` must be"):
        resolve(messages)


def test_assistant_replies_to_the_user_by_default():
    dialogue = build_dialogue("system", "human", "gpt")
    assert dialogue.speakers == ["human", "gpt"]
    assert dialogue.select_speaker(None) == "gpt"
    assert dialogue.select_partner("gpt", usual_partner="system") == "human"
