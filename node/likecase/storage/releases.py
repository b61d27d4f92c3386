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


def of_request(database: Database, peer: str, request: requests.Request) -> Release | None:
    """The release that followed a request's object, or None if its association is open or was aborted."""
    sql = "SELECT released, objects FROM releases WHERE key = ? AND peer = ? AND released >= ?"
    return next(iter(database.select(Release, sql, request.key, peer, request.arrived)), None)
