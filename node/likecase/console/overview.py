"""The node as its administrator sees it: health, peers and the library's make-up."""

import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from likecase.errors import MissingError
from likecase.operations import retrying
from likecase.pipeline.status import Status
from likecase.settings import Settings
from likecase.storage import contacts, counts
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.work import WorkItem, page

WORK_PAGE = 40
_NEVER = contacts.Contact(0, "")
WorkState = Literal["failed", "waiting", "unused"]


@dataclass(frozen=True, kw_only=True)
class PeerTraffic:
    place: int
    """Its first place in the settings, from 1."""
    ae_title: str
    address: str
    """Every host that is listed under the title."""
    reachable: bool
    last_reached: float
    down_since: float
    """When it stopped answering, or 0."""
    down_reason: str
    received: int
    last_received: float
    answers: int
    deliveries: dict[str, int]
    """Objects by state: queued, sent or failed."""


@dataclass(frozen=True)
class Echo:
    ok: bool
    detail: str


@dataclass(frozen=True)
class Work:
    items: list[WorkItem]
    following: str
    """The cursor of the next page, if there is one."""


def summary(status: Status) -> dict[str, Any]:
    """The node's status, with its free space and the library's growth."""
    growth = {}
    for kind in status.store.schemas:
        with status.store.transaction(kind) as transaction:
            growth[kind] = transaction.growth()
    return status.summary() | {"free_disk_bytes": shutil.disk_usage(status.inbox.folder).free, "growth": growth}


def peers(database: Database, settings: Settings) -> list[PeerTraffic]:
    """The state and the traffic of each listed AE title."""
    rows, found = counts.every_count(database), []
    reached, down = contacts.latest(database, "reached"), contacts.latest(database, "unreachable")
    heard = contacts.latest(database, "taught"), contacts.latest(database, "asked")
    for place, peer in enumerate(settings.peers, 1):
        if peer is not settings.peer(title := peer.ae_title):
            continue
        totals: dict[str, Counter[str]] = {what: Counter() for what in ("objects", "answers", "deliveries")}
        its = [row for row in rows if row.peer == title]
        for row in its:
            totals[row.what][row.state] += row.number
        hosts = [one for one in settings.peers if one.ae_title == title]
        found.append(
            PeerTraffic(
                place=place,
                ae_title=title,
                address=", ".join(f"{one.host}:{one.port}" if one.port else one.host for one in hosts),
                reachable=peer.reachable,
                last_reached=reached.get(title, _NEVER).time,
                down_since=down.get(title, _NEVER).time,
                down_reason=down.get(title, _NEVER).reason,
                received=totals["objects"].total(),
                last_received=max(*(one.get(title, _NEVER).time for one in heard), *(row.changed for row in its)),
                answers=totals["answers"].total(),
                deliveries={state: totals["deliveries"][state] for state in ("queued", "sent", "failed")},
            )
        )
    return found


def echo(database: Database, settings: Settings, place: int) -> Echo:
    """Call the peer in a place of the settings, counted from 1."""
    from likecase.pipeline import watching  # pynetdicom is slow to import.

    if not 1 <= place <= len(settings.peers):
        raise MissingError("no peer is listed in that place")
    peer = settings.peers[place - 1]
    if not peer.reachable:
        return Echo(False, f"{peer.ae_title} has no port to be called on")
    reason = watching.echo(database, settings, peer)
    return Echo(not reason, reason or f"{peer.ae_title} answers")


def work(status: Status, state: WorkState, cursor: str) -> Work:
    return (
        Work(status.unused(WORK_PAGE), "")
        if state == "unused"
        else Work(*page(status.database, state, cursor, WORK_PAGE))
    )


def retry(database: Database, audit: AuditLog, who: str, only: str) -> int:
    """Queue again all that failed, or one thing. Returns how many there were."""
    count = retrying.retry(database, only, who)
    audit("retried", who, count=count)
    return count


def dismiss(database: Database, audit: AuditLog, who: str, only: str) -> int:
    """Stop counting all that failed, or one thing. Returns how many there were."""
    count = retrying.dismiss(database, only, who)
    audit("dismissed", who, count=count)
    return count


def steps(growth: dict[date, int], today: date) -> list[tuple[float, float]]:
    """The corners of a step chart in the unit square, from the day of the first case to the end of today."""
    first, top = min(growth), max(*growth.values(), 1)
    days = (max(today, *growth) - first).days + 1
    corners = [(0.0, 0.0)]
    for day, count in growth.items():
        x = (day - first).days / days
        corners += [(x, corners[-1][1]), (x, count / top)]
    return [*corners, (1, corners[-1][1])]
