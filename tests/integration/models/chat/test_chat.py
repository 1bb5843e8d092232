"""Models that are trained on a conversation: replies, samples, exports and the command."""

import json
from dataclasses import replace

import pexpect
import pytest

import textgen
from tests.integration.cli.test_terminal import spawn_cli
from tests.support.chat_logs import ANIMAL_BY_COLOUR, FIXED_ANSWERS, build_turns
from tests.support.files import FORMAT_2_DIRECTORY
from tests.support.tiny_base import write_tiny_base
from textgen.errors import TextgenError
from textgen.generation.config import GenerationConfig
from textgen.models.chat.transcript import Transcript, Turn
from textgen.models.export.memorization import measure_extraction_rate

TRAINING_MESSAGES = {text.casefold() for _, text in build_turns()}
QUESTION, ANSWER = next(iter(FIXED_ANSWERS.items()))


@pytest.fixture(scope="module")
def base_chat_model(train_cached, tmp_path_factory):
    """An adapter for a ShareGPT file, in which every answer has two paragraphs."""
    turns = [
        {"from": "human", "value": text}
        if speaker == "Ann"
        else {"from": "gpt", "value": f"{text}\n\nGood luck"}
        for speaker, text in build_turns(60)
    ]
    base_directory = write_tiny_base(tmp_path_factory.mktemp("base"))
    text = json.dumps([{"conversations": turns}])
    return train_cached("base_chat", text, base=base_directory, units=16, embedding_size=16)


@pytest.mark.parametrize(("colour", "animal"), ANIMAL_BY_COLOUR.items())
def test_network_has_learned_that_a_reply_depends_on_its_message(chat_model, colour, animal):
    model = replace(chat_model, transcript=None)  # so that no similar exchange is looked up
    reply = f"{animal} then shy"
    scores = {
        name: model.score_reply(f"something {name}", reply, "Bob") for name in ANIMAL_BY_COLOUR
    }
    assert max(scores, key=scores.get) == colour
    assert model.reply(f"something {colour}", label="Bob", temperature=0).startswith(animal)


@pytest.mark.parametrize("seed", range(3))
def test_question_with_one_answer_gets_it_every_time(chat_model, seed):
    for question, answer in FIXED_ANSWERS.items():
        messages = [question, answer, question]
        assert (
            chat_model.reply(messages, label="Bob", allow_copies=True, random_seed=seed) == answer
        )


@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"beam": 2}, {"effort": 0.2}])
def test_reply_is_never_a_training_message_by_default(chat_model, options):
    for seed, question in enumerate([*FIXED_ANSWERS, "something red", "something white"]):
        reply = chat_model.reply(question, label="Bob", random_seed=seed, **options)
        assert reply.casefold() not in TRAINING_MESSAGES
        assert reply and "\n" not in reply


def test_generate_still_gives_new_messages_of_one_speaker(chat_model):
    texts = [sample.text for sample in chat_model.samples(n=10, label="Ann", random_seed=0)]
    assert len(set(texts) - TRAINING_MESSAGES) == 10
    assert sum("something" in text for text in texts) >= 8
    assert not any("\n" in text or "Ann" in text for text in texts)
    assert chat_model.generate("maybe again", label="Ann").startswith("maybe again")


@pytest.mark.parametrize("model_name", ["chat_model", "base_chat_model"])
def test_score_matches_the_probabilities_of_decoding(request, model_name):
    model = request.getfixturevalue(model_name)
    speaker = "Bob" if model_name == "chat_model" else "gpt"
    messages = ["something red", "fox then", "Who has the spare key?"]
    config = GenerationConfig(allow_copies=True, label=speaker)
    sample = next(model.create_reply_generator(messages, config).generate_samples(1))
    assert sample.text.startswith("Ask the baker")
    score = model.score_reply(messages, sample.text, speaker)
    assert score == pytest.approx(sample.log_probability, rel=0.01)
    assert score != model.score_reply(messages[-1:], sample.text, speaker)


def test_model_on_a_base_answers_as_the_assistant(base_chat_model):
    assert base_chat_model.speakers == ["gpt", "human"]
    assert base_chat_model.reply(QUESTION, allow_copies=True) == f"{ANSWER}\n\nGood luck"
    assert "\n\n" not in base_chat_model.reply(QUESTION, length=20, random_seed=0)


def test_export_chats_without_the_transcript(chat_model):
    result = textgen.export(chat_model, out="shared")
    exported = textgen.load(result.path)
    assert result.dropped_turn_count == len(build_turns())
    assert exported.transcript is None
    assert exported.reply("something green", label="Bob", temperature=0).startswith("frog")


def test_export_counts_replies_that_their_messages_extract(chat_model):
    options = {"temperature": 0, "allow_copies": True, "no_repeat": 0, "repetition_penalty": 1}
    exported = chat_model.create_export_copy()
    reply = exported.reply("something red", label="Bob", **options)
    transcript = Transcript.from_turns([Turn("Ann", "something red"), Turn("Bob", reply)])
    assert measure_extraction_rate(exported, replace(chat_model, transcript=transcript)) == 1


def test_messages_that_were_learned_shuffled_cannot_chat(chat_model):
    checkpoint = chat_model.to_checkpoint()
    del checkpoint.header["style"]["conversation"], checkpoint.tensors["transcript"]
    checkpoint.write("old.safetensors")
    model = textgen.load("old.safetensors")
    assert model.generate(label="Bob")
    with pytest.raises(TextgenError, match=r"cannot chat.*Train it again"):
        model.reply("hello")


def test_command_answers_each_line_of_a_pipe(chat_model, invoke_cli):
    arguments = ["chat", "--model", chat_model.path, "--label", "bob", "--allow-copies"]
    result = invoke_cli(*arguments, stdin="\n\n".join(FIXED_ANSWERS))
    assert result.stdout.splitlines() == list(FIXED_ANSWERS.values())
    record = json.loads(invoke_cli(*arguments, "--json", stdin=QUESTION).stdout)
    assert (record["text"], record["label"]) == (ANSWER, "Bob")
    result = invoke_cli("chat", "--model", chat_model.path, stdin="hello")
    assert "Chatting with Ann. --label selects another speaker." in result.stderr


def test_command_reports_errors_before_reading_input(chat_model, invoke_cli):
    invoke_cli(
        "chat", "--model", FORMAT_2_DIRECTORY / "word.safetensors", stdin="", error="cannot chat"
    )
    invoke_cli("chat", "--model", chat_model.path, "--label", "Cy", stdin="", error="Ann, Bob")


def test_command_converses_in_a_terminal(chat_model, tmp_path):
    arguments = ["chat", "--model", str(chat_model.path), "--label", "Bob", "--allow-copies"]
    with spawn_cli(arguments, tmp_path, {"TERM": "dumb"}) as terminal:
        terminal.expect_exact("Chatting with Bob.")
        terminal.expect_exact("You: ")
        terminal.sendline(QUESTION)
        terminal.expect_exact(f"Bob: {ANSWER}\r\nYou: ")
        terminal.sendeof()
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0
