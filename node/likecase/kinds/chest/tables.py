"""Importing exams from a table, and answering a table of exams."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from likecase.cases import Exam
from likecase.chest.description import Description
from likecase.errors import UnusableError
from likecase.kinds.chest.features import describe_exam, prepare_exam
from likecase.kinds.chest.rows import ExamRow, read_exams
from likecase.kinds.tables import Tables, TableSearch
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import Found
from likecase.tables import images
from likecase.tables.rows import BadRow

T = TypeVar("T")


class ExamTables(Tables[Exam, ExamRow]):
    def read_cases(self, table: Path) -> Sequence[ExamRow | BadRow]:
        return read_exams(table)

    def plan(self, row: ExamRow) -> PreparedCase[Exam]:
        if row.image is None:
            return PreparedCase(row.exam())
        exam = replace(row.exam(), burned_in_text=images.bears_text(row.image))
        return PreparedCase(exam, images.content_digest(row.image))

    def prepare(self, rows: Sequence[ExamRow], map_files: images.FileMapper) -> Iterable[PreparedCase[Exam] | BadRow]:
        return _on_exams(map_files, _prepare, rows)

    def read_queries(self, question: str, table: Path) -> Sequence[ExamRow | BadRow]:
        return read_exams(table)

    def ask(self, question: str, rows: Sequence[ExamRow], search: TableSearch) -> Iterable[list[Found] | BadRow]:
        descriptions = _on_exams(search.map_files, described, rows)
        return search.each(rows, descriptions, lambda exam, asker: [search.index.search(exam, asker, k=search.k)])


def described(row: ExamRow, files: Sequence[Path] = ()) -> Description:
    """Describe a row's exam, from `files` if they are given."""
    if row.image is None:
        raise UnusableError("image is empty")
    return describe_exam(files or images.image_files(row.image))


def _prepare(row: ExamRow, files: Sequence[Path]) -> PreparedCase[Exam]:
    return prepare_exam(row.exam(), "", described(row, files)) if row.image else PreparedCase(row.exam())


def _on_exams(
    map_files: images.FileMapper, work: Callable[[ExamRow, Sequence[Path]], T], rows: Sequence[ExamRow]
) -> Iterable[T | BadRow]:
    """`work` for each row and its files, in order and maybe in other processes."""
    return map_files(partial(_on_exam, work), [(images.found_files(row.image), row) for row in rows])


def _on_exam(work: Callable[[ExamRow, Sequence[Path]], T], files: Sequence[Path], row: ExamRow) -> T | BadRow:
    return images.attempt(lambda row: work(row, files), row)
