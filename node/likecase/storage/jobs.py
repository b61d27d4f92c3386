"""The durable queue. There is one job for a subject, and every job can be run again safely."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import msgspec

from likecase.cases import Patient
from likecase.storage.database import Database
from likecase.storage.table import ErasedInstance, ErasedPatientId, ExpiredPatientId, Table

TABLES = (
    Table(
        name="jobs",
        columns="""
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            kind TEXT NOT NULL, subject TEXT NOT NULL, patient_id TEXT NOT NULL,
            state TEXT NOT NULL,         -- queued, parked or failed
            due REAL NOT NULL, revision INTEGER NOT NULL, attempts INTEGER NOT NULL, reason TEXT NOT NULL,
            UNIQUE (kind, subject)
        """,
        indexes={
            "jobs_by_due": "(kind, due) WHERE state != 'failed'",
            "jobs_by_state": "(state)",
            "jobs_by_patient": "(patient_id)",
        },
        removed_by={
            ErasedInstance: "patient_id = :patient_id AND kind IN ('fetch', 'answer')",
            ErasedPatientId: "patient_id = :patient_id",
            ExpiredPatientId: "patient_id = :patient_id AND patient_id != '' AND state != 'queued'",
        },
    ),
)

NO_QUEUED_JOB = "patient_id NOT IN (SELECT patient_id FROM jobs WHERE state = 'queued')"
"""A condition for other tables: no job that is queued may still need the row."""

JobKind = Literal["answer", "learn", "train", "fetch", "erase"]


@dataclass(frozen=True)
class LearnPatient:
    """Bring the cases under one patient ID in line with the evidence."""

    kind: ClassVar[JobKind] = "learn"
    patient_id: str


@dataclass(frozen=True)
class TrainKind:
    """Train a new generation for one kind of case, if one is due."""

    kind: ClassVar[JobKind] = "train"
    patient_id: ClassVar[str] = ""
    case_kind: str


@dataclass(frozen=True)
class AnswerStudy:
    """Answer what one peer has asked about one study."""

    kind: ClassVar[JobKind] = "answer"
    peer: str
    patient_id: str
    study_uid: str


@dataclass(frozen=True)
class FetchImages:
    """Fetch some images of one series from a peer."""

    kind: ClassVar[JobKind] = "fetch"
    peer: str
    study_uid: str
    series_uid: str
    uids: tuple[str, ...]
    patient_id: str = field(default="", compare=False)


@dataclass(frozen=True)
class FinishErasure:
    """Erase the cases of these patients and studies, whose objects are already gone, and then scrub the files."""

    kind: ClassVar[JobKind] = "erase"
    patient_id: ClassVar[str] = ""
    patients: tuple[Patient, ...] = ()
    studies: tuple[tuple[Patient, str], ...] = ()
    """Each with its patient, since another's study may bear the same UID."""
    merged: Patient | None = None
    """Another ID of an erased patient, which a merge has revealed. Its erasure is still to begin."""

    @property
    def patient_ids(self) -> set[str]:
        return {patient.id for patient in (*self.patients, *(patient for patient, _ in self.studies))}


Subject = LearnPatient | TrainKind | AnswerStudy | FetchImages | FinishErasure


@dataclass(frozen=True)
class Job:
    id: int
    subject: Subject
    revision: int
    """It rises each time the job is scheduled, so that a run cannot settle what was asked for after it began."""
    attempts: int
    due: float


@dataclass(frozen=True)
class Retry:
    """The job is not done, and runs again after `seconds`."""

    reason: str
    seconds: float = math.inf
    parked: bool = False
    """Whether it waits on the world, and so does not count as pending."""
    attempted: bool = False
    """Whether this run counts among the job's attempts."""


GAVE_WAY = Retry("a request goes first", 0)


@dataclass(frozen=True)
class Failure:
    """The job cannot be done until staff retry it."""

    reason: str


def schedule(database: Database, subject: Subject, *, seconds: float = 0) -> None:
    """Queue a job, or start its wait anew. If it is running, it will run once more."""
    database.run(
        """INSERT INTO jobs (kind, subject, patient_id, due, state, revision, attempts, reason)
           VALUES (?, ?, ?, ?, 'queued', 0, 0, '') ON CONFLICT (kind, subject) DO UPDATE
           SET state = 'queued', due = excluded.due, revision = revision + 1, attempts = 0, reason = ''""",
        *(subject.kind, _encode(subject), subject.patient_id, database.clock.now() + seconds),
    )


def find(database: Database, subject: Subject) -> Job | None:
    return next(iter(_select(database, "kind = ? AND subject = ?", subject.kind, _encode(subject))), None)


def by_id(database: Database, job_id: int) -> Job | None:
    return next(iter(_select(database, "id = ?", job_id)), None)


