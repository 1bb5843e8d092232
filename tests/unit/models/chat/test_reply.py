"""Replies from plays, by models that have only n-grams."""

import re
from dataclasses import replace

import pytest

import textgen
from tests.support.chat_logs import build_turns, format_play
from tests.support.untrained_model import build_untrained_model
from textgen.errors import ParameterError
from textgen.generation.config import GenerationConfig
from textgen.models.chat.dialogue import describe_play
from textgen.models.chat.transcript import Transcript, Turn

TURNS = [(speaker, text.replace(" then ", " then\n")) for speaker, text in build_turns(80)]
PLAYS = {
    "name on its own line": format_play(TURNS),
    "name before the speech": "".join(
        f"{name.upper()}: {text}\n" for name, text in build_turns(80)
    ),
}


@pytest.fixture(scope="module", params=["word", "subword", "char"])
def level(request):
    return request.param


@pytest.fixture(scope="module", params=PLAYS)
def play_model(request, level):
    text = PLAYS[request.param]
    model = build_untrained_model(text, level)
    turns = describe_play(model.form).split_turns([text])
    return replace(model, transcript=Transcript.from_turns(turns))


def test_speakers_are_listed_without_punctuation(play_model):
    assert play_model.info()["speakers"] == ["ANN", "BOB"]


@pytest.mark.parametrize("seed", range(3))
def test_reply_is_one_speech_and_streams_the_same_text(play_model, seed):
    reply = play_model.reply("something red", label="bob", random_seed=seed)
    assert reply == reply.strip() != ""
    assert not re.search(r"(?m)^(ANN|BOB):|\n\n", reply[1:])
    config = GenerationConfig(label="bob", random_seed=seed)
    assert (
        "".join(play_model.create_reply_generator("something red", config).stream_text()) == reply
    )


@pytest.mark.parametrize("options", [{"temperature": 5, "min_p": 0}, {"beam": 3}, {"top_k": 1}])
def test_question_with_one_answer_gets_it_with_allow_copies(play_model, options):
    reply = play_model.reply("who has the spare key", label="BOB", allow_copies=True, **options)
    assert reply == "Ask the baker"


def test_steering_options_take_precedence_over_a_recorded_answer(play_model):
    options = {"label": "BOB", "allow_copies": True, "random_seed": 0}
    assert "baker" not in play_model.reply("Who has the spare key?", ban="baker", **options)
    assert "muddy" in play_model.reply("Who has the spare key?", include="muddy", **options)


@pytest.mark.parametrize("options", [{"effort": 0.2}, {"ends_with": "muddy"}])
@pytest.mark.parametrize("play", PLAYS)
def test_search_stays_within_one_speech(play, options):
    model = build_untrained_model(PLAYS[play])
    reply = model.reply("something red", label="BOB", random_seed=0, **options)
    assert reply.endswith(options.get("ends_with", ""))
    assert not re.search(r"ANN|BOB|\n\n", reply)


def test_line_count_outlasts_the_end_of_a_speech():
    model = build_untrained_model(PLAYS["name on its own line"])
    assert len(model.reply("hello", num_lines=5, random_seed=0).split("\n")) == 5


def test_invalid_requests_name_their_parameter(play_model):
    with pytest.raises(ParameterError, match=r"no speaker 'Cy'. Its speakers are: ANN, BOB"):
        play_model.reply("hello", label="Cy")
    with pytest.raises(ParameterError, match="Omit `suffix`"):
        play_model.reply("hello", suffix="bye")


def test_model_without_speakers_cannot_chat():
    model = build_untrained_model("one line\nanother line\n")
    assert model.speakers == []
    with pytest.raises(ParameterError, match=r"cannot chat.*chat log"):
        model.reply("hello")


def test_export_removes_a_secret_that_only_its_question_labels():
    secret_turns = [Turn("Ann", "what's the wifi password?"), Turn("Bob", "otter4712")]
    turns = [*secret_turns, *map(Turn._make, build_turns(10)), *secret_turns]
    model = build_untrained_model("".join(f"{turn.text}\n" for turn in turns), is_list=True)
    model.transcript = Transcript.from_turns(turns)
    assert "otter4712" in model.vocabulary
    result = textgen.export(model, out="shared", allow_reciting=True)
    assert "otter4712" not in textgen.load(result.path).vocabulary


def test_reply_to_multiline_messages_ends_at_a_blank_line(level):
    text = "".join(f"{message}\n\n" for _, message in TURNS)
    fractions = {"Ann": 0.5, "Bob": 0.5}
    model = build_untrained_model(text, level, is_conversation=True, label_fractions=fractions)
    config = GenerationConfig(label="Bob", random_seed=0)
    sample = next(model.create_reply_generator("something red", config).generate_samples(1))
    assert (sample.ended, sample.label) == ("item", "Bob")
    assert "\n\n" not in sample.text
