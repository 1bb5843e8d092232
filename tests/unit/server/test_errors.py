from textgen.errors import ParameterError, TextgenError
from textgen.messages import Message
from textgen.server.errors import convert_to_api_error
from textgen.server.messages import format_api_field


def get_error_body(error):
    return convert_to_api_error(error).to_body(format_api_field)["error"]


def test_parameter_error_names_its_request_field():
    error = ParameterError(Message("Use `num_lines`, not `length`."), "length", 5)
    assert get_error_body(error) == {
        "message": "Use num_lines, not max_tokens.",
        "type": "invalid_request_error",
        "param": "max_tokens",
        "code": None,
    }


def test_plain_message_is_not_parsed():
    message = "--length and `length` are the user's text."
    body = get_error_body(TextgenError(message))
    assert body["message"] == message
    assert body["param"] is None


def test_unexpected_error_is_a_server_error_without_details():
    error = KeyError("private detail")
    body = get_error_body(error)
    assert convert_to_api_error(error).status_code == 500
    assert body["type"] == "server_error"
    assert "private detail" not in body["message"]
