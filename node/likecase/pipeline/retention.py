"""Deletes what is past retention, and what a crash has left behind."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from likecase.library.store import Store
from likecase.storage import instance_files, schema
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
        files = instance_files.release_expired(database, cutoff) + schema.remove_rows(database, Expired(cutoff))
    schema.delete_files(database, files)
    for patient_id in instance_files.inactive_patient_ids(database, cutoff):
        if not store.cases_of(patient_id):
            schema.delete_files(database, schema.remove_rows(database, ExpiredPatientId(patient_id, cutoff)))
    remove_strays(database, STRAY_SECONDS)


def release_study(database: Database, study_uid: str) -> bool:
    """Delete a study's files ahead of retention. Returns False if they are still to be learnt from or asked about."""
    files = instance_files.release_study(database, study_uid)
    schema.delete_files(database, files or ())
    return files is not None


def remove_strays(database: Database, older_than: float) -> None:
    """Delete the files that nothing refers to, and that are older than so many seconds."""
    layout = database.layout
    found = chain(layout.instances.iterdir(), layout.answers.iterdir())
    schema.delete_files(database, _older((one for one in found if not schema.is_named(database, one.name)), older_than))
    remove(*_older(layout.scratch.iterdir(), STRAY_SECONDS))


def remove_partial_files(layout: Layout) -> None:
    """Delete what a node that has ended was still receiving. An import may be at work there, so new files stay."""
    remove(*_older(layout.scratch.glob("*.part"), 5))


def _older(paths: Iterable[Path], seconds: float) -> Iterator[Path]:
    cutoff = time.time() - seconds  # The file system has its own clock.
    for path in paths:
        with suppress(FileNotFoundError):
            if not seconds or path.stat().st_mtime < cutoff:
                yield path
