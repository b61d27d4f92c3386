"""From a CSV file to named cells, whatever its separator, letter case, title rows or decimal mark."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from likecase.errors import UnusableError

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 30
MAX_CELL_CHARACTERS = 1_000_000
MAX_TABLE_BYTES = 4 << 30

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_BLANKS = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}


@dataclass(frozen=True)
class Cells:
    """One row of a table."""

    line: int
    values: dict[str, str]
    decimal_mark: str
    fault: str = ""
    """Why the row's cells cannot be matched to the header, if they cannot."""

    def text(self, column: str, *, required: bool = False) -> str:
        value = self.values.get(column, "")
        if required and not value:
            raise UnusableError(f"{column} is empty")
        return value

    def optional(self, column: str) -> str:
        """The cell, or nothing where it only says that there is nothing."""
        value = self.text(column)
        return "" if value.casefold() in _BLANKS else value

    def number(self, column: str) -> float:
        value = self.text(column, required=True).replace("−", "-")
        if (grouped := _GROUPED.fullmatch(value)) and grouped[1] != self.decimal_mark:
            raise UnusableError(f"{column} is {value!r}, which may be thousands or a decimal: leave out separators")
        if not _NUMBER.fullmatch(value) or not math.isfinite(number := float(value.replace(",", "."))):
            raise UnusableError(f"{column} is {value[:40]!r}, which is not a plain number")
        return number


def read_cells(path: Path, required: Collection[str]) -> list[Cells]:
    """The rows below the first line that names all the required columns."""
    text = _read_text(path)
    separator, header_line, names = _find_header(path, text, required)
    if repeated := sorted({name for name in names if name and names.count(name) > 1}):
        raise UnusableError(f"{path} has more than one column named {', '.join(repeated)}")
    try:
        rows = [
            (line, row)
            for line, row in _rows(text, separator, strict=True)
            if line > header_line and any(row) and [_column_name(cell) for cell in row[:2]] != names[:2]
        ]
    except csv.Error as error:
        raise UnusableError(f"{path} is not valid CSV: {error}") from None
    commas = any(_DECIMAL_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) for _, row in rows for cell in row)
    surplus = f"the row has more cells than the header: put text that holds {separator!r} in quotes"
    width = max(index for index, name in enumerate(names) if name) + 1
    return [
        Cells(line, dict(zip(names, row, strict=False)), "," if commas else ".", surplus if any(row[width:]) else "")
        for line, row in rows
    ]


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UnusableError(f"{path} is over {MAX_TABLE_BYTES >> 30} GB: split it")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UnusableError(f'{path} is not UTF-8 text: save it as "CSV UTF-8"') from None


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and its trimmed cells."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"{error}, in the row that starts on line {line}") from None


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.casefold())


def _find_header(path: Path, text: str, required: Collection[str]) -> tuple[str, int, list[str]]:
    missing = list(required)
    for separator in SEPARATORS:
        for line, row in islice(_rows(text[: MAX_CELL_CHARACTERS - 1], separator, strict=False), HEADER_SEARCH_ROWS):
            names = [_column_name(cell) for cell in row]
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                return separator, line, names
    raise UnusableError(f"{path} has no column named {', '.join(missing)}: it needs {', '.join(required)}")
