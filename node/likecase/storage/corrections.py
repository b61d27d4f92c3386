"""What staff have corrected of cases. It holds whenever their evidence is learnt from again."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from likecase.storage.database import Database
from likecase.storage.table import ErasedCase, ErasedPatientId, Table

TABLES = (
    Table(
        name="corrections",
        columns="""
            patient_id TEXT NOT NULL, kind TEXT NOT NULL, case_id TEXT NOT NULL,
            label TEXT,                  -- NULL withdraws the case
            pathology TEXT NOT NULL DEFAULT '',
            PRIMARY KEY (kind, case_id)
        """,
        indexes={"corrections_by_patient": "(patient_id)"},
        removed_by={
            ErasedCase: "kind = :kind AND case_id = :case_id",
            ErasedPatientId: """patient_id = :patient_id AND NOT :has_cases
                                AND (kind, case_id) NOT IN (SELECT kind, case_id FROM retired_cases)""",
        },
    ),
)


@dataclass(frozen=True)
class Correction:
    patient_id: str
    """The ID that the patient had when the correction was made."""
    kind: str
    case_id: str
    label: str | None
    """None withdraws the case, and an empty one leaves its label to the evidence."""
    pathology: str = ""
    """What staff have stated of its pathology, if anything."""


def put(database: Database, correction: Correction) -> None:
    """Store a correction, in place of any earlier one of its case."""
    database.insert("corrections", "REPLACE", **asdict(correction))


def of_case(database: Database, kind: str, case_id: str) -> Correction | None:
    sql = "SELECT * FROM corrections WHERE kind = ? AND case_id = ?"
    return next(iter(database.select(Correction, sql, kind, case_id)), None)


def of_patients(database: Database, patient_ids: Iterable[str]) -> list[Correction]:
    sql = "SELECT * FROM corrections WHERE patient_id = ?"
    return [correction for patient_id in patient_ids for correction in database.select(Correction, sql, patient_id)]
