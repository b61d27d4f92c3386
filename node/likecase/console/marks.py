"""Users' marks on matches, helpful or not. They are kept for study, and change no search."""

import csv
import io
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from likecase.errors import MissingError
from likecase.library.shelf import find_case
from likecase.pipeline.home import Home

COLUMNS = ("time", "user", "helpful", "query", "box", "reference", "rank", "score", "case_id", "label", "pathology")
_BATCH = 1000


class Mark(BaseModel):
    """The fields come from a gallery and one of its cards. With `helpful` null, the mark is taken back."""

    query: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9-]{0,47}$")]
    box: Annotated[str, Field(pattern=r"^[0-9 -]{0,48}$")] = ""
    reference: Annotated[str, Field(max_length=40)]
    rank: Annotated[int, Field(ge=1, le=1_000_000)]
    score: Annotated[float, Field(ge=0, le=1)]
    helpful: bool | None


def put(home: Home, who: str, mark: Mark) -> None:
    # `forget` clears the marks after it has erased the cases, so one of us sees the other's work.
    with home.ledger.transaction():
        if not (record := find_case(home.store, mark.reference)):
            raise MissingError("the case is no longer in the library")
        key = mark.query, mark.box, record.reference, who
        home.ledger.run("DELETE FROM marks WHERE (query, box, reference, user) = (?, ?, ?, ?)", *key)
        if mark.helpful is not None:
            values = mark.helpful, mark.rank, mark.score, time.time()
            home.ledger.run("INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *key, *values)


def given(home: Home, who: str, query: str, box: str) -> dict[str, bool]:
    sql = "SELECT reference, helpful FROM marks WHERE query = ? AND box = ? AND user = ?"
    return {reference: bool(helpful) for reference, helpful in home.ledger.run(sql, query, box, who)}


def latest(home: Home, most: int) -> list[dict[str, Any]]:
    return [dict(row) for row in home.ledger.run("SELECT * FROM marks ORDER BY rowid DESC LIMIT ?", most)]


def export(home: Home) -> Iterator[str]:
    """CSV, oldest first. The byte order mark tells a spreadsheet that it is UTF-8."""
    yield "\ufeff" + _lines([COLUMNS])
    after = 0
    while rows := home.ledger.run("SELECT rowid, * FROM marks WHERE rowid > ? ORDER BY rowid LIMIT ?", after, _BATCH):
        yield _lines([_cells(home, row) for row in rows])
        after = rows[-1]["rowid"]


def _cells(home: Home, row: Any) -> list[object]:
    record = find_case(home.store, row["reference"])
    return [
        datetime.fromtimestamp(row["created"], UTC).isoformat(timespec="seconds"),
        row["user"],
        "yes" if row["helpful"] else "no",
        *(row[name] for name in ("query", "box", "reference", "rank", "score")),
        *(getattr(record and record.case, name, "") for name in ("id", "label", "pathology")),
    ]


def _lines(rows: Sequence[Sequence[object]]) -> str:
    """Every cell is quoted, because a spreadsheet may also split at semicolons."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([map(_inert, row) for row in rows])
    return text.getvalue()


def _inert(cell: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    text = str(cell)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text[:1].isspace() else text
