"""Tells when the images or reports of a request have all come. DICOM itself marks no end of a study."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from likecase.kinds.registry import all_kinds
from likecase.network.archive import open_archive
from likecase.pipeline.answering.arriving import Arrivals
from likecase.pipeline.answering.listing import Query
from likecase.pipeline.ingest.fetching import archive_of
from likecase.settings import Settings
from likecase.storage import instances, releases, requests
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox
from likecase.storage.requests import Request

SHORTEST_WAIT_SECONDS = 3
GAPS_TO_WAIT = 3
"""A sender that has stopped for this many of its longest pauses is taken to be done."""


def complete_at(
    database: Database, inbox: Inbox, settings: Settings, arrivals: Arrivals, waiting: Sequence[Request], *, late: bool
) -> float:
    """The time at which a request counts as complete, if nothing more comes and the PACS says nothing new.

    What comes `late`, after a first answer, waits out the whole quiet period, so that no string of answers follows.
    """
    peer, quiet = arrivals.subject.peer, settings.node.quiet_seconds
    quiet_at = waiting[-1].received + quiet
    if late or not (last := releases.of_last(database, peer, waiting)):
        return quiet_at
    sent, together = [one.instance for one in arrivals.objects(database, waiting)], last.objects > 1
    reports_only = all(instance.kind == "report" for instance in sent)
    if reports_only or any(kind.looks_whole(sent, together=together) for kind in all_kinds()):
        return min(last.released, quiet_at)
    if archive := archive_of(settings, peer):
        series_sizes = partial(open_archive(settings, archive, inbox).series_sizes, arrivals.subject.study_uid)
        query = Query(archive.ae_title, series_sizes, database.clock.now)
        if arrivals.listings.show_whole(query, sent, waiting[-1].arrived, together=together):
            return min(last.released, quiet_at)
    studies = requests.recent_arrivals(database, peer)
    gaps = (later - earlier for times in studies for earlier, later in pairwise(times))
    longest = max((gap for gap in gaps if gap < quiet), default=0)
    return min(last.released + max(SHORTEST_WAIT_SECONDS, GAPS_TO_WAIT * longest), quiet_at)


def adds_nothing(database: Database, history: Sequence[Request], waiting: Sequence[Request], quiet: float) -> bool:
    """Whether only volumes or objects of no use have followed a study's 2-D views, which have just been answered."""
    answered = [one.closed for one in history if one.answer and one.closed and one.kind == "mammogram"]
    if not answered:
        return False
    last = max(answered)
    for request in history:  # Volumes are slow to send, so each one keeps the study open.
        if request.closed and not request.answer and request.arrived < last + quiet:
            last = max(last, request.closed)
    sent = (instances.by_version(database, request.version) for request in waiting)
    return waiting[0].arrived < last + quiet and all(
        one and not one.failed and one.instance.kind in ("tomosynthesis", "unused") and not one.instance.unused_as
        for one in sent
    )


def answered_before(history: Sequence[Request], waiting: Sequence[Request], seconds: float) -> list[Request]:
    """The requests of a recent answer that these images belong with, if they bring anything new to it."""
    kinds = {request.kind for request in waiting} - {"report", "unused"}
    kinds |= {"tomosynthesis"} if "mammogram" in kinds else set()
    earlier = [
        request
        for request in history
        if request.answer and request.kind in kinds and (request.closed or 0) > waiting[0].arrived - seconds
    ]
    is_new = not {request.key for request in waiting if request.kind in kinds} <= {request.key for request in earlier}
    return earlier if is_new else []
