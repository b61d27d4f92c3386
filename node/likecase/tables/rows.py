"""Checking a table row by row: the columns that tables share, and the tables of images, reports and biopsies."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from dateutil.parser import parse as parse_date

from likecase.cases import Biopsy, Box, Certainty, Pathology, Patient, Side
from likecase.errors import UnusableError
from likecase.tables.cells import Cells, read_cells

SIDES: dict[str, Side] = {"l": "L", "left": "L", "r": "R", "right": "R"}
PATHOLOGIES: dict[str, tuple[Pathology, Certainty]] = {
    "benign": ("benign", "biopsy"),
    "benign without biopsy": ("benign", "without biopsy"),
    "benign without callback": ("benign", "without biopsy"),
    "malignant": ("malignant", "biopsy"),
}
_SPACING = ("mm_per_px_x", "mm_per_px_y")
LONGEST_CREDIT = 200
BOX = ("x", "y", "width", "height")


@dataclass(frozen=True)
class BadRow:
    line: int
    id: str
    cause: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


@dataclass(frozen=True)
class Row:
    line: int
    id: str
    patient: Patient


@dataclass(frozen=True)
class ImageRow(Row):
    image: Path
    spacing: tuple[float, float] | None
    frame: int | None = field(default=None, kw_only=True)
    """The slice of a multi-frame image, counted from 0."""


@dataclass(frozen=True)
class ReportRow(Row):
    report: str


R = TypeVar("R")
T = TypeVar("T")


def read_images(path: Path) -> list[ImageRow | BadRow]:
    return read_rows(path, ("id", "patient", "image"), lambda cells: ImageRow(*head(cells), *image(cells, path)))


def read_reports(path: Path) -> list[ReportRow | BadRow]:
    columns = ("id", "patient", "report")
    return read_rows(path, columns, lambda cells: ReportRow(*head(cells), cells.text("report", required=True)))


def read_biopsies(path: Path) -> list[Biopsy | BadRow]:
    def parse(cells: Cells) -> Biopsy:
        side = choice(cells, "laterality", SIDES, required=True)
        pathology, certainty = choice(cells, "pathology", PATHOLOGIES, required=True) or ("", "")
        return Biopsy(_patient(cells), side or "", pathology, _date(cells.optional("date")), certainty)

    return read_rows(path, ("patient", "laterality", "pathology"), parse)


def sound(rows: Iterable[R | BadRow]) -> list[R]:
    """The rows, for a job that must not leave any out. Raises UnusableError at the first bad one."""
    checked = []
    for row in rows:
        if isinstance(row, BadRow):
            raise UnusableError(str(row))
        checked.append(row)
    return checked


def read_rows(path: Path, required: Sequence[str], parse: Callable[[Cells], R]) -> list[R | BadRow]:
    """Each row as `parse` reads it, or as a BadRow where that raises UnusableError."""
    rows: list[R | BadRow] = []
    for cells in read_cells(path, required):
        try:
            if cells.fault:
                raise UnusableError(cells.fault)
            rows.append(parse(cells))
        except UnusableError as error:
            rows.append(BadRow(cells.line, cells.text("id"), str(error)))
    return rows


def head(cells: Cells) -> tuple[int, str, Patient]:
    """The fields of every Row: its line, ID and patient."""
    return cells.line, cells.text("id", required=True), _patient(cells)


def box(cells: Cells) -> Box:
    found = Box(*(cells.number(column) for column in BOX))
    if found.width <= 0 or found.height <= 0:
        raise UnusableError("width and height must be above 0")
    return found


def credit(cells: Cells) -> str:
    """The public collection that a row comes from. Answers show it."""
    if len(named := " ".join(cells.optional("credit").split())) > LONGEST_CREDIT:
        raise UnusableError(f"credit is over {LONGEST_CREDIT} characters: give the collection's name and licence")
    return named


def _patient(cells: Cells) -> Patient:
    if re.fullmatch(r"\d([.,]\d+)?E\+\d\d", patient_id := cells.text("patient", required=True)):
        raise UnusableError("patient is a number that a spreadsheet has rounded: format the column as text")
    return Patient(patient_id, cells.optional("issuer"))


def beside(table: Path, name: str) -> Path:
    """The path that a cell names, relative to its table."""
    if PureWindowsPath(name).drive and not name.startswith("//"):
        raise UnusableError(f"image is {name[:80]!r}, a path on another computer: give it relative to the table")
    return table.absolute().parent / name.replace("\\", "/")


def image(cells: Cells, table: Path) -> tuple[Path, tuple[float, float] | None]:
    """The fields of an ImageRow: its file, and its spacing if the row gives one."""
    file = beside(table, cells.text("image", required=True))
    if not any(cells.optional(column) for column in _SPACING):
        return file, None
    x, y = (cells.number(column) for column in _SPACING)
    if not (0.005 <= x <= 5 and 0.005 <= y <= 5):
        raise UnusableError("mm_per_px_x and mm_per_px_y must lie between 0.005 and 5")
    return file, (x, y)


def choice(cells: Cells, column: str, allowed: Mapping[str, T], *, required: bool = False) -> T | None:
    """The meaning of a cell that must be one of some words, or None for an optional cell that says nothing."""
    value = cells.text(column, required=True) if required else cells.optional(column)
    word = re.sub(r"[\s_]+", " ", value.casefold())
    if word in allowed:
        return allowed[word]
    if not required and word in ("", "unknown"):
        return None
    raise UnusableError(f"{column} is {value[:40]!r}, not one of: {', '.join(allowed)}")


def _date(value: str) -> str:
    """YYYYMMDD from any spelling that can mean only one day."""
    if not value:
        return ""
    year_first = bool(re.match(r"\d{4}", value))
    try:
        # Two defaults show up a date that lacks a part, and two orders one that could be either.
        readings = {
            parse_date(value[:40], default=default, dayfirst=day_first and not year_first).date()
            for default, day_first in ((datetime(1900, 1, 1), False), (datetime(1904, 2, 2), True))
        }
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1 or not re.search(r"\d{4}", value):
        raise UnusableError(f"date is {value[:40]!r}, which is not one clear day: write it year first, as 2024-01-31")
    return f"{readings.pop():%Y%m%d}"
