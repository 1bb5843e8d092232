"""What OpenAI's completions and chat completions share: fields, choices, usage and streaming."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from fastapi import Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import Field

from textgen.cancellation import Cancelled
from textgen.errors import TextgenError
from textgen.generation.generator import TextGenerator
from textgen.generation.output import Sample
from textgen.models.language_model import LanguageModel
from textgen.records import RecordSchema
from textgen.server import limits
from textgen.server.errors import ApiError, convert_to_api_error
from textgen.server.messages import render_for_client, select_formatter
from textgen.server.request_models import GenerationRequest, RequestBody
from textgen.server.workers import stream_with_model

type Choice = dict[str, Any]

_ID_BYTES = 12
_USAGE_SCHEMA = RecordSchema(
    prompt_tokens="prompt_tokens",
    completion_tokens="completion_tokens",
    total_tokens="total_tokens",
)
# The keys that textgen adds to a finished choice, besides "notes".
_SAMPLE_SCHEMA = RecordSchema(ended="ended", log_probability="log_probability", label="label")


class UnsupportedField(NamedTuple):
    """One of OpenAI's fields that textgen cannot honour."""

    neutral_values: tuple[Any, ...]  # accepted, because many clients always send one
    alternative: str = ""


SHARED_UNSUPPORTED_FIELDS = {
    "best_of": UnsupportedField((1,), "increase effort"),
    "frequency_penalty": UnsupportedField((0,), "use repetition_penalty"),
    "presence_penalty": UnsupportedField((0,), "use repetition_penalty"),
    "logit_bias": UnsupportedField(({},), "use ban or include"),
    "logprobs": UnsupportedField((False,), "read each choice's log_probability"),
}


class StreamOptions(RequestBody):
    """OpenAI's `stream_options`. `include_obfuscation` is ignored."""

    include_usage: bool | None = None
    include_obfuscation: bool | None = None


class OpenAIRequest(GenerationRequest):
    """The fields of both endpoints, in addition to textgen's generation options."""

    n: Annotated[int, Field(ge=1)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = None  # ignored
    # See SHARED_UNSUPPORTED_FIELDS.
    best_of: Any = None
    frequency_penalty: Any = None
    presence_penalty: Any = None
    logit_bias: Any = None
    logprobs: Any = None

    @property
    def samples_per_prompt(self) -> int:
        """`n`, which defaults to 1."""
        return self.n or 1

    def validate_limits(
        self, unsupported_fields: Mapping[str, UnsupportedField], prompt_count: int = 1
    ) -> None:
        """Raise `ApiError` if one of `unsupported_fields` is used, or `n` is too large."""
        for name, field in unsupported_fields.items():
            if getattr(self, name) not in (None, *field.neutral_values):
                advice = f"Omit it, and {field.alternative}." if field.alternative else "Omit it."
                message = f"{name} is not supported. {advice}"
                raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name=name)
        sample_count = prompt_count * self.samples_per_prompt
        if sample_count > limits.MAX_SAMPLES:
            message = (
                f"A request is limited to {limits.MAX_SAMPLES} samples (prompts × n), "
                f"not {sample_count:,}."
            )
            raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name="n")


class OutputBuffer:
    """Tracks how much of a choice's text has been sent. As in OpenAI's API, a stop is never sent.

    Args:
        prompt: The text that the choice continues.
        stop_sequences: The output ends before the first of these in the continuation.
        echo: Whether the output starts with `prompt`.
    """

    def __init__(self, prompt: str, stop_sequences: Sequence[str], echo: bool) -> None:
        self._prompt = prompt
        self._stop_sequences = stop_sequences
        self._max_stop_length = max(map(len, stop_sequences), default=0)
        self._continuation = ""
        self._sent_length = 0 if echo else len(prompt)

    def append(self, piece: str) -> str:
        """Add `piece` to the continuation, and return the new text that is safe to send."""
        self._continuation += piece
        # Withhold the last characters, which could be the start of a stop sequence.
        safe_length = max(0, len(self._continuation) - self._max_stop_length)
        safe_text = self._prompt + self._truncate_at_stop(self._continuation)[:safe_length]
        new_text = safe_text[self._sent_length :]
        self._sent_length += len(new_text)
        return new_text

    def get_unsent_text(self, final_text: str) -> str:
        """Return what remains to be sent of `final_text`, the prompt and its whole continuation."""
        continuation = self._truncate_at_stop(final_text[len(self._prompt) :])
        return (self._prompt + continuation)[self._sent_length :]

    def _truncate_at_stop(self, text: str) -> str:
        stop_indices = [text.find(stop) for stop in self._stop_sequences if stop in text]
        return text[: min(stop_indices, default=len(text))]


