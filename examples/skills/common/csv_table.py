"""Reads one column of numbers from a CSV file as spreadsheets save it."""

from __future__ import annotations

import codecs
import csv
import io
import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from skill_io import SkillError

LARGEST_FILE = 32 << 20
_BLANKS = {"", "-", "--", "—", "–", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "无"}
_TOTALS = {
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "average",
    "mean",
    "合计",
    "总计",
    "小计",
    "平均",
    "平均值",
}
_DECORATION = re.compile(r"[\s'’$€£¥%元]")
_NUMBER = {
    ".": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE),
    ",": re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?", re.IGNORECASE),
}


@dataclass
class Column:
    name: str
    #: Each value, after its line in the file.
    values: list[tuple[int, float]]
    #: Rows with no value, rows of totals and repeated headers.
    skipped: int


def read_column(path: Path, name: str, encoding: str | None, decimal: str | None) -> Column:
    text = _read_text(path, encoding)
    wanted = _plain(name)
    delimiter, header_line, header = _find_header(text, wanted)
    names = [_plain(cell) for cell in header]
    if names.count(wanted) > 1:
        raise SkillError("AMBIGUOUS_COLUMN", f"line {header_line}: more than one column is called {name!r}")
    position = names.index(wanted)

    cells: list[tuple[int, str]] = []
    skipped = 0
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if reader.line_num <= header_line or not any(row) or (row[0].startswith("# ") and len(row) != len(header)):
                continue
            if any(cell.strip() for cell in row[len(header) :]):
                raise SkillError("BAD_CSV", f"line {reader.line_num}: the row has more cells than the header")
            cell = _plain(row[position]) if position < len(row) else ""
            label = _plain(next(filter(str.strip, row), ""))
            if "\ufffd" in label + cell:
                # It may be the word for a total, which would then count as an outlier.
                raise SkillError("BAD_CSV", f"line {reader.line_num}: the file is not UTF-8, so give its `encoding`")
            if cell in _BLANKS or cell == wanted or label.rstrip(":") in _TOTALS:
                skipped += 1
            else:
                cells.append((reader.line_num, cell))
    except csv.Error as error:
        raise SkillError("BAD_CSV", f"line {reader.line_num}: {error}") from error
    values = _numbers(cells, decimal, delimiter)
    if _ends_in_total([value for _, value in values]):
        values, skipped = values[:-1], skipped + 1
    return Column(header[position].strip(), values, skipped)


def _ends_in_total(values: list[float]) -> bool:
    """A total can have any label, or none. With only a few values above it, the sum may be chance."""
    above = [value for value in values[:-1] if value]
    return len(above) >= 4 and math.isclose(sum(above), values[-1], rel_tol=1e-9)


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).split()).casefold()


def _read_text(path: Path, encoding: str | None) -> str:
    if not path.is_file():
        raise SkillError("FILE_NOT_FOUND", f"{path} is not a file")
    if path.stat().st_size > LARGEST_FILE:
        raise SkillError("FILE_TOO_LARGE", f"{path.name} is larger than the limit of {LARGEST_FILE >> 20} MiB")
    data = path.read_bytes()
    marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Numbers are ASCII in every encoding, so only a column's name and a row's label can depend on `encoding`.
    return data.decode(encoding or ("utf-16" if marked else "utf-8-sig"), errors="replace")


def _find_header(text: str, wanted: str) -> tuple[str, int, list[str]]:
    """The header is the widest of the first rows that name the column, which also tells the delimiter."""
    found: list[tuple[str, int, list[str]]] = []
    widest: list[str] = []
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text[:100_000], newline=None), delimiter=delimiter, skipinitialspace=True)
        for _, row in zip(range(50), reader):
            widest = max(widest, row, key=lambda cells: sum(map(bool, cells)))
            if wanted in map(_plain, row):
                found.append((delimiter, reader.line_num, row))
    if not found:
        hint = "; the file is not UTF-8, so give its `encoding`" if "\ufffd" in text or "\0" in text else ""
        raise SkillError("COLUMN_NOT_FOUND", f"there is no column {wanted!r} among {widest[:30]}{hint}")
    delimiter, line, header = max(found, key=lambda candidate: sum(map(bool, candidate[2])))
    # In a file of one column, a comma is part of a number.
    return delimiter if len(header) > 1 else "\t", line, header


def _number(cell: str, decimal: str) -> float | None:
    text = _DECORATION.sub("", cell).replace("−", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if not _NUMBER[decimal].fullmatch(text):
        return None
    value = float(text.replace("," if decimal == "." else ".", "").replace(",", "."))
    return value if math.isfinite(value) and abs(value) < 1e300 else None


def _numbers(cells: list[tuple[int, str]], decimal: str | None, delimiter: str) -> list[tuple[int, float]]:
    """The whole column decides whether its decimal mark is a point or a comma."""
    readings = [[_number(cell, mark) for _, cell in cells] for mark in decimal or ".,"]
    best = min(readings, key=lambda reading: reading.count(None))
    if None in best:
        line, cell = cells[best.index(None)]
        raise SkillError("NOT_A_NUMBER", f"line {line}: {cell[:40]!r} is not a number like the rest of its column")
    if delimiter != "," and all(None not in reading for reading in readings):
        for (line, cell), one, other in zip(cells, readings[0], readings[-1]):
            if one != other:
                raise SkillError("AMBIGUOUS_NUMBER", f"line {line}: {cell!r} may be {one} or {other}; give `decimal`")
    return [(line, value) for (line, _), value in zip(cells, best) if value is not None]
