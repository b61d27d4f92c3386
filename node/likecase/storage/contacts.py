"""When each peer was last heard from or reached, and which callers were refused. None of it names a patient."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from likecase.storage.database import Database
from likecase.storage.inbox import Arrival
from likecase.storage.table import Expired, Table

TABLES = (
    Table(
        name="contacts",
        columns="""
            peer TEXT NOT NULL, event TEXT NOT NULL, time REAL NOT NULL, reason TEXT NOT NULL,
            PRIMARY KEY (peer, event)
        """,
        removed_by={},  # It outlasts retention, so that a long silence is still known.
    ),
    Table(
        name="refusals",
        columns="reason TEXT PRIMARY KEY, first REAL NOT NULL, last REAL NOT NULL",
        removed_by={Expired: "last < :cutoff"},
    ),
)

MOST_REFUSALS = 50
HL7_FEED = ""
"""The peer that stands for all senders of HL7 messages."""

Event = Literal["taught", "asked", "reached", "delivered", "unreachable"]


@dataclass(frozen=True)
class Contact:
    time: float
    """When it last happened. For "unreachable", since when that has been so."""
    reason: str


@dataclass(frozen=True)
class Refusal:
    reason: str
    """Who was refused, at which address, and why."""
    first: float
    last: float


def record(database: Database, peer: str, event: Event) -> None:
    """Note that something has just succeeded with a peer."""
    with database.transaction():
        database.insert("contacts", "REPLACE", peer=peer, event=event, time=database.clock.now(), reason="")
        if event in ("reached", "delivered"):
            database.run("DELETE FROM contacts WHERE peer = ? AND event = 'unreachable'", peer)


def record_arrivals(database: Database, arrivals: Iterable[Arrival]) -> None:
    """Note that the peers who sent these objects were heard from. An import has no peer."""
    heard = {
        (HL7_FEED if one.suffix == ".hl7" else one.origin.peer, one.origin.asks) for one in arrivals if one.origin.peer
    }
    for peer, asks in heard:
        record(database, peer, "asked" if asks else "taught")


def record_unreachable(database: Database, peer: str, reason: str) -> None:
    """Note that a peer has not answered. The time stays that of the first failure in a row."""
    sql = """INSERT INTO contacts (peer, event, time, reason) VALUES (?, 'unreachable', ?, ?)
             ON CONFLICT (peer, event) DO UPDATE SET reason = excluded.reason"""
    database.run(sql, peer, database.clock.now(), reason)


def latest(database: Database, event: Event) -> dict[str, Contact]:
    """Each peer's last contact of one kind."""
    rows = database.run("SELECT peer, time, reason FROM contacts WHERE event = ?", event)
    return {row["peer"]: Contact(row["time"], row["reason"]) for row in rows}


def record_refusal(database: Database, reason: str) -> None:
    """Note a refused caller. Only the latest are kept, so that no stranger can fill the disk."""
    with database.transaction():
        sql = """INSERT INTO refusals (reason, first, last) VALUES (?1, ?2, ?2)
                 ON CONFLICT (reason) DO UPDATE SET last = excluded.last"""
        database.run(sql, reason, database.clock.now())
        sql = "DELETE FROM refusals WHERE reason NOT IN (SELECT reason FROM refusals ORDER BY last DESC LIMIT ?)"
        database.run(sql, MOST_REFUSALS)


def refusals(database: Database, since: float = 0) -> list[Refusal]:
    """The refusals that last happened after a time, latest first."""
    return database.select(Refusal, "SELECT * FROM refusals WHERE last > ? ORDER BY last DESC", since)


def dismiss_refusals(database: Database) -> int:
    """Forget the refusals so far. Returns how many there were."""
    return database.change("DELETE FROM refusals")
