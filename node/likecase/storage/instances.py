"""The received objects: their files, and the facts read from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from likecase.cases import Instance, Patient
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.jobs import NO_QUEUED_JOB
from likecase.storage.table import ErasedInstance, ExpiredPatientId, FileColumn, Table

TABLES = (
    Table(
        name="instances",
        columns="""
            key TEXT PRIMARY KEY,        -- a digest of the SOP instance UID
            file TEXT NOT NULL,          -- empty once retention has deleted it, and for an HL7 report
            digest TEXT NOT NULL,
            kind TEXT NOT NULL,
            patient_id TEXT NOT NULL, issuer TEXT NOT NULL, study_uid TEXT NOT NULL, accession TEXT NOT NULL,
            peer TEXT NOT NULL, received REAL NOT NULL,
            reason TEXT NOT NULL,        -- why it was set aside, if it was
            failed INTEGER NOT NULL,     -- damaged, rather than sound but of no use
            facts BLOB NOT NULL,
            lesson BLOB                  -- the facts as they last came to the learning title
        """,
        indexes={
            "instances_by_patient": "(patient_id)",
            "instances_by_study": "(study_uid)",
            "instances_by_accession": "(accession)",
            "instances_by_file": "(file)",
            "instances_set_aside": "(failed, key) WHERE reason != '' AND file != ''",
        },
        removed_by={
            ErasedInstance: "key = :key",
            ExpiredPatientId: f"patient_id = :patient_id AND received < :cutoff AND {NO_QUEUED_JOB}",
        },
        files=FileColumn("file", lambda layout: layout.instances),
    ),
)

_decoder = msgspec.msgpack.Decoder(Instance)
_FORMAT_1_UNUSED_AS: dict[str, Literal["unstated", "unsupported"]] = {
    "the image does not say that it is a mammogram or a chest CT slice": "unstated",
    "tomosynthesis is not supported: send the 2-D mammogram": "unsupported",
}
"""Format 1 stored these facts as words alone."""


def _decode(facts: bytes) -> Instance:
    instance = _decoder.decode(facts)
    unused_as = _FORMAT_1_UNUSED_AS.get(instance.reason)
    return replace(instance, unused_as=unused_as) if unused_as else instance


@dataclass(frozen=True)
class StoredInstance:
    """A received object, and what has become of it."""

    key: str
    instance: Instance
    taught: Instance | None
    """The instance as it last came to the learning title. Only this may become a label."""
    path: Path | None
    """None once retention has deleted the file, and for an HL7 report."""
    digest: str
    peer: str
    received: float
    reason: str
    """Why it was set aside, if it was."""
    failed: bool
    """Whether it is damaged, rather than sound but of no use."""

    @property
    def readable(self) -> bool:
        return self.path is not None and not self.failed


def files(stored: Iterable[StoredInstance]) -> list[Path]:
    """The files of those objects that still have one."""
    return [one.path for one in stored if one.path]


def file_names(stored: Iterable[StoredInstance]) -> list[str]:
    return [path.name for path in files(stored)]


def withdrawn(stored: Sequence[StoredInstance]) -> set[str]:
    """The UIDs among one patient ID's instances that a rejection note of that patient names."""
    patients = {one.instance.uid: one.instance.patient for one in stored}
    notes = (one.instance for one in stored if one.instance.kind == "rejection")
    return {uid for note in notes for uid in note.references if uid in patients and patients[uid].may_be(note.patient)}


def put(database: Database, stored: StoredInstance, owner: Patient) -> None:
    """Record an object under `owner`, in place of any with its key or its file."""
    instance, file = stored.instance, stored.path.name if stored.path else ""
    if file:  # A file that is tried again may now be read as another object than before.
        database.run("DELETE FROM instances WHERE file = ? AND key != ?", file, stored.key)
    database.insert(
        *("instances", "REPLACE"),
        key=stored.key,
        file=file,
        digest=stored.digest,
        kind=instance.kind,
        patient_id=owner.id,
        issuer=owner.issuer,
        study_uid=instance.study_uid,
        accession=instance.accession,
        peer=stored.peer,
        received=stored.received,
        reason=stored.reason,
        failed=stored.failed,
        facts=msgspec.msgpack.encode(instance),
        lesson=stored.taught and msgspec.msgpack.encode(stored.taught),
    )


def by_key(database: Database, key: str) -> StoredInstance | None:
    return next(iter(_select(database, "key = ?", key)), None)


