"""Stores and exports users' feedback on matches. It is kept for study, and changes no search."""

import csv
import io
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from likecase.errors import MissingError
from likecase.library.store import Store
from likecase.storage import feedback
from likecase.storage.database import Database
from likecase.storage.feedback import Feedback

COLUMNS = ("time", "user", "helpful", "query", "box", "reference", "rank", "score", "case_id", "label", "pathology")


class GivenFeedback(BaseModel):
    """Whether a match was helpful, or null to take that back. The other fields come from a gallery and its card."""

    query: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9-]{0,47}$")]
    box: Annotated[str, Field(pattern=r"^[0-9 -]{0,48}$")] = ""
    reference: Annotated[str, Field(max_length=40)]
    rank: Annotated[int, Field(ge=1, le=1_000_000)]
    score: Annotated[float, Field(ge=0, le=1)]
    helpful: bool | None


def put(database: Database, store: Store, who: str, given: GivenFeedback) -> None:
    """Store a user's feedback, or take it back. Raises MissingError if the case has gone."""
    # `forget` clears the feedback after it has erased the cases, so one of us sees the other's work.
    with database.transaction():
        if not (record := store.find_case(given.reference)):
            raise MissingError("the case is no longer in the library")
        if given.helpful is None:
            feedback.remove(database, given.query, given.box, record.reference, who)
        else:
            fields: dict[str, Any] = given.model_dump() | {"reference": record.reference}
            feedback.put(database, Feedback(**fields, user=who, created=database.clock.now()))


def export(database: Database, store: Store) -> Iterator[str]:
    """All feedback as CSV, oldest first. The byte order mark tells a spreadsheet that it is UTF-8."""
    yield "\ufeff" + _lines([COLUMNS])
    for batch in feedback.in_batches(database):
        yield _lines([_cells(store, one) for one in batch])


def _cells(store: Store, one: Feedback) -> list[object]:
    record = store.find_case(one.reference)
    return [
        datetime.fromtimestamp(one.created, UTC).isoformat(timespec="seconds"),
        one.user,
        "yes" if one.helpful else "no",
        *(one.query, one.box, one.reference, one.rank, one.score),
        *(getattr(record and record.case, name, "") for name in ("id", "label", "pathology")),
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
