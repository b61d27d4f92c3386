"""The tables of regions, images, exams, reports and biopsies, checked row by row."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from dateutil.parser import parse as parse_date

from likecase.cases import Biopsy, Box, Exam, Label, Pathology, Patient, Region, Side
from likecase.errors import UnusableError
from likecase.tables.cells import Cells, read_cells

_LABELS: dict[str, Label] = {"mass": "mass", "normal": "normal"}
_SIDES: dict[str, Side] = {"l": "L", "left": "L", "r": "R", "right": "R"}
_PATHOLOGIES: dict[str, Pathology] = {"benign": "benign", "benign without callback": "benign", "malignant": "malignant"}
_SPACING = ("mm_per_px_x", "mm_per_px_y")
_BOX = ("x", "y", "width", "height")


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


@dataclass(frozen=True)
class RegionRow(ImageRow):
    box: Box
    label: Label | None
    laterality: Side
    view: str
    pathology: Pathology
    shape: str
    margins: str
    assessment: str
    density: str
    report: str

    def region(self) -> Region:
        if self.label is None:
            raise UnusableError("label is empty")
        shared = vars(self).keys() & Region.__dataclass_fields__.keys()
        return Region(**{name: getattr(self, name) for name in shared})


@dataclass(frozen=True)
class ExamRow(Row):
    image: Path | None
    report: str
    diagnosis: str

    def exam(self) -> Exam:
        return Exam(id=self.id, patient=self.patient, report=self.report, diagnosis=self.diagnosis)


R = TypeVar("R")
T = TypeVar("T")


def read_images(path: Path) -> list[ImageRow | BadRow]:
    return _read(path, ("id", "patient", "image"), lambda cells: ImageRow(*_head(cells), *_image(cells, path)))


def read_regions(path: Path, *, labelled: bool = False) -> list[RegionRow | BadRow]:
    """With `labelled`, each row needs a label. Without, labels and pathology are not read at all."""

    def parse(cells: Cells) -> RegionRow:
        box = Box(*(cells.number(column) for column in _BOX))
        if box.width <= 0 or box.height <= 0:
            raise UnusableError("width and height must be above 0")
        row = RegionRow(
            *_head(cells),
            *_image(cells, path),
            box=box,
            label=_choice(cells, "label", _LABELS, required=True) if labelled else None,
            laterality=_choice(cells, "laterality", _SIDES) or "",
            view=cells.optional("view").upper(),
            pathology=(_choice(cells, "pathology", _PATHOLOGIES) if labelled else None) or "",
            shape=cells.optional("shape"),
            margins=cells.optional("margins"),
            assessment=cells.optional("assessment"),
            density=cells.optional("density"),
            report=cells.optional("report"),
        )
        # Tables often repeat a patient's findings on each of her rows, but they describe her mass.
        return replace(row, pathology="", shape="", margins="") if row.label == "normal" else row

    return _read(path, ("id", "patient", "image", *_BOX, *(["label"] if labelled else [])), parse)


def read_exams(path: Path) -> list[ExamRow | BadRow]:
    def parse(cells: Cells) -> ExamRow:
        image, report = cells.optional("image"), cells.optional("report")
        if not (image or report):
            raise UnusableError("the row has neither an image nor a report")
        return ExamRow(*_head(cells), _beside(path, image) if image else None, report, cells.optional("diagnosis"))

    return _read(path, ("id", "patient"), parse)


def read_reports(path: Path) -> list[ExamRow | BadRow]:
    columns = ("id", "patient", "report")
    return _read(path, columns, lambda cells: ExamRow(*_head(cells), None, cells.text("report", required=True), ""))


def read_biopsies(path: Path) -> list[Biopsy | BadRow]:
    def parse(cells: Cells) -> Biopsy:
        side = _choice(cells, "laterality", _SIDES, required=True)
        pathology = _choice(cells, "pathology", _PATHOLOGIES, required=True)
        return Biopsy(_patient(cells), side or "", pathology or "", _date(cells.optional("date")))

    return _read(path, ("patient", "laterality", "pathology"), parse)


def sound(rows: Iterable[R | BadRow]) -> list[R]:
    """The rows, for a job that must not leave any out."""
    checked = []
    for row in rows:
        if isinstance(row, BadRow):
            raise UnusableError(str(row))
        checked.append(row)
    return checked


def _read(path: Path, required: Sequence[str], parse: Callable[[Cells], R]) -> list[R | BadRow]:
    rows: list[R | BadRow] = []
    for cells in read_cells(path, required):
        try:
            if cells.fault:
                raise UnusableError(cells.fault)
            rows.append(parse(cells))
        except UnusableError as error:
            rows.append(BadRow(cells.line, cells.text("id"), str(error)))
    return rows


def _head(cells: Cells) -> tuple[int, str, Patient]:
    return cells.line, cells.text("id", required=True), _patient(cells)


def _patient(cells: Cells) -> Patient:
    if re.fullmatch(r"\d([.,]\d+)?E\+\d\d", patient_id := cells.text("patient", required=True)):
        raise UnusableError("patient is a number that a spreadsheet has rounded: format the column as text")
    return Patient(patient_id, cells.optional("issuer"))


def _beside(table: Path, name: str) -> Path:
    if PureWindowsPath(name).drive and not name.startswith("//"):
        raise UnusableError(f"image is {name[:80]!r}, a path on another computer: give it relative to the table")
    return table.absolute().parent / name.replace("\\", "/")


def _image(cells: Cells, table: Path) -> tuple[Path, tuple[float, float] | None]:
    image = _beside(table, cells.text("image", required=True))
    if not any(cells.optional(column) for column in _SPACING):
        return image, None
    x, y = (cells.number(column) for column in _SPACING)
    if not (0.005 <= x <= 5 and 0.005 <= y <= 5):
        raise UnusableError("mm_per_px_x and mm_per_px_y must lie between 0.005 and 5")
    return image, (x, y)


def _choice(cells: Cells, column: str, allowed: Mapping[str, T], *, required: bool = False) -> T | None:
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
