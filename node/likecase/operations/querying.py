"""Answers the rows of a table, through the same search as a request over DICOM."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from likecase.cases import Box, Patient
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import propose
from likecase.operations import row_images
from likecase.pipeline.jobs.pool import Pool
from likecase.search.engine import Engine
from likecase.search.ranking import Found
from likecase.search.region_drafts import Query
from likecase.settings import RegionMethod
from likecase.storage import identities
from likecase.storage.database import Database
from likecase.tables.rows import BadRow, ExamRow, ImageRow, RegionRow, Row

R = TypeVar("R", bound=Row)
T = TypeVar("T")
_Seen = tuple[Box, Query]

Answered = tuple[Row, list[Found]] | BadRow


@dataclass(frozen=True)
class Querier:
    engine: Engine
    database: Database
    pool: Pool
    k: int
    method: RegionMethod | None = None

    def regions(self, rows: Sequence[RegionRow | BadRow]) -> Iterator[Answered]:
        return self._each(rows, lambda good: row_images.on_mammograms(self.pool, _drawn, good), self._search_regions)

    def images(self, rows: Sequence[ImageRow | BadRow]) -> Iterator[Answered]:
        return self._each(rows, lambda good: row_images.on_mammograms(self.pool, _proposed, good), self._search_regions)

    def exams(self, rows: Sequence[ExamRow | BadRow]) -> Iterator[Answered]:
        return self._each(
            rows,
            lambda good: row_images.on_exams(self.pool, row_images.described, good),
            lambda described, asker: [self.engine.exams.search(described, asker, k=self.k)],
        )

    def reports(self, rows: Sequence[ExamRow | BadRow]) -> Iterator[Answered]:
        return self._each(
            rows,
            lambda good: (row.report for row in good),
            lambda text, asker: [self.engine.search_reports(text, asker, k=self.k)],
        )

    def _search_regions(self, seen: list[_Seen], asker: list[Patient]) -> list[Found]:
        answers = []
        for box, query in seen:
            found = self.engine.regions.search(query, asker, k=self.k, method=self.method)
            answers.append(replace(found, result=replace(found.result, box=box)))
        return answers

    def _each(
        self,
        rows: Sequence[R | BadRow],
        describe: Callable[[list[R]], Iterator[T | BadRow]],
        search: Callable[[T, list[Patient]], list[Found]],
    ) -> Iterator[Answered]:
        descriptions = describe([row for row in rows if not isinstance(row, BadRow)])

        def answer(row: R) -> Answered:
            described = next(descriptions)
            if isinstance(described, BadRow):
                return described
            return row, search(described, identities.all_of(self.database, row.patient))

        return (row if isinstance(row, BadRow) else row_images.attempt(answer, row) for row in rows)


def _look(mammogram: Mammogram, box: Box) -> _Seen:
    return box, Query.of(mammogram.patch(box))


def _drawn(mammogram: Mammogram, row: RegionRow) -> list[_Seen]:
    return [_look(mammogram, row.box)]


def _proposed(mammogram: Mammogram, row: ImageRow) -> list[_Seen]:
    return [_look(mammogram, proposal.box) for proposal in propose(mammogram)]
