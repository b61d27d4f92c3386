"""The node as its administrator sees it: health, peers and the library's make-up. None of it names a patient."""

import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from likecase.errors import LikecaseError, MissingError
from likecase.operations import retrying
from likecase.pipeline.status import Status
from likecase.settings import Settings
from likecase.storage import counts
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.work import WorkItem, page

WORK_PAGE = 40
WorkState = Literal["failed", "waiting", "unused"]


@dataclass(frozen=True)
class PeerTraffic:
    place: int
    """Its place in the settings, from 1."""
    ae_title: str
    address: str
    reachable: bool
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


def faults(status: Status) -> list[str]:
    """What keeps the node from working."""
    found = [] if status.database.layout.is_served() else ["the DICOM node is not running"]
    if not status.inbox.has_room():
        found.append("the disk is nearly full, so objects are refused")
    return found


def summary(status: Status, settings: Settings) -> dict[str, Any]:
    """The node's status, with its faults, free space and growth."""
    growth = {}
    for kind in status.store.schemas:
        with status.store.transaction(kind) as transaction:
            growth[kind] = transaction.growth()
    return status.summary() | {
        "faults": faults(status),
        "parked": counts.total(status.database, "jobs", "parked"),
        "free_disk_bytes": shutil.disk_usage(status.inbox.folder).free,
        "trial": settings.node.trial,
        "growth": growth,
    }


def peers(database: Database, settings: Settings) -> list[PeerTraffic]:
    """Each listed peer's traffic."""
    rows, found = counts.every_count(database), []
    for place, peer in enumerate(settings.peers, 1):
        totals: dict[str, Counter[str]] = {what: Counter() for what in ("objects", "answers", "deliveries")}
        its = [row for row in rows if row.peer == peer.ae_title]
        for row in its:
            totals[row.what][row.state] += row.number
        found.append(
            PeerTraffic(
                place,
                peer.ae_title,
                f"{peer.host}:{peer.port}" if peer.port else peer.host,
                peer.reachable,
                totals["objects"].total(),
                max((row.changed for row in its), default=0),
                totals["answers"].total(),
                {state: totals["deliveries"][state] for state in ("queued", "sent", "failed")},
            )
        )
    return found


def echo(settings: Settings, place: int) -> Echo:
    """Call the peer in a place of the settings, counted from 1."""
    from likecase.network import sender

    if not 1 <= place <= len(settings.peers):
        raise MissingError("no peer is listed in that place")
    peer = settings.peers[place - 1]
    if not peer.reachable:
        return Echo(False, f"{peer.ae_title} has no port to be called on")
    try:
        sender.echo(settings, peer)
    except LikecaseError as error:
        return Echo(False, str(error))
    return Echo(True, f"{peer.ae_title} answers")


def work(status: Status, state: WorkState, cursor: str) -> Work:
    return (
        Work(status.unused(WORK_PAGE), "")
        if state == "unused"
        else Work(*page(status.database, state, cursor, WORK_PAGE))
    )


def retry(database: Database, audit: AuditLog, who: str, only: str) -> int:
    count = retrying.retry(database, only)
    audit("retried", who, count=count)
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
