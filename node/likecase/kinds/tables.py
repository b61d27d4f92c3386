"""How a kind of case is imported from tables, and asked about by their rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from likecase.cases import Patient
from likecase.library.records import C
from likecase.search.prepared import PreparedCase
from likecase.search.ranking import Found
from likecase.settings import Settings
from likecase.tables.images import FileMapper, attempt
from likecase.tables.rows import BadRow, Row

R = TypeVar("R", bound=Row)
T = TypeVar("T")


@dataclass(frozen=True)
class TableSearch:
    """What answering a table's rows works with."""

    index: Any
    """The kind's own index."""
    settings: Settings
    map_files: FileMapper
    identities: Callable[[Patient], list[Patient]]
    """Gives every ID that a patient has had."""
    k: int

    def each(
        self, rows: Sequence[Row], described: Iterable[T | BadRow], search: Callable[[T, list[Patient]], list[Found]]
    ) -> Iterator[list[Found] | BadRow]:
        """Search for each row's description, leaving out the row's patient."""
        descriptions = iter(described)

        def answer(row: Row) -> list[Found] | BadRow:
            one = next(descriptions)
            return one if isinstance(one, BadRow) else search(one, self.identities(row.patient))

        return (attempt(answer, row) for row in rows)


class Tables(ABC, Generic[C, R]):
    """Reads one kind's tables. An instance serves one command, so it may cache what it reads of the images."""

    @abstractmethod
    def read_cases(self, table: Path) -> Sequence[R | BadRow]:
        """The rows of a table to import."""

    @abstractmethod
    def plan(self, row: R) -> PreparedCase[C]:
        """A row's case and the digest of its source, without decoding its image. Raises UnusableError for a bad row."""

    @abstractmethod
    def prepare(self, rows: Sequence[R], map_files: FileMapper) -> Iterable[PreparedCase[C] | BadRow]:
        """Each row's material and features, in order."""

    def mined_normals(self, rows: Sequence[R], settings: Settings, map_files: FileMapper) -> Iterable[Sequence[R]]:
        """For each row of a table that marks every lesion in its images, the rows of normals to add after it."""
        raise NotImplementedError

    @abstractmethod
    def read_queries(self, question: str, table: Path) -> Sequence[Row | BadRow]:
        """The rows of a table that asks one of the kind's questions."""

    @abstractmethod
    def ask(self, question: str, rows: Sequence[Any], search: TableSearch) -> Iterable[list[Found] | BadRow]:
        """What is found for each row, in order."""
