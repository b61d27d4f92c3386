"""Who sent each version of an object, when, and to which title. A receipt is never changed."""

from dataclasses import dataclass

from likecase.storage.database import Database
from likecase.storage.inbox import Arrival
from likecase.storage.table import Table

TABLES = (
    Table(
        name="receipts",
        columns="""
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            arrival TEXT NOT NULL,       -- the name that its file had in the inbox
            version TEXT NOT NULL REFERENCES instances ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
            peer TEXT NOT NULL, asks INTEGER NOT NULL, received REAL NOT NULL,
            UNIQUE (arrival, version)
        """,
        indexes={"receipts_by_version": "(version)"},
        removed_by={},  # A row goes with its version.
    ),
)


@dataclass(frozen=True)
class Receipt:
    id: int
    arrival: str
    version: str
    peer: str
    asks: bool
    received: float


def is_recorded(database: Database, arrival: Arrival) -> bool:
    """Whether this arrival was admitted before, as it was if a crash or a retry has brought it back."""
    return bool(database.run("SELECT 1 FROM receipts WHERE arrival = ?", arrival.name))


def add(database: Database, arrival: Arrival, version: str) -> int:
    """Record that a version came, unless that is recorded already. Returns the receipt's number."""
    database.insert(
        *("receipts", "IGNORE"),
        arrival=arrival.name,
        version=version,
        peer=arrival.origin.peer,
        asks=arrival.origin.asks,
        received=arrival.nanoseconds / 1e9,
    )
    return database.value("SELECT id FROM receipts WHERE arrival = ? AND version = ?", arrival.name, version)


def of_version(database: Database, version: str) -> list[Receipt]:
    """A version's receipts, oldest first."""
    return database.select(Receipt, "SELECT * FROM receipts WHERE version = ? ORDER BY id", version)
