"""How far backfill has come with each peer."""

from likecase.storage.database import Database
from likecase.storage.table import Table

TABLES = (
    Table(
        name="backfilled",
        columns="""
            peer TEXT NOT NULL,
            item TEXT NOT NULL,          -- a day and modality, or a digest of a study UID and modality
            PRIMARY KEY (peer, item)
        """,
        removed_by={},  # It names no patient.
    ),
)


def is_done(database: Database, peer: str, item: str) -> bool:
    return bool(database.run("SELECT 1 FROM backfilled WHERE (peer, item) = (?, ?)", peer, item))


def mark_done(database: Database, peer: str, item: str) -> None:
    database.insert("backfilled", "REPLACE", peer=peer, item=item)
