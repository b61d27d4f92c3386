"""The queue of answers' objects on their way to peers."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from likecase.storage.database import Database
from likecase.storage.table import Table

TABLES = (
    Table(
        name="deliveries",
        columns="""
            answer TEXT NOT NULL REFERENCES answers ON DELETE CASCADE, file TEXT NOT NULL, peer TEXT NOT NULL,
            state TEXT NOT NULL,         -- queued, sent or failed
            since REAL NOT NULL, due REAL NOT NULL, attempts INTEGER NOT NULL, reason TEXT NOT NULL,
            PRIMARY KEY (answer, file, peer)
        """,
        indexes={"deliveries_by_state": "(state, peer, due)", "deliveries_in_order": "(state, answer)"},
        removed_by={},  # A row goes with its answer.
    ),
)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """One object of an answer, for one peer."""

    answer: str
    file: str
    peer: str
    state: Literal["queued", "sent", "failed"] = "queued"
    since: float
    """When it was queued."""
    due: float
    attempts: int = 0
    reason: str = ""


def queue(database: Database, answer_id: str, peers: Iterable[str]) -> None:
    """Queue every object of an answer for these peers, also those that were sent before."""
    now = database.clock.now()
    for peer in peers:
        for path in sorted((database.layout.answers / answer_id).iterdir()):
            delivery = Delivery(answer=answer_id, file=path.name, peer=peer, since=now, due=now)
            database.insert("deliveries", "REPLACE", **asdict(delivery))


def update(database: Database, delivery: Delivery) -> None:
    """Record the outcome of a try, unless the answer was erased meanwhile."""
    database.run(
        """UPDATE deliveries SET state = :state, due = :due, attempts = :attempts, reason = :reason
           WHERE answer = :answer AND file = :file AND peer = :peer""",
        **asdict(delivery),
    )


def queued_for(database: Database, peer: str, most: int) -> list[Delivery]:
    """A peer's queued deliveries, those due first."""
    sql = "SELECT * FROM deliveries WHERE state = 'queued' AND peer = ? ORDER BY due, rowid LIMIT ?"
    return database.select(Delivery, sql, peer, most)


def of_answer(database: Database, answer_id: str) -> list[Delivery]:
    return database.select(Delivery, "SELECT * FROM deliveries WHERE answer = ?", answer_id)


def awaited_peers(database: Database) -> list[str]:
    """The peers that have queued deliveries."""
    return database.column("SELECT DISTINCT peer FROM deliveries WHERE state = 'queued'")


def hurry(database: Database) -> None:
    """Make every queued delivery due now."""
    database.run("UPDATE deliveries SET due = 0 WHERE state = 'queued'")


def fail_queued(database: Database, peer: str, reason: str) -> None:
    database.run("UPDATE deliveries SET state = 'failed', reason = ? WHERE state = 'queued' AND peer = ?", reason, peer)


def retry_failed(database: Database, short_id: str = "") -> int:
    """Queue anew what has failed or is backing off: all of it, or one answer's, by the 12 first characters of its ID.

    Returns how many pairs of answer and peer there were.
    """
    condition = "(state = 'failed' OR state = 'queued' AND attempts) AND :id IN ('', substr(answer, 1, 12))"
    with database.transaction():
        pairs = database.run(f"SELECT DISTINCT answer, peer FROM deliveries WHERE {condition}", id=short_id)
        sql = f"UPDATE deliveries SET state = 'queued', since = :now, due = 0, attempts = 0 WHERE {condition}"
        database.run(sql, id=short_id, now=database.clock.now())
    return len(pairs)