@dataclass
class _Usage:
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class Completion[Body: OpenAIRequest](ABC):
    """Generates and serializes the response to the `request` whose content is `body`."""

    id_prefix: ClassVar[str]
    object_name: ClassVar[str]
    chunk_object_name: ClassVar[str]

    def __init__(self, body: Body, request: Request) -> None:
        self.body = body
        self.echoes_prompt = False
        self._request = request
        self._format_parameter = select_formatter(request.headers)
        self._id = f"{self.id_prefix}-{secrets.token_hex(_ID_BYTES)}"
        self._created = int(time.time())
        self._usage = _Usage()
        self._streams_usage = bool(body.stream_options and body.stream_options.include_usage)

    @abstractmethod
    def create_generators(self, model: LanguageModel) -> Iterable[TextGenerator]:
        """Return a generator of `model` for each prompt."""

    @abstractmethod
    def serialize_text(self, index: int, text: str) -> Choice:
        """Return the keys that hold the `text` of choice `index`, or its next piece if streamed."""

    def split_final_chunk(self, choice: Choice) -> list[Choice]:
        """Return the chunks in which to stream the finished `choice`."""
        return [choice]

    async def create_response(self, model_path: Path) -> Response:
        """Run the model at `model_path`, and return one JSON body or server-sent events."""
        choices = stream_with_model(self._request, model_path, self._generate_choices)
        if not self.body.stream:
            all_choices = [choice async for choice in choices]
            return JSONResponse(self._serialize(all_choices, include_usage=True))
        # Wait for the first chunk, so that a request that fails immediately gets an error status.
        first_choice = await anext(choices)
        events = self._stream_events(first_choice, choices)
        return StreamingResponse(events, media_type="text/event-stream")

    def _generate_choices(self, model: LanguageModel) -> Iterator[Choice]:
        """Yield finished choices. If one sample is streamed, its partial choices come first."""
        body = self.body
        for prompt_index, generator in enumerate(self.create_generators(model)):
            generator.allow_truncation()  # `finish_reason` reports it
            context = generator.context
            suffix = context.config.suffix or ""
            self._usage.prompt_tokens += context.prompt_token_count
            buffer = OutputBuffer(context.prompt.text, context.config.stop, self.echoes_prompt)
            first_index = prompt_index * body.samples_per_prompt
            samples: Iterable[Sample]
            if body.stream and body.samples_per_prompt == 1 and not suffix:
                samples = [(yield from self._stream_choice(first_index, generator, buffer))]
            else:  # as one batch, so that a seed gives the same samples with and without `stream`
                samples = generator.generate_samples(body.samples_per_prompt)
            for index, sample in enumerate(samples, start=first_index):
                self._usage.completion_tokens += sample.tokens
                text = buffer.get_unsent_text(sample.text.removesuffix(suffix))
                finish_reason = "length" if sample.ended == "length" else "stop"
                choice = self._serialize_choice(index, text, finish_reason)
                choice |= _SAMPLE_SCHEMA.serialize(sample)
                choice["notes"] = [
                    render_for_client(note, self._format_parameter) for note in generator.notes
                ]
                yield from self.split_final_chunk(choice) if body.stream else [choice]

    def _stream_choice(
        self, index: int, generator: TextGenerator, buffer: OutputBuffer
    ) -> Generator[Choice, None, Sample]:
        """Yield a partial choice whenever `buffer` releases text. Return the finished sample."""
        pieces = generator.stream_text()
        while True:
            try:
                piece = next(pieces)
            except StopIteration as stop:
                return stop.value
            if text := buffer.append(piece):
                yield self._serialize_choice(index, text, finish_reason=None)

    def _serialize_choice(self, index: int, text: str, finish_reason: str | None) -> Choice:
        content = self.serialize_text(index, text)
        return {"index": index, **content, "logprobs": None, "finish_reason": finish_reason}

    def _serialize(self, choices: list[Choice], include_usage: bool = False) -> dict[str, Any]:
        """Return a response body, or one chunk of a stream, that contains `choices`."""
        record: dict[str, Any] = {
            "id": self._id,
            "object": self.chunk_object_name if self.body.stream else self.object_name,
            "created": self._created,
            "model": self.body.model,
            "choices": choices,
        }
        if include_usage:
            record["usage"] = _USAGE_SCHEMA.serialize(self._usage)
        elif self._streams_usage:
            record["usage"] = None
        return record

    async def _stream_events(
        self, first_choice: Choice, remaining_choices: AsyncIterator[Choice]
    ) -> AsyncIterator[str]:
        yield _format_event(self._serialize([first_choice]))
        try:
            async for choice in remaining_choices:
                yield _format_event(self._serialize([choice]))
        except TextgenError as error:
            yield _format_event(convert_to_api_error(error).to_body(self._format_parameter))
            return
        except Cancelled:
            return
        if self._streams_usage:
            yield _format_event(self._serialize([], include_usage=True))
        yield "data: [DONE]\n\n"


def _format_event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"
