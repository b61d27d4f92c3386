"""Gives what failed another try."""

from contextlib import suppress
from dataclasses import replace

from likecase.storage import deliveries, instances, jobs, receipts
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance


def retry(database: Database, only: str = "") -> int:
    """Queue again all that failed, or the one thing with this ID. Returns how many there were."""
    with database.transaction():
        queued = jobs.retry_failed(database, only) + deliveries.retry_failed(database, only)
        failed = instances.failed_versions(database, only)
        for stored in failed:
            _retry_object(database, stored)
    return queued + len(failed)


def _retry_object(database: Database, stored: StoredInstance) -> None:
    """Have an object read again as it last came to each title. That adds nothing to its receipts."""
    if stored.path and stored.path.exists():
        for receipt in {one.asks: one for one in receipts.of_version(database, stored.version)}.values():
            with suppress(FileExistsError):
                (database.layout.inbox / receipt.arrival).hardlink_to(stored.path)
    elif stored.taught:
        instances.put(database, replace(stored, reason="", failed=False))
        jobs.schedule(database, jobs.LearnPatient(stored.instance.patient.id))
