"""Converting exceptions to error responses in OpenAI's format."""

from http import HTTPStatus
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from textgen.cancellation import Cancelled
from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message, ParameterFormatter
from textgen.server.messages import (
    format_api_field,
    get_field_name,
    render_for_client,
    select_formatter,
)
from textgen.storage.removal import RunInProgressError
from textgen.storage.runs import ModelNotFoundError

_CLIENT_CLOSED_REQUEST = 499  # nginx's status code


class ApiError(Exception):
    """An error response.

    Args:
        status_code: The HTTP status.
        message: The cause and the fix. Use a `Message` if it refers to a field.
        field_name: The request field that is invalid.
        code: OpenAI's identifier for this type of error.

    Attributes:
        details: Further keys of the body, for the page.
    """

    def __init__(
        self,
        status_code: int,
        message: str,
        *,
        field_name: str | None = None,
        code: str | None = None,
    ) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.message = message
        self.field_name = field_name
        self.code = code
        self.details: dict[str, Any] = {}

    def to_body(self, format_parameter: ParameterFormatter) -> dict[str, Any]:
        """Return the JSON body, with the fields in the message spelled by `format_parameter`."""
        is_server_error = self.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR
        return {
            "error": {
                "message": render_for_client(self.message, format_parameter),
                "type": "server_error" if is_server_error else "invalid_request_error",
                "param": self.field_name,
                "code": self.code,
                **self.details,
            }
        }

    def to_response(self, format_parameter: ParameterFormatter = format_api_field) -> JSONResponse:
        """Return a response whose body is `to_body(format_parameter)`."""
        return JSONResponse(self.to_body(format_parameter), self.status_code)


def convert_to_api_error(error: Exception) -> ApiError:
    """Return the response for `error`. An unexpected error's details are not sent to the client."""
    match error:
        case ApiError():
            return error
        case ParameterError():
            field_name = get_field_name(error.parameter)
            return ApiError(HTTPStatus.BAD_REQUEST, error.message, field_name=field_name)
        case ModelNotFoundError():
            return ApiError(HTTPStatus.NOT_FOUND, error.message, code="model_not_found")
        case RunInProgressError():
            return ApiError(HTTPStatus.CONFLICT, error.message)
        case TextgenError():
            return ApiError(HTTPStatus.BAD_REQUEST, error.message)
        case RequestValidationError():
            return _convert_validation_error(error)
        case HTTPException():
            return ApiError(error.status_code, error.detail)
        case Cancelled():
            return ApiError(_CLIENT_CLOSED_REQUEST, "The client disconnected.")
    message = f"Internal error ({type(error).__name__}). The server's terminal has the traceback."
    return ApiError(HTTPStatus.INTERNAL_SERVER_ERROR, message)


def _convert_validation_error(error: RequestValidationError) -> ApiError:
    detail = error.errors()[0]
    location = detail["loc"][1:]  # the first item is "body" or "path"
    field_names = [item for item in location if isinstance(item, str)]
    if not field_names:
        message = "The body must be a JSON object, sent as application/json."
        return ApiError(HTTPStatus.BAD_REQUEST, message)
    field_name = field_names[0].encode(errors="replace").decode()  # replaces lone surrogates
    if detail["type"] == "extra_forbidden":
        message = f"{field_name}: There is no such field."
    else:
        message = Message("`{name}`: {reason}.", name=field_name, reason=detail["msg"])
    exceeds_context = field_name in ("prompt", "suffix") and detail["type"] == "string_too_long"
    code = "context_length_exceeded" if exceeds_context else None
    return ApiError(HTTPStatus.BAD_REQUEST, message, field_name=field_name, code=code)


async def _handle_exception(request: Request, error: Exception) -> JSONResponse:
    return convert_to_api_error(error).to_response(select_formatter(request.headers))


# Starlette re-raises and logs an error that reaches the handler for `Exception`, so each expected
# type is registered too.
EXCEPTION_HANDLERS: dict[Any, Any] = dict.fromkeys(
    (ApiError, TextgenError, RequestValidationError, HTTPException, Cancelled, Exception),
    _handle_exception,
)
