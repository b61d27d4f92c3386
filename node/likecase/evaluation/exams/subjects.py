"""The exams of a table, read and described once, with the truth that they are scored against."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from likecase.chest.description import Description
from likecase.errors import UnusableError
from likecase.kinds.chest.rows import ExamRow, read_exams
from likecase.kinds.chest.tables import described
from likecase.tables.cells import Cells, read_cells
from likecase.tables.rows import sound
from likecase.text.reading import Reader, Reading, affirmed


@dataclass(frozen=True, eq=False)
class EvaluatedExam:
    """An exam with its description, its reading and its true findings."""

    patient: str
    description: Description | None
    reading: Reading | None
    terms: tuple[str, ...] | None
    """What the node would learn from: the affirmed findings and diagnoses."""
    truth: frozenset[str]
    class_name: str


def read_subjects(
    table: Path, truth: Path | None, class_column: str, reader: Reader, progress: Callable[[int, int], None]
) -> tuple[list[EvaluatedExam], list[str]]:
    """The exams that can be scored, and a line for each one that cannot, with the cause."""
    if class_column and not truth:
        raise UnusableError("--classes names a column of the truth table: give --truth as well")
    class_column = "_".join(class_column.casefold().replace("-", " ").split())
    rows = sound(read_exams(table))
    known = _read_truth(truth, class_column) if truth else None
    subjects, left_out = [], []
    for done, row in enumerate(rows):
        progress(done, len(rows))
        try:
            subjects.append(_subject(row, known, class_column, reader))
        except UnusableError as error:
            left_out.append(f"line {row.line}: {error}")
    return subjects, left_out


def _read_truth(path: Path, class_column: str) -> dict[str, Cells]:
    known: dict[str, Cells] = {}
    for cells in read_cells(path, ["id", "findings", *([class_column] if class_column else [])]):
        if cells.fault:
            raise UnusableError(f"{path}, line {cells.line}: {cells.fault}")
        if (first := known.setdefault(cells.text("id"), cells)) is not cells:
            raise UnusableError(f"{path}, line {cells.line}: the id is on line {first.line} too")
    return known


def _subject(row: ExamRow, known: dict[str, Cells] | None, class_column: str, reader: Reader) -> EvaluatedExam:
    report, stated = reader.read(row.report), reader.read(row.diagnosis)
    findings, diagnoses = affirmed(report, stated)
    terms = findings + diagnoses if row.report or findings or diagnoses else None
    class_name = row.diagnosis
    if known is None:
        if not (row.report or row.diagnosis):
            raise UnusableError("the row has no report or diagnosis to score against")
        truth = frozenset(findings)
    elif row.id in known:
        names = known[row.id].optional("findings").split(";")
        truth = frozenset(" ".join(name.casefold().split()) for name in names) - {""}
        class_name = known[row.id].text(class_column) if class_column else class_name
    else:
        raise UnusableError("the truth table has no row with this id")
    # Nothing is shown here, and pictures are most of a description's size.
    description = replace(described(row), pictures=np.empty(0, np.uint8)) if row.image else None
    return EvaluatedExam(
        row.patient.id, description, report if row.report else None, terms, truth, class_name.casefold()
    )
