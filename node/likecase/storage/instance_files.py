"""Parting received objects from their files. Their facts stay."""

from pathlib import Path

from likecase.storage.database import Database
from likecase.storage.jobs import NO_QUEUED_JOB


def missing(database: Database) -> list[str]:
    """The names of the files that rows name and the disk lacks."""
    folder, names = database.layout.instances, database.stream("SELECT file FROM instances WHERE file != ''")
    absent = [name for name in names if not (folder / name).exists()]
    # Retention may have taken some of them meanwhile.
    return [name for name in absent if _files(database, "file = ?", name)]


def release_missing(database: Database) -> None:
    """Treat the files that the disk lacks as if retention had deleted them."""
    for name in missing(database):
        _release(database, "file = ?", name)


def release_expired(database: Database, cutoff: float) -> list[Path]:
    """Detach the files that last came before `cutoff` and that no job needs. Returns them, still to be deleted."""
    condition = f"received < ? AND {NO_QUEUED_JOB}"
    with database.transaction():
        # A damaged object counts as failed only until retention.
        database.run(f"UPDATE instances SET superseded = 1 WHERE failed AND NOT superseded AND {condition}", cutoff)
        return _release(database, condition, cutoff)


def release_study(database: Database, study_uid: str) -> list[Path] | None:
    """Detach a study's files and return them, still to be deleted. Returns None if a job may still need them."""
    with database.transaction():
        if database.run(f"SELECT 1 FROM instances WHERE study_uid = ? AND NOT {NO_QUEUED_JOB} LIMIT 1", study_uid):
            return None
        return _release(database, "study_uid = ?", study_uid)


def inactive_patient_ids(database: Database, cutoff: float) -> list[str]:
    """The patient IDs with no file left, and no object since `cutoff`."""
    sql = "SELECT patient_id FROM instances GROUP BY patient_id HAVING max(received) < ? AND max(file) = ''"
    return database.column(sql, cutoff)


def _release(database: Database, condition: str, *values: object) -> list[Path]:
    with database.transaction():
        released = _files(database, condition, *values)
        database.run(f"UPDATE instances SET file = '' WHERE file != '' AND {condition}", *values)
    return released


def _files(database: Database, condition: str, *values: object) -> list[Path]:
    names = database.column(f"SELECT file FROM instances WHERE file != '' AND {condition}", *values)
    return [database.layout.instances / name for name in names]
