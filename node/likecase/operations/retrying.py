"""Gives what failed another try."""

from contextlib import suppress

from likecase.storage import deliveries, instances, jobs
from likecase.storage.database import Database


def retry(database: Database, only: str = "") -> int:
    """Queue again all that failed, or the one thing with this ID. Returns how many there were."""
    with database.transaction():
        queued = jobs.retry_failed(database, only) + deliveries.retry_failed(database, only)
    files = instances.failed_files(database, only)
    for file in files:
        with suppress(FileExistsError):
            (database.layout.inbox / file.name).hardlink_to(file)
    return queued + len(files)
