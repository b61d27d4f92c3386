"""The objects whose association with the asking title has been released, which shows that their sender is done."""

from collections.abc import Sequence
from dataclasses import dataclass

from likecase.storage import requests
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.table import ErasedInstance, Expired, Table

TABLES = (
    Table(
        name="releases",
        columns="""
            key TEXT NOT NULL, peer TEXT NOT NULL,
            released REAL NOT NULL,
            objects INTEGER NOT NULL,    -- how many the association carried
            PRIMARY KEY (key, peer)
        """,
        removed_by={ErasedInstance: "key = :key", Expired: "released < :cutoff"},
    ),
)


@dataclass(frozen=True)
class Release:
    released: float
    objects: int


def add(database: Database, peer: str, uids: Sequence[str]) -> None:
    """Record that a peer has released the association that carried these objects, and have its requests looked at."""
    now = database.clock.now()
    with database.transaction():
        for uid in uids:
            database.insert("releases", "REPLACE", key=digest(uid), peer=peer, released=now, objects=len(uids))
        requests.wake_peer(database, peer)


def of_last(database: Database, peer: str, waiting: Sequence[requests.Request]) -> Release | None:
    """The release that followed the last of these objects, or None if any one's association is open or was aborted."""
    sql = "SELECT released, objects FROM releases WHERE key = ? AND peer = ? AND released >= ?"
    if not (last := database.select(Release, sql, waiting[-1].key, peer, waiting[-1].arrived)):
        return None
    return last[0] if all(database.run(sql, one.key, peer, one.arrived) for one in waiting) else None
