"""Lists of what has failed or is waiting, across objects, jobs and deliveries. They only read."""

from dataclasses import dataclass
from typing import Literal

from likecase.storage.database import Database

WorkState = Literal["failed", "waiting"]

_JOBS = """SELECT kind || ' job' AS what, id, '' AS peer, reason FROM jobs
           WHERE state = '{}' AND id > CAST(? AS INTEGER) ORDER BY id"""
_DELIVERIES = """SELECT DISTINCT 'delivery' AS what, substr(answer, 1, 12) AS id, peer, reason FROM deliveries
                 WHERE state = '{}' AND answer > ? ORDER BY answer"""
_OBJECTS = """SELECT 'object' AS what, substr(key, 1, 12) AS id, peer, reason FROM instances
              WHERE failed AND NOT superseded AND key > ? ORDER BY key"""
_SOURCES: dict[WorkState, tuple[str, ...]] = {
    "failed": (_OBJECTS, _JOBS.format("failed"), _DELIVERIES.format("failed")),
    "waiting": (_JOBS.format("queued"), _DELIVERIES.format("queued"), _JOBS.format("parked")),
}


@dataclass(frozen=True)
class WorkItem:
    what: str
    id: int | str
    """What `likecase retry` takes."""
    peer: str
    reason: str


def page(database: Database, state: WorkState, cursor: str, most: int) -> tuple[list[WorkItem], str]:
    """A page of work, and the cursor of the next page if there is one."""
    first, _, after = cursor.partition("-")
    found: list[tuple[int, WorkItem]] = []
    for source, sql in enumerate(_SOURCES[state]):
        if str(source) >= first and len(found) <= most:
            # An ID is the start of a key, and a tilde sorts after the rest of it.
            items = database.select(WorkItem, f"{sql} LIMIT ?", f"{after}~" if str(source) == first else "", most + 1)
            found += [(source, item) for item in items]
    following = f"{found[most - 1][0]}-{found[most - 1][1].id}" if len(found) > most else ""
    return [item for _, item in found[:most]], following


def count_failed_deliveries(database: Database) -> int:
    """How many deliveries have failed, counting an answer's objects for one peer as one."""
    return database.value(f"SELECT count(*) FROM ({_DELIVERIES.format('failed')})", "")
