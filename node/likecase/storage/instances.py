"""The received objects. Each content that came under a UID is a version of its own, whose file never changes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from likecase.cases import Instance, Patient
from likecase.storage import facts, history
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.jobs import NO_QUEUED_JOB
from likecase.storage.table import ErasedInstance, ExpiredPatientId, FileColumn, Table

TABLES = (
    Table(
        name="instances",
        columns="""
            version TEXT PRIMARY KEY,    -- a digest of the key and the content
            key TEXT NOT NULL,           -- a digest of the SOP instance UID
            digest TEXT NOT NULL,        -- of the data set; empty for an HL7 report
            file TEXT NOT NULL,          -- empty once retention has deleted it, and for an HL7 report
            kind TEXT NOT NULL,
            patient_id TEXT NOT NULL, issuer TEXT NOT NULL, study_uid TEXT NOT NULL, accession TEXT NOT NULL,
            peer TEXT NOT NULL,          -- whose settings it was read with
            received REAL NOT NULL,      -- when it last came, from which retention counts
            last_sent INTEGER NOT NULL,  -- its last receipt
            last_taught INTEGER,         -- its last receipt at the learning title, if it was sound then
            superseded INTEGER NOT NULL, -- not counted: a later version stands for it, or staff dismissed it
            reason TEXT NOT NULL,        -- why it was set aside, if it was
            failed INTEGER NOT NULL,     -- damaged, rather than sound but of no use
            facts BLOB NOT NULL, facts_version INTEGER NOT NULL
        """,
        indexes={
            "instances_by_key": "(key)",
            "instances_by_patient": "(patient_id)",
            "instances_by_study": "(study_uid)",
            "instances_by_accession": "(accession)",
            "instances_by_file": "(file)",
            "instances_failed": "(key) WHERE failed AND NOT superseded",
        },
        removed_by={
            ErasedInstance: "version = :version",
            ExpiredPatientId: f"patient_id = :patient_id AND received < :cutoff AND {NO_QUEUED_JOB}",
        },
        files=FileColumn("file", lambda layout: layout.instances),
    ),
)


@dataclass(frozen=True, kw_only=True)
class StoredInstance:
    """One version of a received object, and what has become of it."""

    version: str
    key: str
    digest: str
    instance: Instance
    path: Path | None
    """None once retention has deleted the file, and for an HL7 report."""
    peer: str
    received: float
    last_sent: int
    """The number of its last receipt. These rise in the order of arrival, whatever the clock does."""
    last_taught: int | None
    reason: str
    """Why it was set aside, if it was."""
    failed: bool
    """Whether it is damaged, rather than sound but of no use."""

    @property
    def taught(self) -> Instance | None:
        """The instance, if this version came to the learning title. Only then may it become a label."""
        return self.instance if self.last_taught is not None else None

    @property
    def readable(self) -> bool:
        return self.path is not None and not self.failed

    @property
    def has_content(self) -> bool:
        """Whether anything of use was found in it when it was read."""
        return self.instance.kind != "unused" or self.instance.unused_as == "unstated"


def files(stored: Iterable[StoredInstance]) -> list[Path]:
    """The files of those objects that still have one."""
    return [one.path for one in stored if one.path]


def versions(stored: Iterable[StoredInstance]) -> list[str]:
    return [one.version for one in stored]


def withdrawn(stored: Sequence[StoredInstance]) -> set[str]:
    """The UIDs among one patient ID's instances that a rejection note of that patient names."""
    patients = {one.instance.uid: one.instance.patient for one in stored}
    notes = (one.instance for one in stored if one.instance.kind == "rejection")
    return {uid for note in notes for uid in note.references if uid in patients and patients[uid].may_be(note.patient)}


def put(database: Database, stored: StoredInstance) -> None:
    """Record a version, or what has changed about it."""
    instance = stored.instance
    row = {
        "version": stored.version,
        "key": stored.key,
        "digest": stored.digest,
        "file": stored.path.name if stored.path else "",
        "kind": instance.kind,
        "patient_id": instance.patient.id,
        "issuer": instance.patient.issuer,
        "study_uid": instance.study_uid,
        "accession": instance.accession,
        "peer": stored.peer,
        "received": stored.received,
        "last_sent": stored.last_sent,
        "last_taught": stored.last_taught,
        "superseded": False,
        "reason": stored.reason,
        "failed": stored.failed,
        "facts": facts.encode(instance),
        "facts_version": facts.VERSION,
    }
    database.upsert("instances", "version", **row)
    # A damaged copy supersedes only other damaged ones, so that it is counted until a sound one follows.
    database.run(
        "UPDATE instances SET superseded = 1 WHERE key = ? AND last_sent < ? AND NOT superseded AND (failed OR NOT ?)",
        *(stored.key, stored.last_sent, stored.failed),
    )


def by_version(database: Database, version: str) -> StoredInstance | None:
    return next(iter(_select(database, "version = ?", version)), None)


def versions_of(database: Database, key: str) -> list[StoredInstance]:
    """Every version under a key."""
    return _select(database, "key = ?", key)


def by_key(database: Database, key: str, patient: Patient | None = None) -> StoredInstance | None:
    """The version of an object to look at. Where two patients' objects bear one UID, `patient`'s goes first."""
    found = versions_of(database, key)
    hers = [one for one in found if patient and one.instance.patient.may_be(patient)]
    return max(hers or found, key=_to_look_at, default=None)


def by_uid(database: Database, uid: str, patient: Patient | None = None) -> StoredInstance | None:
    return by_key(database, digest(uid), patient)


