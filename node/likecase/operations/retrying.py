"""Gives what failed another try, or dismisses it. Each adds to the history of its study."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from likecase.storage import deliveries, history, instances, jobs, receipts, requests, studies
from likecase.storage.database import Database
from likecase.storage.history import EventName
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import AnswerStudy, Job


def retry(database: Database, only: str = "", who: str = "staff") -> int:
    """Queue again all that failed, or the one thing with this ID. Returns how many there were."""
    with database.transaction():
        failed_jobs, objects = jobs.failed(database, only), instances.failed_versions(database, only)
        jobs.retry_failed(database, only)
        for stored in objects:
            _retry_object(database, stored)
        return _record(database, "retried", who, objects, failed_jobs, deliveries.retry_failed(database, only))


def dismiss(database: Database, only: str = "", who: str = "staff") -> int:
    """Stop counting all that failed, or the one thing with this ID. Returns how many there were.

    An erasure must be finished, so it cannot be dismissed.
    """
    with database.transaction():
        failed_jobs = [job for job in jobs.failed(database, only) if job.subject.kind != "erase"]
        for job in failed_jobs:
            jobs.settle(database, job, None)
            if isinstance(job.subject, AnswerStudy):
                requests.close(database, [one for one in requests.of_study(database, job.subject) if not one.closed])
        for stored in (objects := instances.failed_versions(database, only)):
            instances.dismiss(database, stored.version)
        return _record(database, "dismissed", who, objects, failed_jobs, deliveries.dismiss_failed(database, only))


def _record(
    database: Database,
    event: EventName,
    who: str,
    objects: Sequence[StoredInstance],
    failed_jobs: Sequence[Job],
    undelivered: Sequence[tuple[str, str]],
) -> int:
    for stored in objects:
        history.add_for_version(database, stored.version, event, "an object that was set aside", who)
    for job in failed_jobs:
        if latest := studies.latest_of_job(database, job.subject):
            history.add(database, latest.study_name, event, f"the {job.subject.kind} job", who=who)
    for answer_id, peer in undelivered:
        history.add_for_answer(database, answer_id, event, f"the delivery to {peer}", who)
    return len(objects) + len(failed_jobs) + len(undelivered)


def _retry_object(database: Database, stored: StoredInstance) -> None:
    """Have an object read again as it last came to each title. That adds nothing to its receipts."""
    if stored.path and stored.path.exists():
        for receipt in {one.asks: one for one in receipts.of_version(database, stored.version)}.values():
            with suppress(FileExistsError):
                (database.layout.inbox / receipt.arrival).hardlink_to(stored.path)
    elif stored.taught:
        instances.put(database, replace(stored, reason="", failed=False))
        jobs.schedule(database, jobs.LearnPatient(stored.instance.patient.id))
