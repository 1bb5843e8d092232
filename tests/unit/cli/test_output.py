import io
import sys
from pathlib import Path

from textgen.cli.output import write_data

DATA = "Tië\x0b\x1b[2J\r\n"


def test_data_in_a_file_is_exact_utf_8_in_any_locale(monkeypatch):
    with open("out.csv", "w", encoding="ascii", errors="backslashreplace") as file:
        monkeypatch.setattr(sys, "stdout", file)
        write_data(DATA, byte_order_mark=True)
    assert Path("out.csv").read_bytes() == DATA.encode("utf-8-sig")


def test_data_in_a_pipe_has_no_escape_sequence(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    write_data(DATA)
    assert sys.stdout.buffer.getvalue().decode() == "Tië\x0b\\x1b[2J\r\n"


def test_data_in_a_terminal_has_no_control_character(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdout", terminal)
    write_data(DATA, byte_order_mark=True)
    assert terminal.getvalue() == "Tië\\x0b\\x1b[2J\\x0d\n"
