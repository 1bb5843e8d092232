"""`textgen chat`."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from textgen.cli.errors import ErrorReportingCommand
from textgen.cli.flags import derive_flags, drop_none, json_flag, model_flag
from textgen.cli.loading import load_generator_with_progress
from textgen.cli.output import write_json, write_note, write_text
from textgen.cli.schemas import serialize_sample
from textgen.errors import TextgenError
from textgen.generation.config import GenerationConfig
from textgen.generation.generator import TextGenerator
from textgen.messages import Message
from textgen.models.language_model import LanguageModel


@click.command(
    cls=ErrorReportingCommand,
    examples=[
        "textgen chat --label Ann",
        "textgen chat --model support --allow-copies --temperature 0.5",
    ],
)
@model_flag
@click.option(
    "--label",
    metavar="SPEAKER",
    help="Who replies. `textgen info` lists the speakers. [default: the assistant, or else the "
    "speaker who says the most]",
)
@derive_flags(GenerationConfig, exclude=("label", "suffix"))
@json_flag
def command(model: str | None, as_json: bool, **options: Any) -> None:
    """Talk with a speaker of a chat log or a play. Each line of input is one message."""
    config = GenerationConfig(**drop_none(options))
    session = _ChatSession(load_generator_with_progress(model), config, as_json)
    if sys.stdin.isatty():
        session.run_in_terminal()
    else:
        session.run_from_pipe()


class _ChatSession:
    """One conversation with `model`, whose replies follow `config`."""

    def __init__(self, model: LanguageModel, config: GenerationConfig, as_json: bool) -> None:
        self._model = model
        self._config = config
        self._as_json = as_json
        self._speaker = model.select_speaker(config.label)
        self._messages: list[str] = []
        self._shown_notes: set[str] = set()
        model.create_reply_generator([], config)  # reports invalid options before any input

    def run_in_terminal(self) -> None:
        """Answer typed messages until Ctrl-D or Ctrl-C. During a reply, Ctrl-C discards it."""
        with suppress(ImportError):  # it gives `input` editing and history, except on Windows
            importlib.import_module("readline")
        self._introduce_speaker()
        write_note("Press Ctrl-D or Ctrl-C to leave.")
        shows_names = sys.stdout.isatty() and not self._as_json
        while True:
            try:
                message = input("You: " if shows_names else "")
            except EOFError, KeyboardInterrupt:
                write_note("")
                return
            try:
                self._answer(message, f"{self._speaker}: " if shows_names else "")
            except KeyboardInterrupt:
                write_note("")
            except TextgenError as error:
                write_note(Message("Error: {cause}", cause=error.message))

    def run_from_pipe(self) -> None:
        """Answer each line of stdin, which is UTF-8, as soon as it arrives."""
        if self._config.label is None:
            self._introduce_speaker()
        for line in sys.stdin.buffer:
            self._answer(line.decode("utf-8-sig", errors="replace"))

    def _introduce_speaker(self) -> None:
        template = "Chatting with {speaker}."
        if self._config.label is None:
            template += " `label` selects another speaker."
        write_note(Message(template, speaker=self._speaker))

    def _answer(self, message: str, prefix: str = "") -> None:
        if not message.strip():
            return
        messages = [*self._messages, message]
        generator = self._model.create_reply_generator(messages, self._config)
        if self._as_json:
            sample = next(generator.generate_samples(1))
            write_json(serialize_sample(sample))
            reply = sample.text
        else:
            reply = "".join(_stream_reply(generator, prefix))
            write_text("\n" if "\n" in reply else "")  # a blank line ends a reply of several lines
        self._messages = [*messages, reply]
        for note in generator.notes:
            if note not in self._shown_notes:
                self._shown_notes.add(note)
                write_note(note)


def _stream_reply(generator: TextGenerator, prefix: str) -> Iterator[str]:
    """Write and yield each piece. `prefix` waits for the first, which may raise an error."""
    for piece in generator.stream_text():
        write_text(prefix + piece, end="")
        prefix = ""
        yield piece
