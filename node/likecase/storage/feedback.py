"""Users' feedback on matches: helpful or not."""

import sqlite3
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from likecase.storage.database import Database
from likecase.storage.table import ErasedCase, ErasedInstance, Table

TABLES = (
    Table(
        name="marks",
        columns="""
            query TEXT NOT NULL,         -- a case reference, the key of an image, or a digest of the words sought
            box TEXT NOT NULL, reference TEXT NOT NULL, user TEXT NOT NULL,
            helpful INTEGER NOT NULL, rank INTEGER NOT NULL, score REAL NOT NULL, created REAL NOT NULL,
            PRIMARY KEY (query, box, user, reference)
        """,
        indexes={"marks_by_reference": "(reference)"},
        removed_by={ErasedInstance: "query = :key", ErasedCase: "reference = :reference OR query = :reference"},
    ),
)

_BATCH = 1000


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """What one user thought of one match of one search."""

    query: str
    box: str
    reference: str
    user: str
    helpful: bool
    rank: int
    score: float
    created: float


def put(database: Database, feedback: Feedback) -> None:
    """Store feedback, in place of the user's earlier feedback on that match."""
    database.insert("marks", "REPLACE", **asdict(feedback))


def remove(database: Database, query: str, box: str, reference: str, user: str) -> None:
    database.run("DELETE FROM marks WHERE (query, box, reference, user) = (?, ?, ?, ?)", query, box, reference, user)


def of_query(database: Database, user: str, query: str) -> list[Feedback]:
    """A user's feedback on the searches of one image, case or text, oldest first."""
    return database.select(Feedback, "SELECT * FROM marks WHERE query = ? AND user = ? ORDER BY rowid", query, user)


def page(database: Database, cursor: str, most: int) -> tuple[list[Feedback], str]:
    """A page of feedback, latest first, and the cursor of the next page if there is one."""
    sql = "SELECT rowid, * FROM marks WHERE rowid < CAST(? AS INTEGER) ORDER BY rowid DESC LIMIT ?"
    rows = database.run(sql, cursor or 2**62, most + 1)
    return list(map(_feedback, rows[:most])), str(rows[most - 1]["rowid"]) if len(rows) > most else ""


def in_batches(database: Database) -> Iterator[list[Feedback]]:
    """All feedback, oldest first. No transaction stays open between batches."""
    after = 0
    while rows := database.run("SELECT rowid, * FROM marks WHERE rowid > ? ORDER BY rowid LIMIT ?", after, _BATCH):
        yield list(map(_feedback, rows))
        after = rows[-1]["rowid"]


def _feedback(row: sqlite3.Row) -> Feedback:
    """A row that begins with its rowid."""
    return Feedback(**{name: row[name] for name in row.keys()[1:]})
