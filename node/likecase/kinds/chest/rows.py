"""The tables of exams."""

from dataclasses import dataclass
from pathlib import Path

from likecase.cases import Exam
from likecase.errors import UnusableError
from likecase.tables import rows
from likecase.tables.cells import Cells
from likecase.tables.rows import BadRow, Row


@dataclass(frozen=True)
class ExamRow(Row):
    image: Path | None
    report: str
    diagnosis: str

    def exam(self) -> Exam:
        return Exam(id=self.id, patient=self.patient, report=self.report, diagnosis=self.diagnosis)


def read_exams(path: Path) -> list[ExamRow | BadRow]:
    """The rows of a table of exams. Each has an image, a report or both."""

    def parse(cells: Cells) -> ExamRow:
        image, report = cells.optional("image"), cells.optional("report")
        if not (image or report):
            raise UnusableError("the row has neither an image nor a report")
        return ExamRow(
            *rows.head(cells), rows.beside(path, image) if image else None, report, cells.optional("diagnosis")
        )

    return rows.read_rows(path, ("id", "patient"), parse)
