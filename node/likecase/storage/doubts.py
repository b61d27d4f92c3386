"""The review queue: claims that the evidence leaves open, and what staff have decided of them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from likecase.cases import Box, Patient
from likecase.storage.database import Database
from likecase.storage.table import ErasedCase, ErasedInstance, ErasedPatient, ErasedStudy, Expired, Table

_OPEN = "accepted IS NULL"

TABLES = (
    Table(
        name="doubts",
        columns="""
            id INTEGER PRIMARY KEY AUTOINCREMENT, raised REAL NOT NULL,
            kind TEXT NOT NULL, patient_id TEXT NOT NULL, issuer TEXT NOT NULL, study_uid TEXT NOT NULL,
            image_uid TEXT NOT NULL, frame INTEGER NOT NULL, x REAL, y REAL, width REAL, height REAL,
            case_id TEXT NOT NULL, location TEXT NOT NULL,
            claim TEXT NOT NULL, question TEXT NOT NULL, reason TEXT NOT NULL,
            sentence TEXT NOT NULL,      -- emptied by the decision, as is the picture
            accepted INTEGER,            -- NULL while it is open
            picture BLOB NOT NULL
        """,
        indexes={
            "doubts_by_patient": "(patient_id)",
            "doubts_by_case": "(case_id)",
            "doubts_open": f"(id) WHERE {_OPEN}",
        },
        removed_by={
            ErasedPatient: "patient_id = :patient_id AND issuer = :issuer",
            ErasedStudy: "patient_id = :patient_id AND study_uid = :study_uid AND issuer IN (:issuer, '')",
            ErasedCase: "kind = :kind AND case_id = :case_id",
            # Any of them may quote the object. Those that still hold are raised again.
            ErasedInstance: f"patient_id = :patient_id AND {_OPEN}",
            Expired: f"{_OPEN} AND raised < :cutoff",
        },
    ),
)


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """A claim about a drawing or a case, which is learnt only if a person accepts it."""

    kind: str
    patient: Patient
    study_uid: str = ""
    image_uid: str = ""
    frame: int = 0
    box: Box | None = None
    """Where on that image it lies. Without them, the doubt is about the stored case."""
    case_id: str
    """The ID that its case has, or would have."""
    location: str = ""
    """Its side, view and day in words."""
    claim: str = ""
    """The key of what is claimed. Decisions hang on it, so it never changes."""
    question: str
    """The claim as a question to answer with yes or no."""
    reason: str = ""
    sentence: str = ""
    """The report's words that bear on it."""

    @property
    def subject(self) -> tuple[str, str, str, int]:
        return self.kind, self.claim, self.image_uid or self.case_id, self.frame


@dataclass(frozen=True)
class StoredDoubt:
    id: int
    doubt: Doubt
    accepted: bool | None
    """None while it is open."""


def add(database: Database, doubt: Doubt, picture: bytes) -> None:
    """Queue a doubt with a JPEG of what it is about."""
    database.insert("doubts", **_columns(doubt), raised=database.clock.now(), picture=picture)


def revise(database: Database, doubt_id: int, doubt: Doubt) -> None:
    """Give an open doubt its present patient, box and words."""
    columns = _columns(doubt)
    changes = ", ".join(f"{name} = :{name}" for name in columns)
    database.run(f"UPDATE doubts SET {changes} WHERE id = :id AND {_OPEN}", id=doubt_id, **columns)


def drop(database: Database, doubt_id: int) -> None:
    """Take a doubt out of the queue, unless it has just been decided."""
    database.run(f"DELETE FROM doubts WHERE id = ? AND {_OPEN}", doubt_id)


def decide(database: Database, doubt_id: int, accepted: bool) -> None:
    """Record a decision, in place of any earlier one."""
    database.run("UPDATE doubts SET accepted = ?, sentence = '', picture = x'' WHERE id = ?", accepted, doubt_id)


def by_id(database: Database, doubt_id: int) -> StoredDoubt | None:
    return next(iter(_select(database, "id = ?", doubt_id)), None) if 0 < doubt_id < 2**63 else None


def of_patients(database: Database, patient_ids: Iterable[str]) -> list[StoredDoubt]:
    """The open and the decided doubts under these patient IDs."""
    return [one for patient_id in patient_ids for one in _select(database, "patient_id = ? ORDER BY id", patient_id)]


def of_study(database: Database, study_uid: str) -> list[StoredDoubt]:
    """The open and the decided doubts in a study, of any patient."""
    return _select(database, "study_uid = ?", study_uid)


def waiting(database: Database, after: int = 0, most: int = -1) -> list[StoredDoubt]:
    """The open doubts with an ID above `after`, oldest first."""
    return _select(database, f"{_OPEN} AND id > ? ORDER BY id LIMIT ?", after, most)


def count_waiting(database: Database) -> int:
    return database.value(f"SELECT count(*) FROM doubts WHERE {_OPEN}")


def picture(database: Database, doubt_id: int) -> bytes:
    """An open doubt's JPEG. It is empty if there is none."""
    return database.value("SELECT picture FROM doubts WHERE id = ?", doubt_id) or b""


_WORDS = ("kind", "study_uid", "image_uid", "case_id", "location", "claim", "question", "reason", "sentence")


def _columns(doubt: Doubt) -> dict[str, object]:
    whose = {"patient_id": doubt.patient.id, "issuer": doubt.patient.issuer, "frame": doubt.frame}
    return {**{name: str(getattr(doubt, name)) for name in _WORDS}, **whose, **(asdict(doubt.box) if doubt.box else {})}


def _select(database: Database, condition: str, *values: object) -> list[StoredDoubt]:
    columns = f"id, accepted, patient_id, issuer, frame, x, y, width, height, {', '.join(_WORDS)}"
    return [
        StoredDoubt(
            row["id"],
            Doubt(
                patient=Patient(row["patient_id"], row["issuer"]),
                frame=row["frame"],
                box=None if row["x"] is None else Box(row["x"], row["y"], row["width"], row["height"]),
                **{name: row[name] for name in _WORDS},
            ),
            None if row["accepted"] is None else bool(row["accepted"]),
        )
        for row in database.run(f"SELECT {columns} FROM doubts WHERE {condition}", *values)
    ]
