"""Fetches from the PACS the images that a drawing or a selection names."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from likecase.cases import Instance, Patient
from likecase.errors import PeerError, UnusableError
from likecase.network.archive import open_archive
from likecase.pipeline import holdings, jobs
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import Arrival, digest
from likecase.pipeline.jobs import Job, Unfinished
from likecase.settings import Peer, Settings

log = logging.getLogger(__name__)

ATTEMPTS = 8
FIRST_BACK_OFF_SECONDS = 60


@dataclass(frozen=True)
class Wanted:
    uid: str
    study_uid: str
    series_uid: str = ""


def wanted_by(pointer: Instance) -> list[Wanted]:
    if pointer.kind == "selection":
        return [Wanted(uid, pointer.study_uid) for uid in pointer.references]
    named = {d.image_uid: Wanted(d.image_uid, d.study_uid or pointer.study_uid, d.series_uid) for d in pointer.drawings}
    return list(named.values())


def archive_of(settings: Settings, sender: str) -> Peer | None:
    """The sender itself if it can be fetched from, or else the PACS. What was imported from files has neither."""
    if (peer := settings.peer(sender)) is None:
        return None
    return next((one for one in (peer, settings.peers[0]) if one.fetch != "none" and one.reachable), None)


def order(home: Home, sender: str, patient: Patient, missing: Iterable[Wanted]) -> None:
    if (archive := archive_of(home.settings, sender)) is None:
        return
    by_series = defaultdict(set)
    for want in missing:
        by_series[want.study_uid, want.series_uid].add(want.uid)
    for (study_uid, series_uid), uids in by_series.items():
        jobs.schedule(
            home.ledger, "fetch", json.dumps([archive.ae_title, study_uid, series_uid, sorted(uids)]), patient.id
        )


def fetch(home: Home, job: Job) -> Unfinished | None:
    title, study_uid, series_uid, uids = json.loads(job.subject)
    # The inbox is listed first, because a file moves from there into the ledger.
    arrived = {Arrival.named(name).key for name in home.inbox.names()}
    uids = [
        uid for uid in uids if digest(uid) not in arrived and not ((held := holdings.by_uid(home, uid)) and held.path)
    ]
    if not uids or (peer := home.settings.peer(title)) is None:
        return None
    try:
        open_archive(home.settings, peer, home.inbox).fetch_instances(study_uid, uids, series_uid)
    except UnusableError as error:
        return Unfinished("failed", str(error))
    except PeerError as error:
        log.warning("Could not fetch %d images from %s: %s", len(uids), title, error)
        if job.attempts + 1 >= ATTEMPTS:
            return Unfinished("failed", str(error))
        return Unfinished("parked", str(error), FIRST_BACK_OFF_SECONDS * 2**job.attempts, attempted=True)
    return None
