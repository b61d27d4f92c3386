"""Answers the rows of a table, through the same search as a request over DICOM."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from likecase.kinds.engine import Engine
from likecase.kinds.protocol import AskCommand, Kind
from likecase.kinds.tables import TableSearch
from likecase.pipeline.jobs.pool import Pool
from likecase.search.ranking import Found
from likecase.settings import Settings
from likecase.storage import identities
from likecase.storage.database import Database
from likecase.tables.images import attempt
from likecase.tables.rows import BadRow, ReportRow, Row

Answered = list[Found] | BadRow


@dataclass(frozen=True)
class Querier:
    """Gives one outcome for each row of a table, in order, with lists of `k` cases."""

    engine: Engine
    database: Database
    pool: Pool
    settings: Settings
    k: int

    def rows(self, kind: Kind, question: AskCommand, rows: Sequence[Row | BadRow]) -> Iterator[Answered]:
        """Answer a table that asks one of a kind's questions."""
        index, hers = self.engine.indexes[kind.name], partial(identities.possibly_of, self.database)
        search = TableSearch(index, self.settings, self.pool.map_files, hers, self.k)
        answers = iter(kind.tables().ask(question.name, [row for row in rows if isinstance(row, Row)], search))
        return (row if isinstance(row, BadRow) else next(answers) for row in rows)

    def reports(self, rows: Sequence[ReportRow | BadRow]) -> Iterable[Answered]:
        """Find the cases with reports like each row's."""

        def search(row: ReportRow) -> list[Found]:
            return [
                self.engine.search_reports(row.report, identities.possibly_of(self.database, row.patient), k=self.k)
            ]

        return (row if isinstance(row, BadRow) else attempt(search, row) for row in rows)
