"""Stores and exports users' feedback on matches. It is kept for study, and changes no search."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field

from likecase.cases import Box
from likecase.errors import MissingError
from likecase.kinds.registry import kind_of
from likecase.library.records import Neighbour
from likecase.library.store import Store
from likecase.storage import feedback
from likecase.storage.database import Database
from likecase.storage.feedback import Feedback

if TYPE_CHECKING:
    from likecase.kinds.engine import Engine

COLUMNS = ("time", "user", "helpful", "query", "box", "reference", "rank", "score", "case_id", "label", "pathology")


class GivenFeedback(BaseModel):
    """Whether a match was helpful, or null to take that back. The other fields come from a gallery and its card."""

    query: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9-]{0,47}$")]
    box: Annotated[str, Field(pattern=r"^(-?[0-9]{1,9}( -?[0-9]{1,9}){3,4})?$")] = ""
    reference: Annotated[str, Field(max_length=40)]
    rank: Annotated[int, Field(ge=1, le=1_000_000)]
    score: Annotated[float, Field(ge=0, le=1)]
    helpful: bool | None


def put(database: Database, store: Store, who: str, sent: GivenFeedback) -> None:
    """Store a user's feedback, or take it back. Raises MissingError if the case has gone."""
    # `forget` clears the feedback after it has erased the cases, so one of us sees the other's work.
    with database.transaction():
        if not (record := store.find_case(sent.reference)):
            raise MissingError("the case is no longer in the library")
        for earlier in _of_search(database, who, sent.query, sent.box):
            if earlier.reference == record.reference:
                feedback.remove(database, earlier.query, earlier.box, earlier.reference, who)
        if sent.helpful is not None:
            fields: dict[str, Any] = sent.model_dump() | {"reference": record.reference}
            feedback.put(database, Feedback(**fields, user=who, created=database.clock.now()))


def given(database: Database, who: str, query: str, box: str) -> dict[str, bool]:
    """Whether a user found each match of a search helpful, by reference."""
    return {one.reference: bool(one.helpful) for one in _of_search(database, who, query, box)}


def _of_search(database: Database, who: str, query: str, box: str) -> list[Feedback]:
    """A user's feedback on one search. Nobody draws the same box twice, so one that mostly overlaps is the same."""

    def is_same(other: str) -> bool:
        ours, theirs = (list(map(int, re.findall(r"-?[0-9]+", text))) for text in (box, other))
        return box == other or (
            min(len(ours), len(theirs)) >= 4
            and ours[4:] == theirs[4:]
            and Box(*ours[:4]).overlap(Box(*theirs[:4])) > 0.5
        )

    return [one for one in feedback.of_query(database, who, query) if is_same(one.box)]


def export(database: Database, engine: "Engine") -> Iterator[str]:
    """All feedback as CSV, oldest first. The byte order mark tells a spreadsheet that it is UTF-8."""
    yield "\ufeff" + _lines([COLUMNS])
    for batch in feedback.in_batches(database):
        yield _lines([_cells(engine, one) for one in batch])


def _cells(engine: "Engine", one: Feedback) -> list[object]:
    case = ["", "", ""]
    if record := engine.store.find_case(one.reference):
        shown = engine.indexes[kind_of(record.case).name].match(Neighbour(record, 0, 0))
        case = [record.case.id, shown.label or "", shown.pathology]
    return [
        datetime.fromtimestamp(one.created, UTC).isoformat(timespec="seconds"),
        one.user,
        "yes" if one.helpful else "no",
        *(one.query, one.box, one.reference, one.rank, one.score, *case),
    ]


def _lines(rows: Sequence[Sequence[object]]) -> str:
    """Write rows as CSV. Every cell is quoted, because a spreadsheet may also split at semicolons."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([map(_as_text, row) for row in rows])
    return text.getvalue()


def _as_text(cell: object) -> str:
    """A cell's text, behind an apostrophe if a spreadsheet would run it as a formula."""
    text = str(cell)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text[:1].isspace() else text
