"""The queue of answers' objects on their way to peers."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Literal

from likecase.storage import history
from likecase.storage.database import Database
from likecase.storage.table import Table

TABLES = (
    Table(
        name="deliveries",
        columns="""
            answer TEXT NOT NULL REFERENCES answers ON DELETE CASCADE, file TEXT NOT NULL, peer TEXT NOT NULL,
            state TEXT NOT NULL,         -- queued, sent, failed or dismissed
            since REAL NOT NULL, due REAL NOT NULL, attempts INTEGER NOT NULL, reason TEXT NOT NULL,
            PRIMARY KEY (answer, file, peer)
        """,
        indexes={"deliveries_by_state": "(state, peer, due)", "deliveries_in_order": "(state, answer)"},
        removed_by={},  # A row goes with its answer.
    ),
)

State = Literal["queued", "sent", "failed", "dismissed"]


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """One object of an answer, for one peer."""

    answer: str
    file: str
    peer: str
    state: State = "queued"
    since: float
    """When it was queued."""
    due: float
    attempts: int = 0
    reason: str = ""


@dataclass(frozen=True)
class Progress:
    """How far one answer has got to one peer."""

    peer: str
    state: State
    """That of the objects which are furthest from being sent."""
    sent: int
    objects: int
    reason: str

    def __str__(self) -> str:
        rest = {
            "sent": "",
            "queued": ", the rest waits",
            "failed": ", the rest failed",
            "dismissed": ", the rest was dismissed",
        }
        arrived = f"{self.sent} of {self.objects} delivered to {self.peer}"
        return arrived + rest[self.state] + (self.reason and f": {self.reason}")


def progress(database: Database, answer_id: str) -> list[Progress]:
    """How far an answer has got to each of its peers."""
    # In the order of the alphabet, the states run from the furthest from being sent.
    sql = """SELECT peer, min(state) AS state, sum(state = 'sent') AS sent, count(*) AS objects, max(reason) AS reason
             FROM deliveries WHERE answer = ? GROUP BY peer"""
    return database.select(Progress, sql, answer_id)


def record_progress(database: Database, answer_id: str, peer: str) -> None:
    """Add to the history of an answer's study how far it has got to a peer."""
    for one in progress(database, answer_id):
        if one.peer == peer:
            history.add_for_answer(
                database, answer_id, "delivered" if one.state == "sent" else "undelivered", str(one), peer
            )


def queue(database: Database, answer_id: str, files: Mapping[str, Iterable[str]]) -> None:
    """Queue these files of an answer for each peer, also those that were sent before."""
    now = database.clock.now()
    for peer, names in files.items():
        for name in names:
            delivery = Delivery(answer=answer_id, file=name, peer=peer, since=now, due=now)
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
    """Give up all that is queued for a peer."""
    queued = "state = 'queued' AND peer = ?"
    with database.transaction():
        answer_ids = database.column(f"SELECT DISTINCT answer FROM deliveries WHERE {queued}", peer)
        database.run(f"UPDATE deliveries SET state = 'failed', reason = ? WHERE {queued}", reason, peer)
        for answer_id in answer_ids:
            record_progress(database, answer_id, peer)


def retry_failed(database: Database, short_id: str = "") -> list[tuple[str, str]]:
    """Queue anew what has failed or is backing off: all of it, or one answer's, by the 12 first characters of its ID.

    Returns the pairs of answer and peer.
    """
    change = "state = 'queued', since = :now, due = 0, attempts = 0"
    return _change(database, change, "(state = 'failed' OR state = 'queued' AND attempts)", short_id)


def dismiss_failed(database: Database, short_id: str = "") -> list[tuple[str, str]]:
    """Stop counting what has failed, chosen and returned as by `retry_failed`."""
    return _change(database, "state = 'dismissed'", "state = 'failed'", short_id)


def _change(database: Database, change: str, chosen: str, short_id: str) -> list[tuple[str, str]]:
    condition = f"{chosen} AND :id IN ('', substr(answer, 1, 12))"
    with database.transaction():
        pairs = database.run(f"SELECT DISTINCT answer, peer FROM deliveries WHERE {condition}", id=short_id)
        database.run(f"UPDATE deliveries SET {change} WHERE {condition}", id=short_id, now=database.clock.now())
    return [(row["answer"], row["peer"]) for row in pairs]