def of_patient(database: Database, patient_id: str) -> list[StoredInstance]:
    """The objects with this patient ID, under any issuer, each in the version to look at."""
    return _best(all_versions(database, patient_id), _to_look_at)


def evidence_of(database: Database, patient_id: str) -> list[StoredInstance]:
    """The objects with this patient ID that came to the learning title, each in the version to learn from."""
    return _best(_select(database, "patient_id = ? AND last_taught NOT NULL", patient_id), _to_learn_from)


def all_versions(database: Database, patient_id: str) -> list[StoredInstance]:
    """Every version of every object with this patient ID."""
    return _select(database, "patient_id = ?", patient_id)


def of_study(database: Database, study_uid: str) -> list[StoredInstance]:
    """Every version of every object with this Study Instance UID, of any patient."""
    return _select(database, "study_uid = ?", study_uid)


def read_by_earlier_release(database: Database, patient_id: str) -> list[StoredInstance]:
    """The versions with this patient ID that still have a file, and whose facts an earlier release read."""
    return _select(database, "patient_id = ? AND facts_version < ? AND file != ''", patient_id, facts.VERSION)


def replace_facts(database: Database, stored: StoredInstance, instance: Instance, owner: Patient | None = None) -> None:
    """Record a new reading of a version's file, if the version is still here. Only `owner` changes whose it is."""
    reason = stored.reason if instance.reason == stored.instance.reason else instance.reason
    database.run(
        """UPDATE instances SET kind = ?, study_uid = ?, accession = ?, reason = ?, facts = ?, facts_version = ?,
               patient_id = coalesce(?, patient_id), issuer = coalesce(?, issuer) WHERE version = ?""",
        *(instance.kind, instance.study_uid, instance.accession, reason, facts.encode(instance), facts.VERSION),
        *(owner and owner.id, owner and owner.issuer, stored.version),
    )


def owner_id(database: Database, version: str) -> str | None:
    """The patient ID under which a version is now recorded, if it is."""
    return database.value("SELECT patient_id FROM instances WHERE version = ?", version)


def has_patient(database: Database, patient_id: str) -> bool:
    return bool(database.run("SELECT 1 FROM instances WHERE patient_id = ? LIMIT 1", patient_id))


def taught_patient_ids(database: Database) -> list[str]:
    return database.column("SELECT DISTINCT patient_id FROM instances WHERE last_taught NOT NULL")


def is_taught(database: Database, study_uid: str) -> bool:
    """Whether any version of any object of a study came to the learning title."""
    return bool(database.run("SELECT 1 FROM instances WHERE study_uid = ? AND last_taught NOT NULL LIMIT 1", study_uid))


def has_file(database: Database, key: str) -> bool:
    return bool(database.run("SELECT 1 FROM instances WHERE key = ? AND file != ''", key))


def set_aside(database: Database, chosen: Iterable[str], reason: str, *, failed: bool) -> int:
    """Record why these versions are not used, and return how many changed. One that has failed keeps its reason."""
    sql = """UPDATE instances SET reason = ?1, failed = ?2
             WHERE version = ?3 AND NOT failed AND (reason, failed) != (?1, ?2)"""
    with database.transaction():
        changed = [version for version in chosen if database.change(sql, reason, failed, version)]
        for version in changed if failed else ():
            history.add_for_version(database, version, "failed", f"an object was set aside: {reason}")
    return len(changed)


def dismiss(database: Database, version: str) -> None:
    """Stop counting a failed version, until it is sent again."""
    database.run("UPDATE instances SET superseded = 1 WHERE version = ? AND failed", version)


def failed_versions(database: Database, short_key: str = "") -> list[StoredInstance]:
    """The versions that count as failed: all, or those whose key begins with these 12 characters."""
    return _select(database, "failed AND NOT superseded AND ? IN ('', substr(key, 1, 12))", short_key)


def reassign(database: Database, prior: Patient, surviving: Patient) -> None:
    """Give one patient's objects to another."""
    database.run(
        "UPDATE instances SET patient_id = ?, issuer = ? WHERE patient_id = ? AND issuer = ?",
        *(surviving.id, surviving.issuer, prior.id, prior.issuer),
    )


def _to_look_at(one: StoredInstance) -> tuple[bool, bool, bool, int]:
    return one.path is not None, not one.failed, one.has_content, one.last_sent


def _to_learn_from(one: StoredInstance) -> tuple[bool, bool, int]:
    return one.has_content, not one.failed, one.last_taught or 0


def _best(found: Iterable[StoredInstance], rank: Callable[[StoredInstance], tuple[int, ...]]) -> list[StoredInstance]:
    """The highest version of each object, in the order of the keys."""
    best = {(one.key, one.instance.patient.issuer): one for one in sorted(found, key=rank)}
    return [best[key] for key in sorted(best)]


def _select(database: Database, condition: str, *values: object) -> list[StoredInstance]:
    return [
        StoredInstance(
            version=row["version"],
            key=row["key"],
            digest=row["digest"],
            # A merge changes the columns and leaves the facts as they came.
            instance=replace(
                facts.decode(row["facts"], row["facts_version"]), patient=Patient(row["patient_id"], row["issuer"])
            ),
            path=database.layout.instances / row["file"] if row["file"] else None,
            peer=row["peer"],
            received=row["received"],
            last_sent=row["last_sent"],
            last_taught=row["last_taught"],
            reason=row["reason"],
            failed=bool(row["failed"]),
        )
        for row in database.run(f"SELECT * FROM instances WHERE {condition}", *values)
    ]
