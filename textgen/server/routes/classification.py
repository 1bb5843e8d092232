"""Classifying texts through the public API, and whole tables for the Classify view."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus
from typing import IO, Annotated, Any

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import Field

from textgen.cancellation import raise_if_cancelled
from textgen.classify import Classifier, ClassifyOptions, Prediction
from textgen.classify.csv_output import CsvFormatter
from textgen.classify.options import DEFAULT_ENCODER
from textgen.classify.zero_shot import validate_label_names
from textgen.data.streaming import RowBatch, stream_rows
from textgen.data.tables.table import Table
from textgen.errors import TextgenError
from textgen.options import get_option_specs
from textgen.server import limits
from textgen.server.errors import ApiError
from textgen.server.messages import render_upload_message
from textgen.server.preview import add_columns_to_errors
from textgen.server.request_models import WRAP_STRING_IN_LIST, RequestBody, add_option_fields
from textgen.server.routes import zero_shot
from textgen.server.uploads import save_uploads, temporary_upload_directory
from textgen.server.workers import resolve_model_path, run_on_encoder_thread, run_with_model
from textgen.storage.schema import CLASSIFIER

router = APIRouter()
router.include_router(zero_shot.router)

_DOWNLOAD_CHUNK_BYTES = 2**20
_TABLE_OPTION_NAMES = ("text_column", "encoding", "delimiter", "sheet")

_LabelName = Annotated[str, Field(max_length=limits.MAX_PHRASE_CHARACTERS)]


class ClassifierRequest(RequestBody):
    """It has either the name of a saved `model`, or the `labels` of a zero-shot classifier."""

    model: str | None = None
    labels: Annotated[list[_LabelName], Field(max_length=limits.MAX_PHRASES)] | None = None


class ClassificationRequest(ClassifierRequest):
    """The texts to classify (`input`), and whether to `explain` each prediction."""

    input: Annotated[list[str], Field(max_length=limits.MAX_CLASSIFIED_TEXTS), WRAP_STRING_IN_LIST]
    explain: bool = False


_TableFields: Any = add_option_fields(
    ClassifierRequest, get_option_specs(ClassifyOptions), _TABLE_OPTION_NAMES
)


class TableRequest(_TableFields):
    """One table to classify (`files`), and the options for loading it."""

    files: Annotated[list[UploadFile], Field(max_length=1)]


@router.post("/v1/classify")
async def classify_texts(body: ClassificationRequest, request: Request) -> JSONResponse:
    """Return a prediction for each text of `body.input`."""
    character_count = sum(map(len, body.input))
    if body.explain and character_count > limits.MAX_EXPLAINED_CHARACTERS:
        message = (
            f"With explain=true, input is limited to {limits.MAX_EXPLAINED_CHARACTERS:,} "
            f"characters in total, not {character_count:,}."
        )
        raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name="input")
    predictions = await _run_with_classifier(body, request, partial(_predict_texts, body))
    model_name = body.model or DEFAULT_ENCODER
    return JSONResponse({"object": "list", "model": model_name, "data": predictions})


@router.post("/api/table")
async def classify_table(
    body: Annotated[TableRequest, Form()], request: Request
) -> StreamingResponse:
    """Return the table in `body` as CSV with prediction columns, and a summary in a header."""
    # The CSV is completed on disk first, so that an invalid row gives an error, not a partial file.
    csv_file = tempfile.TemporaryFile()  # noqa: SIM115  (_read_and_close closes it)
    try:
        summary = await _run_with_classifier(body, request, partial(_write_csv, body, csv_file))
    except BaseException:
        csv_file.close()
        raise
    headers = {"textgen-summary": json.dumps(summary)}
    return StreamingResponse(_read_and_close(csv_file), headers=headers, media_type="text/csv")


async def _run_with_classifier[Result](
    body: ClassifierRequest, request: Request, function: Callable[[Classifier], Result]
) -> Result:
    """Return `function(classifier)` for the classifier that `body` selects, on its thread."""
    if body.model is not None and body.labels is None:
        return await run_with_model(request, resolve_model_path(body.model, CLASSIFIER), function)
    if body.model is None and body.labels is not None:
        labels = tuple(validate_label_names(body.labels))
        return await run_on_encoder_thread(
            request, lambda: function(zero_shot.get_classifier(labels))
        )
    message = "Set either model, to use a trained classifier, or labels, to use none."
    raise ApiError(HTTPStatus.BAD_REQUEST, message, field_name="model")


def _predict_texts(body: ClassificationRequest, model: Classifier) -> list[dict[str, Any]]:
    records = []
    for index, prediction in enumerate(model.predict_all(body.input)):
        raise_if_cancelled()
        record = {
            "index": index,
            "label": prediction.label,
            "probability": prediction.probabilities[prediction.label],
            "probabilities": _serialize_probabilities(prediction),
            "warning": prediction.warning,
            "explanation": model.explain_prediction(prediction) if body.explain else None,
        }
        records.append(record)
    return records


def _serialize_probabilities(prediction: Prediction) -> list[dict[str, Any]]:
    """Return a list, because the keys of a JSON object would turn numeric labels into strings."""
    probabilities = prediction.probabilities
    ranked_labels = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    return [
        {"label": label, "probability": probabilities[label]}
        for label in ranked_labels[: limits.MAX_PROBABILITIES]
    ]


def _write_csv(body: TableRequest, csv_file: IO[bytes], model: Classifier) -> dict[str, Any]:
    """Write each uploaded row with its prediction to `csv_file`, and return the summary."""
    table_options = {name: getattr(body, name) for name in _TABLE_OPTION_NAMES}
    load_options = model.build_load_options(no_labels=True, **table_options)
    messages: list[str] = []
    with temporary_upload_directory() as directory:
        table_path = save_uploads(body.files, directory)
        with add_columns_to_errors(table_path, directory, load_options):
            batches = stream_rows(str(table_path), load_options, messages.append)
            summary = _write_predictions(batches, csv_file, model)
        if not summary["rows"]:
            raise TextgenError(f"{table_path} is empty.")
    return summary | {"notes": [render_upload_message(message, directory) for message in messages]}


def _write_predictions(
    batches: Iterator[RowBatch], csv_file: IO[bytes], model: Classifier
) -> dict[str, Any]:
    formatter = CsvFormatter(model.labels, line_terminator="\r\n")
    label_counts = Counter[str]()
    warning_count = 0
    header: list[str] = []
    for batch in batches:
        header = batch.column_names[: limits.MAX_LISTED_COLUMNS]
        predictions = []
        for prediction in model.predict_all(batch.texts):
            raise_if_cancelled()
            predictions.append(prediction)
            if prediction.text.strip():
                label_counts[str(prediction.label)] += 1
                warning_count += bool(prediction.warning)
        encoding = "utf-8" if csv_file.tell() else "utf-8-sig"  # Excel needs the BOM
        csv_file.write(formatter.format_batch(batch, predictions).encode(encoding, "replace"))
    return {
        "rows": label_counts.total(),
        "guesses": warning_count,
        "labels": label_counts.most_common(limits.MAX_LABEL_COUNTS),
        "columns": Table(header=header, rows=(), column_count=len(header)).column_names,
    }


def _read_and_close(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_DOWNLOAD_CHUNK_BYTES):
            yield chunk