def by_uid(database: Database, uid: str) -> StoredInstance | None:
    return by_key(database, digest(uid))


def of_patient(database: Database, patient_id: str) -> list[StoredInstance]:
    """The objects with this patient ID, under any issuer."""
    return _select(database, "patient_id = ?", patient_id)


def of_study(database: Database, study_uid: str) -> list[StoredInstance]:
    """The objects with this Study Instance UID, of any patient."""
    return _select(database, "study_uid = ?", study_uid)


def has_patient(database: Database, patient_id: str) -> bool:
    return bool(database.run("SELECT 1 FROM instances WHERE patient_id = ? LIMIT 1", patient_id))


def has_taught(database: Database, patient_id: str) -> bool:
    """Whether any object with this patient ID came to the learning title."""
    return bool(database.run("SELECT 1 FROM instances WHERE patient_id = ? AND lesson NOT NULL LIMIT 1", patient_id))


def taught_patient_ids(database: Database) -> list[str]:
    return database.column("SELECT DISTINCT patient_id FROM instances WHERE lesson NOT NULL")


def has_file(database: Database, key: str) -> bool:
    return bool(database.run("SELECT 1 FROM instances WHERE key = ? AND file != ''", key))


def names_file(database: Database, name: str) -> bool:
    """Whether a row names this file."""
    return bool(database.run("SELECT 1 FROM instances WHERE file = ?", name))


def set_aside(database: Database, names: Iterable[str], reason: str, *, failed: bool) -> int:
    """Record why these files are not used, and return how many changed. One that has failed keeps its reason."""
    sql = """UPDATE instances SET reason = ?1, failed = ?2
             WHERE file = ?3 AND NOT failed AND (reason, failed) != (?1, ?2)"""
    with database.transaction():
        return sum(database.change(sql, reason, failed, name) for name in names)


def failed_files(database: Database, short_key: str = "") -> list[Path]:
    """The files of all damaged objects, or of the one whose key begins with these 12 characters."""
    condition = "reason != '' AND failed AND file != '' AND ? IN ('', substr(key, 1, 12))"
    return _files(database, condition, short_key)


def reassign(database: Database, prior: Patient, surviving: Patient) -> None:
    """Give one patient's objects to another."""
    database.run(
        "UPDATE instances SET patient_id = ?, issuer = ? WHERE patient_id = ?3 AND (?4 IN ('', issuer) OR issuer = '')",
        *(surviving.id, surviving.issuer, prior.id, prior.issuer),
    )


def missing_files(database: Database) -> list[str]:
    """The names of the files that rows name and the disk lacks."""
    absent = [path.name for path in _files(database, "file != ''") if not path.exists()]
    # The running node may have replaced some of them meanwhile.
    return [name for name in absent if names_file(database, name)]


def release_missing_files(database: Database) -> None:
    """Treat the files that the disk lacks as if retention had deleted them."""
    for name in missing_files(database):
        _release(database, "file = ?", name)


def release_expired_files(database: Database, cutoff: float) -> list[Path]:
    """Detach the files that came before `cutoff` and that no job needs. Returns them, still to be deleted."""
    return _release(database, f"received < ? AND {NO_QUEUED_JOB}", cutoff)


def release_study_files(database: Database, study_uid: str) -> list[Path] | None:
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
        released = _files(database, f"file != '' AND {condition}", *values)
        database.run(f"UPDATE instances SET file = '' WHERE file != '' AND {condition}", *values)
    return released


def _files(database: Database, condition: str, *values: object) -> list[Path]:
    names = database.column(f"SELECT file FROM instances WHERE {condition}", *values)
    return [database.layout.instances / name for name in names]


def _select(database: Database, condition: str, *values: object) -> list[StoredInstance]:
    found = []
    for row in database.run(f"SELECT * FROM instances WHERE {condition} ORDER BY key", *values):
        # A merge changes the columns and leaves the facts as they came.
        patient = Patient(row["patient_id"], row["issuer"])
        found.append(
            StoredInstance(
                key=row["key"],
                instance=replace(_decode(row["facts"]), patient=patient),
                taught=row["lesson"] and replace(_decode(row["lesson"]), patient=patient),
                path=database.layout.instances / row["file"] if row["file"] else None,
                digest=row["digest"],
                peer=row["peer"],
                received=row["received"],
                reason=row["reason"],
                failed=bool(row["failed"]),
            )
        )
    return found
