"""The full-screen editor of `textgen write`: a text area above a list of suggestions."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from prompt_toolkit import Application
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.widgets import HorizontalLine, TextArea

from textgen.cancellation import cancel_when, raise_if_cancelled
from textgen.cli.draft_file import DraftFile
from textgen.cli.flags import format_flag
from textgen.errors import TextgenError
from textgen.generation.config import GenerationConfig
from textgen.messages import remove_unavailable_advice, render_message
from textgen.models.language_model import LanguageModel
from textgen.models.suggestions import SAMPLE_OPTIONS, Suggestion, suggest
from textgen.options import get_option_specs

_OPTION_NAMES = get_option_specs(GenerationConfig).keys() - SAMPLE_OPTIONS
_SUGGESTION_COUNT = 5
_TEMPERATURE_STEP = 0.1
_SEED_MODULUS = 2**63
_KEY_HELP = "↑↓ select  Tab accept  ^R resample  ^Z undo  ^W/^T temp +/-  ^S save  ^C quit"


class Editor:
    """An editor that suggests continuations at the cursor, and saves every change.

    Suggestions are computed in a worker thread, so typing never waits for them.

    Args:
        model: Generates the suggestions.
        text: The initial text.
        draft_file: Where the text is saved.
        options: Keyword arguments for `suggest`.
    """

    def __init__(
        self, model: LanguageModel, text: str, draft_file: DraftFile, options: dict[str, Any]
    ) -> None:
        self._model = model
        self._draft_file = draft_file
        self._options: dict[str, Any] = {"temperature": GenerationConfig.temperature} | options

        self._worker = ThreadPoolExecutor(max_workers=1)
        self._request: Future[list[Suggestion]] = Future()
        self._request_prompt: str | None = None
        self._request_id = 0  # incrementing it cancels the running request
        self._selected_index = 0

        text_area = TextArea(wrap_lines=True)
        self._buffer = text_area.buffer
        self._buffer.reset(Document(text))
        self._buffer.on_text_changed += lambda _buffer: self._save_text()
        panel_control = FormattedTextControl(self._render_panel)
        panel = Window(panel_control, dont_extend_height=True, wrap_lines=True)
        self._application = Application[None](
            Layout(HSplit([text_area, HorizontalLine(), panel])),
            key_bindings=self._build_key_bindings(),
            full_screen=True,
        )

    @property
    def text(self) -> str:
        """The current text."""
        return self._buffer.text

    def run(self) -> None:
        """Show the editor until the user quits."""
        self._request_suggestions().result()  # raises for an invalid option, before the UI starts
        self._save_text()
        try:
            self._application.run()
        finally:
            self._request_id += 1
            self._save_text()  # another program may have replaced the file since the last edit

    def _build_key_bindings(self) -> KeyBindings:
        bindings = KeyBindings()

        def bind_key(key: str, action: Callable[[], None], is_undoable: bool = False) -> None:
            add_handler = bindings.add(key, save_before=lambda _event: is_undoable)
            add_handler(lambda _event: action())

        bind_key("up", lambda: self._move_selection(-1))
        bind_key("down", lambda: self._move_selection(1))
        bind_key("tab", self._accept_suggestion, is_undoable=True)
        bind_key("c-r", self._resample_suggestions)
        bind_key("c-w", lambda: self._change_temperature(_TEMPERATURE_STEP))
        bind_key("c-t", lambda: self._change_temperature(-_TEMPERATURE_STEP))
        bind_key("c-s", self._save_text)
        bind_key("c-z", self._buffer.undo)
        for key in ("c-c", "c-d", "c-q"):
            bind_key(key, lambda: self._application.exit())
        return bindings

    def _request_suggestions(self) -> Future[list[Suggestion]]:
        """Return the request for the text before the cursor, and start it if that has changed."""
        prompt = self._buffer.document.text_before_cursor
        if prompt != self._request_prompt:
            self._request_prompt = prompt
            self._request_id += 1
            self._selected_index = 0
            self._request = self._worker.submit(self._compute_suggestions, prompt, self._request_id)
            self._request.add_done_callback(lambda _future: self._application.invalidate())
        return self._request

    def _compute_suggestions(self, prompt: str, request_id: int) -> list[Suggestion]:
        with cancel_when(lambda: request_id != self._request_id):
            raise_if_cancelled()
            try:
                return suggest(self._model, prompt, _SUGGESTION_COUNT, **self._options)
            except TextgenError as error:
                message = remove_unavailable_advice(error.message, _OPTION_NAMES)
                raise TextgenError(message) from error

    def _wait_for_suggestions(self) -> list[Suggestion]:
        """Return the current suggestions. There are none after an error, which the panel shows."""
        request = self._request_suggestions()
        return [] if request.exception() else request.result()

    def _move_selection(self, offset: int) -> None:
        suggestion_count = len(self._wait_for_suggestions())
        self._selected_index = (self._selected_index + offset) % max(1, suggestion_count)

    def _accept_suggestion(self) -> None:
        suggestions = self._wait_for_suggestions()
        if suggestions:
            self._buffer.insert_text(suggestions[self._selected_index].text)

    def _change_temperature(self, delta: float) -> None:
        bounds = get_option_specs(GenerationConfig)["temperature"].bounds
        assert bounds is not None
        minimum, maximum = bounds
        temperature = min(max(self._options["temperature"] + delta, minimum), maximum)
        self._options["temperature"] = round(temperature, 2)
        self._resample_suggestions()

    def _resample_suggestions(self) -> None:
        if "random_seed" in self._options:
            self._options["random_seed"] = (self._options["random_seed"] + 1) % _SEED_MODULUS
        self._request_prompt = None  # the next render starts a new request

    def _save_text(self) -> None:
        self._draft_file.save(self.text)

    def _render_panel(self) -> StyleAndTextTuples:
        lines = self._render_suggestions()
        padding = "\n" * (_SUGGESTION_COUNT - len(lines))
        status = f"temperature {self._options['temperature']:g}   {self._draft_file.status}\n"
        return [*lines, ("", padding), ("bold", status), ("italic", _KEY_HELP)]

    def _render_suggestions(self) -> StyleAndTextTuples:
        """Return a (style, line) pair for each suggestion, or one for a placeholder or an error."""
        request = self._request_suggestions()
        if not request.done():
            return [("italic", "…\n")]
        error = request.exception()
        if error:
            message = error.message if isinstance(error, TextgenError) else str(error)
            return [("italic", f"{render_message(message, format_flag)}\n")]
        lines: StyleAndTextTuples = []
        for index, suggestion in enumerate(request.result()):
            is_selected = index == self._selected_index
            style = "reverse" if is_selected else ""
            marker = ">" if is_selected else " "
            percentage = _format_probability(suggestion.probability)
            text = suggestion.text.replace("\n", "↵")
            lines.append((style, f"{marker} {percentage:>8}  {text}\n"))
        return lines


def _format_probability(probability: float) -> str:
    """Format a percentage with two significant digits, and never in scientific notation."""
    if probability >= 0.995:
        return "100%"
    if probability < 1e-6:
        return "<0.0001%"
    return f"{100 * probability:.2g}%"
