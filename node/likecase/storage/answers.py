"""The answers that are kept until retention, and the regions that the node proposed in them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from likecase.cases import Box
from likecase.storage.database import Database
from likecase.storage.table import (
    ErasedInstance,
    ErasedPatient,
    ErasedPatientId,
    ErasedStudy,
    Expired,
    ExpiredPatientId,
    FileColumn,
    Table,
)

TABLES = (
    Table(
        name="answers",
        columns="""
            id TEXT PRIMARY KEY, question TEXT NOT NULL, content TEXT NOT NULL,
            peer TEXT NOT NULL, patient_id TEXT NOT NULL, study_uid TEXT NOT NULL,
            created REAL NOT NULL, voted INTEGER NOT NULL, summary TEXT NOT NULL,
            cited TEXT NOT NULL,         -- the references of the cases that it shows
            issuer TEXT NOT NULL DEFAULT ''
        """,
        indexes={
            "answers_by_question": "(question)",
            "answers_by_study": "(study_uid)",
            "answers_by_patient": "(patient_id)",
        },
        removed_by={
            ErasedStudy: """patient_id = :patient_id AND study_uid = :study_uid
                            AND (issuer = '' OR :issuer IN ('', issuer))""",
            # An answer may outlast the objects that asked for it, or these may have moved to another study.
            ErasedPatient: "patient_id = :patient_id AND issuer = :issuer",
            ErasedPatientId: "patient_id = :patient_id AND issuer = ''",
            Expired: "created < :cutoff AND id NOT IN (SELECT answer FROM deliveries WHERE state = 'queued')",
        },
        files=FileColumn("id", lambda layout: layout.answers),
    ),
    Table(
        name="proposals",
        columns="""
            patient_id TEXT NOT NULL, image_uid TEXT NOT NULL, x REAL, y REAL, width REAL, height REAL,
            PRIMARY KEY (patient_id, image_uid, x, y, width, height)
        """,
        removed_by={
            ErasedInstance: "patient_id = :patient_id AND image_uid = :uid",
            ErasedPatientId: "patient_id = :patient_id",
            ExpiredPatientId: "patient_id = :patient_id",
        },
    ),
)


@dataclass(frozen=True, kw_only=True)
class StoredAnswer:
    id: str
    """It also names the folder of the answer's objects."""
    question: str
    """A digest of who asked with which objects."""
    content: str
    """A digest of what the answer says."""
    peer: str
    patient_id: str
    issuer: str
    study_uid: str
    created: float
    voted: bool
    summary: str
    cited: tuple[str, ...]
    """The references of the cases that it shows."""


def add(database: Database, answer: StoredAnswer) -> None:
    database.insert("answers", **(asdict(answer) | {"cited": " ".join(answer.cited)}))


def by_id(database: Database, answer_id: str) -> StoredAnswer | None:
    return next(iter(_select(database, "id = ?", answer_id)), None)


def to_question(database: Database, question: str) -> list[StoredAnswer]:
    """The answers that were given to one question, latest first."""
    return _select(database, "question = ?", question)


def of_study(database: Database, study_uid: str, patient_ids: Collection[str]) -> list[StoredAnswer]:
    """The answers in a study, under any of these patient IDs, latest first."""
    return [answer for answer in _select(database, "study_uid = ?", study_uid) if answer.patient_id in patient_ids]


def citing(database: Database, references: Collection[str]) -> list[str]:
    """The IDs of the answers that show any of these cases."""
    wanted = set(references)
    rows = database.run("SELECT id, cited FROM answers") if wanted else []
    return [row["id"] for row in rows if not wanted.isdisjoint(row["cited"].split())]


def delete(database: Database, answer_id: str) -> Path:
    """Delete an answer's row and its deliveries. Returns its folder, still to be deleted."""
    database.run("DELETE FROM answers WHERE id = ?", answer_id)
    return database.layout.answers / answer_id


def add_proposal(database: Database, patient_id: str, image_uid: str, box: Box) -> None:
    """Remember a region that the node proposed, so that it is known again if a viewer saves it."""
    sides = {name: float(value) for name, value in asdict(box).items()}
    database.insert("proposals", "REPLACE", patient_id=patient_id, image_uid=image_uid, **sides)


def proposals(database: Database, patient_ids: Iterable[str]) -> dict[str, list[Box]]:
    """The regions proposed for these patient IDs, by image UID."""
    found = defaultdict(list)
    for patient_id in patient_ids:
        for row in database.run("SELECT * FROM proposals WHERE patient_id = ?", patient_id):
            found[row["image_uid"]].append(Box(row["x"], row["y"], row["width"], row["height"]))
    return dict(found)


def _select(database: Database, condition: str, *values: object) -> list[StoredAnswer]:
    return [
        StoredAnswer(**{**row, "voted": bool(row["voted"]), "cited": tuple(row["cited"].split())})
        for row in database.run(f"SELECT * FROM answers WHERE {condition} ORDER BY created DESC", *values)
    ]
