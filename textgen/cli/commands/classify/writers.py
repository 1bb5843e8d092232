"""The output formats of `textgen classify predict`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator

from textgen.classify import Classifier, Prediction
from textgen.classify.csv_output import CsvFormatter
from textgen.classify.explanation import Explanation, rank_attributions
from textgen.cli.output import write_data, write_text
from textgen.cli.schemas import serialize_prediction
from textgen.data.streaming import RowBatch
from textgen.text.escapes import escape_to_single_line

_MAX_LISTED_WORDS = 5
_ATTRIBUTION_DECIMALS = 5
# A word is styled if its attribution exceeds these fractions of the largest in the text.
_COLORED_FRACTION = 1 / 8
_HIGHLIGHTED_FRACTION = 1 / 2
_PROBABILITY_HEADING = "  probability  "


class PredictionWriter(ABC):
    """Writes predictions to stdout, one batch at a time.

    Args:
        classifier: The model that made the predictions.
        explain: Whether to include the attributions of each text's words.
    """

    def __init__(self, classifier: Classifier, explain: bool) -> None:
        self._classifier = classifier
        self._explain = explain

    @abstractmethod
    def write_batch(self, batch: RowBatch, predictions: Iterator[Prediction]) -> None:
        """Write `predictions`, of which there is one for each of `batch.texts`."""


class JsonWriter(PredictionWriter):
    """Writes a line of JSON for each prediction."""

    def write_batch(self, batch: RowBatch, predictions: Iterator[Prediction]) -> None:
        write_text("\n".join(map(self._format_line, predictions)))

    def _format_line(self, prediction: Prediction) -> str:
        record = serialize_prediction(prediction)
        if self._explain:
            explanation = self._classifier.explain_prediction(prediction)
            record["explanation"] = [
                {"word": word, "push": round(attribution, _ATTRIBUTION_DECIMALS)}
                for word, attribution in rank_attributions(explanation)
            ]
        return json.dumps(record)


class CsvWriter(PredictionWriter):
    """Writes the input's table, with columns for the predictions."""

    def __init__(self, classifier: Classifier, explain: bool) -> None:
        super().__init__(classifier, explain)
        self._formatter = CsvFormatter(classifier.labels, self._list_top_words if explain else None)
        self._is_first_batch = True

    def write_batch(self, batch: RowBatch, predictions: Iterator[Prediction]) -> None:
        text = self._formatter.format_batch(batch, predictions)
        write_data(text, byte_order_mark=self._is_first_batch and batch.needs_byte_order_mark)
        self._is_first_batch = False

    def _list_top_words(self, prediction: Prediction) -> str:
        return _format_top_words(self._classifier.explain_prediction(prediction))


class TableWriter(PredictionWriter):
    """Writes aligned columns: the label, its probability and the text."""

    def __init__(self, classifier: Classifier, explain: bool) -> None:
        super().__init__(classifier, explain)
        names = {label: escape_to_single_line(label) for label in classifier.labels}
        self._label_width = max(map(len, ["label", *names.values()]))
        self._label_cells = {label: name.ljust(self._label_width) for label, name in names.items()}
        self._is_header_written = False

    def write_batch(self, batch: RowBatch, predictions: Iterator[Prediction]) -> None:
        if not self._is_header_written:
            self._is_header_written = True
            write_text(f"{'label':{self._label_width}}{_PROBABILITY_HEADING}text")
        if self._explain:
            self._write_explanations(predictions)
            return
        lines = [
            self._format_row_prefix(prediction) + escape_to_single_line(prediction.text)
            for prediction in predictions
        ]
        write_text("\n".join(lines))

    def _write_explanations(self, predictions: Iterator[Prediction]) -> None:
        from rich.console import Console
        from rich.text import Text

        console = Console(soft_wrap=True)
        text_indent = " " * (self._label_width + len(_PROBABILITY_HEADING))
        for prediction in predictions:
            explanation = self._classifier.explain_prediction(prediction)
            max_magnitude = max((abs(attribution) for _, attribution in explanation), default=0)
            styled_pieces = [
                (escape_to_single_line(piece), _select_style(attribution, max_magnitude))
                for piece, attribution in explanation
            ]
            console.print(Text.assemble(self._format_row_prefix(prediction), *styled_pieces))
            if top_words := _format_top_words(explanation):
                console.print(Text(text_indent + escape_to_single_line(top_words), "dim"))

    def _format_row_prefix(self, prediction: Prediction) -> str:
        warning = f"(unreliable: {prediction.warning}) " if prediction.warning else ""
        probability = prediction.probabilities[prediction.label]
        return f"{self._label_cells[prediction.label]}  {probability:11.1%}  {warning}"


def _select_style(attribution: float, max_magnitude: float) -> str:
    """Return a rich style. Red is also underlined, for readers who cannot tell it from green."""
    if abs(attribution) <= max_magnitude * _COLORED_FRACTION:
        return ""
    style = "green" if attribution > 0 else "red underline"
    if abs(attribution) > max_magnitude * _HIGHLIGHTED_FRACTION:
        style += " reverse"
    return style


def _format_top_words(explanation: Explanation) -> str:
    """List the words whose attributions have the largest magnitude."""
    ranked_words = sorted(rank_attributions(explanation), key=lambda item: -abs(item[1]))
    top_words = ranked_words[:_MAX_LISTED_WORDS]
    return " | ".join(f"{word} {attribution:+.2f}" for word, attribution in top_words)
