"""Tells when the images or reports of a request have all come. DICOM itself marks no end of a study."""

from collections.abc import Sequence
from itertools import pairwise

from likecase.kinds.registry import all_kinds
from likecase.settings import NodeSettings
from likecase.storage import instances, releases, requests
from likecase.storage.database import Database
from likecase.storage.requests import Request

SHORTEST_WAIT_SECONDS = 3
GAPS_TO_WAIT = 3
"""A sender that has stopped for this many of its longest pauses is taken to be done."""


def complete_at(database: Database, node: NodeSettings, peer: str, waiting: Sequence[Request], *, late: bool) -> float:
    """The time at which a request counts as complete, if nothing more comes.

    What comes `late`, after a first answer, waits out the whole quiet period, so that no string of answers follows.
    """
    quiet_at = waiting[-1].received + node.quiet_seconds
    if late or not (last := releases.of_request(database, peer, waiting[-1])):
        return quiet_at
    if not all(releases.of_request(database, peer, request) for request in waiting):
        return quiet_at
    sent = [one.instance for request in waiting if (one := instances.by_version(database, request.version))]
    reports_only = all(instance.kind == "report" for instance in sent)
    if reports_only or any(kind.looks_whole(sent, together=last.objects > 1) for kind in all_kinds()):
        return min(last.released, quiet_at)
    studies = requests.recent_arrivals(database, peer)
    gaps = (later - earlier for times in studies for earlier, later in pairwise(times))
    longest = max((gap for gap in gaps if gap < node.quiet_seconds), default=0)
    return min(last.released + max(SHORTEST_WAIT_SECONDS, GAPS_TO_WAIT * longest), quiet_at)


def answered_before(history: Sequence[Request], waiting: Sequence[Request], seconds: float) -> list[Request]:
    """The requests of a recent answer that these images belong with, if they bring anything new to it."""
    kinds = {request.kind for request in waiting} - {"report", "unused"}
    earlier = [
        request
        for request in history
        if request.answer and request.kind in kinds and (request.closed or 0) > waiting[0].arrived - seconds
    ]
    is_new = not {request.key for request in waiting if request.kind in kinds} <= {request.key for request in earlier}
    return earlier if is_new else []