def failed(database: Database, job_id: str = "") -> list[Job]:
    """All failed jobs, or the one with this ID."""
    return _select(database, "state = 'failed' AND ? IN ('', CAST(id AS TEXT))", job_id)


def earliest(database: Database, kind: JobKind, running: Collection[int] = ()) -> Job | None:
    """The job of a kind that is due first, among those that are not running."""
    found = _select(database, "kind = ? AND state != 'failed' ORDER BY due LIMIT ?", kind, len(running) + 1)
    return next((job for job in found if job.id not in running), None)


def of_kind(database: Database, kind: JobKind) -> list[Job]:
    """Every job of a kind, in any state, oldest first."""
    return _select(database, "kind = ? ORDER BY id", kind)


def oldest_parked(database: Database, kind: JobKind) -> Job | None:
    return next(iter(_select(database, "kind = ? AND state = 'parked' ORDER BY id LIMIT 1", kind)), None)


def count_due(database: Database, *kinds: JobKind, within: float = 0) -> int:
    """How many queued jobs of these kinds are due now, or `within` some seconds."""
    sql = "SELECT count(*) FROM jobs WHERE kind = ? AND state = 'queued' AND due <= ?"
    with database.snapshot():
        return sum(database.value(sql, kind, database.clock.now() + within) for kind in kinds)


def is_another_ready(database: Database, subject: Subject) -> bool:
    """Whether another job of this one's kind is due, and has not merely been cut short for others."""
    sql = "SELECT 1 FROM jobs WHERE kind = ? AND state != 'failed' AND due <= ? AND subject != ? AND reason != ?"
    return bool(database.run(sql, subject.kind, database.clock.now(), _encode(subject), GAVE_WAY.reason))


def settle(database: Database, job: Job, outcome: Retry | Failure | None) -> None:
    """Record how a run ended, unless the job was scheduled again meanwhile. With no outcome, it is done."""
    if outcome is None:
        database.run("DELETE FROM jobs WHERE id = ? AND revision = ?", job.id, job.revision)
        return
    retry = outcome if isinstance(outcome, Retry) else Retry(outcome.reason)
    state = "failed" if isinstance(outcome, Failure) else "parked" if retry.parked else "queued"
    database.run(
        "UPDATE jobs SET state = ?, reason = ?, due = ?, attempts = attempts + ? WHERE id = ? AND revision = ?",
        *(state, retry.reason, database.clock.now() + retry.seconds, retry.attempted, job.id, job.revision),
    )


def hurry(database: Database, kind: JobKind) -> None:
    """Make the queued jobs of a kind due now, but for those that have run and chosen to wait."""
    database.run("UPDATE jobs SET due = 0 WHERE kind = ? AND state = 'queued' AND reason = ''", kind)


def restart_waits(database: Database, kind: JobKind, seconds: float) -> None:
    """Make every queued job of a kind due `seconds` from now."""
    database.run("UPDATE jobs SET due = ? WHERE kind = ? AND state = 'queued'", database.clock.now() + seconds, kind)


def follow_clock(database: Database, step: float) -> None:
    """Keep every wait as long as it was, after the clock has stepped back by so many seconds."""
    database.run("UPDATE jobs SET due = due - ? WHERE state != 'failed'", step)


def retry_failed(database: Database, job_id: str = "") -> int:
    """Queue again all failed jobs, or the one with this ID. Returns how many there were."""
    return database.change(
        """UPDATE jobs SET state = 'queued', due = 0, attempts = 0, revision = revision + 1
           WHERE state = 'failed' AND ? IN ('', CAST(id AS TEXT))""",
        job_id,
    )


def _select(database: Database, condition: str, *values: object) -> list[Job]:
    return [
        Job(
            row["id"],
            _decode(row["kind"], row["subject"], row["patient_id"]),
            row["revision"],
            row["attempts"],
            row["due"],
        )
        for row in database.run(f"SELECT * FROM jobs WHERE {condition}", *values)
    ]


def _encode(subject: Subject) -> str:
    match subject:
        case LearnPatient(text) | TrainKind(text):
            return text
        case AnswerStudy():
            return json.dumps([subject.peer, subject.patient_id, subject.study_uid])
        case FetchImages():
            return json.dumps([subject.peer, subject.study_uid, subject.series_uid, subject.uids])
        case FinishErasure():
            return msgspec.json.encode(subject).decode()


def _decode(kind: JobKind, text: str, patient_id: str) -> Subject:
    if kind == "erase":
        return msgspec.json.decode(text, type=FinishErasure)
    if kind == "answer":
        return AnswerStudy(*json.loads(text))
    if kind == "fetch":
        peer, study_uid, series_uid, uids = json.loads(text)
        return FetchImages(peer, study_uid, series_uid, tuple(uids), patient_id)
    return LearnPatient(text) if kind == "learn" else TrainKind(text)
