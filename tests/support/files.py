"""Paths of the bundled data, and functions that build input files."""

import csv
import io
import json
from pathlib import Path

PROJECT_ROOT = Path(__file__).parent.parent.parent
CORPORA_DIRECTORY = PROJECT_ROOT / "corpora"
FIXTURES_DIRECTORY = PROJECT_ROOT / "tests" / "fixtures"
FORMAT_1_DIRECTORY = FIXTURES_DIRECTORY / "format1"
FORMAT_2_DIRECTORY = FIXTURES_DIRECTORY / "format2"
VERSE_TEXT = (CORPORA_DIRECTORY / "irish.txt").read_text("utf-8")
LIST_ITEMS = sorted({word.lower() for word in VERSE_TEXT.split() if word.isalpha()})


def write_file(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def build_csv(rows, header=("text", "label"), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *rows] if header else rows)
    return buffer.getvalue()


def build_workbook(rows_by_sheet):
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    for sheet_name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()
