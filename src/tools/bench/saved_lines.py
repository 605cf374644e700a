"""Reads a benchmark's CSV file as editors and spreadsheets save it, where nothing is built."""

import codecs
import csv
import io
import re
import sys
from pathlib import Path

Line = dict[str, str]

SEPARATORS = ",;\t"
WHOLE_COLUMNS = ("rows", "width", "k", "right")


def _cell(column: str, text: str, separator: str) -> str:
    """As the benchmark wrote it."""
    if not text:
        return text
    if column in WHOLE_COLUMNS:
        whole = re.fullmatch(r"(\d+)(?:[.,](?!000$)0*)?(?:[eE]\+0+)?", text)
        if not whole:
            raise ValueError(f"{column} is {text!r}, not a whole number in plain digits")
        return str(int(whole[1]))
    if column.endswith("_us"):
        number = text.replace(",", ".") if separator == ";" else text
        if not re.fullmatch(r"\d*\.?\d+([eE][+-]?\d+)?", number) or float(number) == 0:
            raise ValueError(f"{column} is {text!r}, not a positive number with a decimal point")
        return number
    return text if column == "gpu" else text.lower()


def _rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return [(number, row) for number, row in rows if any(row) and not row[0].startswith("#")]


def _parse(text: str) -> list[Line]:
    for separator in SEPARATORS:
        rows = iter(_rows(text, separator))
        names = ([cell.lower().replace(" ", "_") for cell in row] for _, row in rows)
        if header := next((row for row in names if "gpu" in row and "rows" in row), None):
            break
    else:
        raise ValueError("no line is a header with the columns 'gpu' and 'rows'")
    while not header[-1]:
        header.pop()
    lines = []
    for number, row in rows:
        try:
            if len(row) < len(header) or any(row[len(header) :]):
                raise ValueError(f"{len(row)} fields, but the header has {len(header)}")
            cells = zip(header, row, strict=False)
            lines.append({column: _cell(column, cell, separator) for column, cell in cells})
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return lines


def read_saved_lines(path: Path) -> list[Line]:
    """Raises ValueError with the file's name and the cause."""
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    try:
        lines = _parse(text)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None
    if text[-1].isdigit():
        print(f"{path}: warning: no newline ends it, so it may be cut short", file=sys.stderr)
    return lines
