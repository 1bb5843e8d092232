import pytest

from tests.support.files import write_file


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [(b"", "empty"), (b"%PDF-1.7 x", "PDF"), (None, "does not exist"), (b"\x1f\x8bxx", "gzip")],
)
def test_train_rejects_invalid_file_without_creating_run(
    invoke_cli, tmp_path, content, expected_error
):
    if content is not None:
        write_file("poems.txt", content)
    result = invoke_cli("train", "poems.txt", error=expected_error)
    assert "poems.txt" in result.stderr
    assert not list(tmp_path.glob("checkpoints/*"))


def test_train_rejects_directory_without_text(invoke_cli):
    write_file("images/a.png", b"\x89PNG")
    invoke_cli("train", "images", error="images is a directory with no text")
