"""Fetches from the PACS the images that a drawing or a selection names."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from likecase.cases import Instance, Patient
from likecase.errors import PeerError, UnusableError
from likecase.network.archive import open_archive
from likecase.settings import Peer, Settings
from likecase.storage import instances, jobs
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.inbox import Arrival, Inbox
from likecase.storage.jobs import Failure, FetchImages, Job, Retry

log = logging.getLogger(__name__)

ATTEMPTS = 8
FIRST_BACK_OFF_SECONDS = 60


@dataclass(frozen=True)
class Wanted:
    """An image, and where to find it."""

    uid: str
    """Empty for a drawing in patient coordinates, which needs its whole series, or all the study's CT."""
    study_uid: str
    series_uid: str = ""


def wanted_by(referencing: Instance) -> list[Wanted]:
    """The images that a drawing or a selection names."""
    if referencing.kind == "selection":
        return [Wanted(uid, referencing.study_uid) for uid in referencing.references]
    named = (Wanted(d.image_uid, d.study_uid or referencing.study_uid, d.series_uid) for d in referencing.drawings)
    return list({want.uid: want for want in named}.values())


def archive_of(settings: Settings, sender: str) -> Peer | None:
    """The sender itself if it can be fetched from, or else the PACS. What was imported from files has neither."""
    if (peer := settings.peer(sender)) is None:
        return None
    return next((one for one in (peer, settings.peers[0]) if one.fetch != "none" and one.reachable), None)


def order(database: Database, settings: Settings, sender: str, patient: Patient, missing: Iterable[Wanted]) -> None:
    """Queue a fetch for each series of the missing images, if the sender has an archive."""
    if (archive := archive_of(settings, sender)) is None:
        return
    by_series = defaultdict(set)
    for want in missing:
        by_series[want.study_uid, want.series_uid].add(want.uid)
    for (study_uid, series_uid), uids in by_series.items():
        with database.transaction():
            if instances.has_patient(database, patient.id):  # She may have been erased meanwhile.
                jobs.schedule(
                    database, FetchImages(archive.ae_title, study_uid, series_uid, tuple(sorted(uids)), patient.id)
                )


def fetch(database: Database, inbox: Inbox, settings: Settings, job: Job) -> Retry | Failure | None:
    """Run a fetch job, for those of its images that have not come meanwhile."""
    subject = job.subject
    assert isinstance(subject, FetchImages)
    # The inbox is listed first, because a file moves from there into the database.
    arrived = {arrival.key for arrival in map(Arrival.named, inbox.names()) if not arrival.origin.asks}
    uids = [uid for uid in subject.uids if digest(uid) not in arrived and not _is_taught(database, uid)]
    if not uids or (peer := settings.peer(subject.peer)) is None:
        return None
    try:
        archive = open_archive(settings, peer, inbox)
        if all(uids):
            archive.fetch_instances(subject.study_uid, uids, subject.series_uid)
        else:
            archive.fetch_study(subject.study_uid, ["CT"], subject.series_uid)
    except UnusableError as error:
        return Failure(str(error))
    except PeerError as error:
        log.warning("Could not fetch %d images from %s: %s", len(uids), subject.peer, error)
        if job.attempts + 1 >= ATTEMPTS:
            return Failure(str(error))
        return Retry(str(error), FIRST_BACK_OFF_SECONDS * 2**job.attempts, parked=True, attempted=True)
    return None


def _is_taught(database: Database, uid: str) -> bool:
    """Whether an image is held as the PACS has it. A copy that only asked serves a request, but no case."""
    return any(one.taught and one.path for one in instances.versions_of(database, digest(uid)))
