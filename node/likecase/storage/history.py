"""What has happened to each study since its objects came. Rows are only ever added, until erasure or retention."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Literal

from likecase.storage.database import Database
from likecase.storage.table import (
    ErasedInstance,
    ErasedPatient,
    ErasedPatientId,
    ErasedStudy,
    Expired,
    ExpiredPatientId,
    Table,
)

TABLES = (
    Table(
        name="history",
        columns="""
            id INTEGER PRIMARY KEY, time REAL NOT NULL,
            patient_id TEXT NOT NULL, issuer TEXT NOT NULL,
            study TEXT NOT NULL,         -- its UID, or else the key of the object that names none
            event TEXT NOT NULL, who TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL
        """,
        indexes={"history_by_study": "(study)", "history_by_patient": "(patient_id)"},
        removed_by={
            ErasedInstance: "study = :key",
            ErasedStudy: "patient_id = :patient_id AND study = :study_uid AND (issuer = '' OR :issuer IN ('', issuer))",
            ErasedPatient: "patient_id = :patient_id AND issuer = :issuer",
            ErasedPatientId: "patient_id = :patient_id",
            Expired: "time < :cutoff",
            ExpiredPatientId: "patient_id = :patient_id AND patient_id != ''",
        },
    ),
)

EventName = Literal[
    "learnt", "changed", "removed", "corrected", "answered", "repeated", "not sent",
    "delivered", "undelivered", "failed", "retried", "dismissed", "erased",
]  # fmt: skip


@dataclass(frozen=True)
class StudyName:
    """Whose study an event belongs to."""

    patient_id: str
    issuer: str
    study: str


@dataclass(frozen=True)
class Event:
    time: float
    event: EventName
    who: str
    """A peer or a user, if one took part."""
    subject: str
    """The ID of an answer, or the reference of one of the study's own cases."""
    detail: str
    """It never names another patient or her case."""


def add(
    database: Database, name: StudyName, event: EventName, detail: str, *, who: str = "", subject: str = ""
) -> None:
    """Add an event to a study's history, unless the study has been erased meanwhile."""
    database.run(
        """INSERT INTO history (time, patient_id, issuer, study, event, who, subject, detail)
           SELECT :time, :patient_id, :issuer, :study, :event, :who, :subject, :detail WHERE :study != '' AND (
               EXISTS (SELECT 1 FROM instances WHERE study_uid = :study AND +patient_id = :patient_id)
               OR EXISTS (SELECT 1 FROM instances WHERE key = :study)
               OR EXISTS (SELECT 1 FROM answers WHERE study_uid = :study AND +patient_id = :patient_id))""",
        **asdict(name),
        **asdict(Event(database.clock.now(), event, who, subject, detail)),
    )


def add_for_answer(database: Database, answer_id: str, event: EventName, detail: str, who: str = "") -> None:
    """Add an event to the history of the study that an answer lies in."""
    sql = "SELECT patient_id, issuer, study_uid AS study FROM answers WHERE id = ?"
    for name in database.select(StudyName, sql, answer_id):
        add(database, name, event, detail, who=who, subject=answer_id)


def add_for_version(database: Database, version: str, event: EventName, detail: str, who: str = "") -> None:
    """Add an event to the history of the study that a version of an object belongs to."""
    sql = "SELECT patient_id, issuer, iif(study_uid = '', key, study_uid) AS study FROM instances WHERE version = ?"
    for name in database.select(StudyName, sql, version):
        add(database, name, event, detail, who=who)


def of_study(database: Database, studies: Collection[str], patient_ids: Collection[str]) -> list[Event]:
    """The events under any of a study's names and its patient's IDs, oldest first."""
    rows = [row for study in studies for row in database.run("SELECT * FROM history WHERE study = ?", study)]
    hers = sorted((row for row in rows if row["patient_id"] in patient_ids), key=lambda row: row["id"])
    return [Event(row["time"], row["event"], row["who"], row["subject"], row["detail"]) for row in hers]
