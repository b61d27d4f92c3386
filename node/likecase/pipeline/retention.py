"""Deletes what is past retention, and what a crash has left behind."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from likecase.library.store import Store
from likecase.storage import instances, schema
from likecase.storage.database import Database
from likecase.storage.disk import remove
from likecase.storage.layout import Layout
from likecase.storage.table import Expired, ExpiredPatientId

STRAY_SECONDS = 86_400
"""The age from which a file that no row names is a crash's leftover, rather than work in hand."""


def expire(database: Database, store: Store, retention_days: float) -> None:
    """Delete received files and answers that are past retention.

    What the files said stays for as long as their patient has a case, so that a late correction still applies.
    """
    cutoff = database.clock.now() - retention_days * 86_400
    with database.transaction():
        files = instances.release_expired_files(database, cutoff) + schema.remove_rows(database, Expired(cutoff))
    remove(*files)
    for patient_id in instances.inactive_patient_ids(database, cutoff):
        if not store.cases_of(patient_id):
            remove(*schema.remove_rows(database, ExpiredPatientId(patient_id, cutoff)))
    remove_strays(database, STRAY_SECONDS)


def release_study(database: Database, study_uid: str) -> bool:
    """Delete a study's files ahead of retention. Returns False if they are still to be learnt from or asked about."""
    files = instances.release_study_files(database, study_uid)
    remove(*files or ())
    return files is not None


def remove_strays(database: Database, older_than: float) -> None:
    """Delete the files that nothing refers to, and that are older than so many seconds."""
    layout = database.layout
    found = [*layout.instances.iterdir(), *layout.answers.iterdir()]
    # The inbox is listed before the rows, because a file moves from there into the database.
    known = {path.name for path in layout.inbox.iterdir()} | {path.name for path in schema.stored_files(database)}
    _remove_older((path for path in found if path.name not in known), older_than)
    _remove_older(layout.scratch.iterdir(), STRAY_SECONDS)


def remove_partial_files(layout: Layout) -> None:
    """Delete what a node that has ended was still receiving. An import may be at work there, so new files stay."""
    _remove_older(layout.scratch.glob("*.part"), 5)


def _remove_older(paths: Iterable[Path], seconds: float) -> None:
    cutoff = time.time() - seconds  # The file system has its own clock.
    for path in paths:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < cutoff:
                remove(path)
