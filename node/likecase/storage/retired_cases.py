"""The cases that have left the library, so that one which returns has its reference and its corrections again."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from likecase.cases import Box, Patient
from likecase.storage.database import Database
from likecase.storage.table import ErasedCase, ExpiredPatientId, Table

TABLES = (
    Table(
        name="retired_cases",
        columns="""
            kind TEXT NOT NULL, case_id TEXT NOT NULL, reference TEXT NOT NULL,
            patient_id TEXT NOT NULL, issuer TEXT NOT NULL, study_uid TEXT NOT NULL,
            image_uid TEXT NOT NULL,     -- with the box, where it was drawn; empty if it was not
            x REAL, y REAL, width REAL, height REAL,
            PRIMARY KEY (kind, case_id)
        """,
        indexes={"retired_cases_by_patient": "(patient_id)", "retired_cases_by_study": "(study_uid)"},
        removed_by={
            ErasedCase: "kind = :kind AND case_id = :case_id",
            ExpiredPatientId: """patient_id = :patient_id
                                 AND (kind, case_id) NOT IN (SELECT kind, case_id FROM corrections)""",
        },
    ),
)


@dataclass(frozen=True, kw_only=True)
class CaseIdentity:
    """What tells a case from every other."""

    kind: str
    case_id: str
    reference: str
    patient: Patient
    study_uid: str
    place: tuple[str, Box] | None = None
    """The UID of the image that it was drawn on, and the box."""


def put(database: Database, cases: Iterable[CaseIdentity]) -> None:
    with database.transaction():
        for case in cases:
            database.insert(
                *("retired_cases", "REPLACE"),
                kind=case.kind,
                case_id=case.case_id,
                reference=case.reference,
                patient_id=case.patient.id,
                issuer=case.patient.issuer,
                study_uid=case.study_uid,
                image_uid=case.place[0] if case.place else "",
                **(asdict(case.place[1]) if case.place else {}),
            )


def of_patients(database: Database, patient_ids: Iterable[str]) -> list[CaseIdentity]:
    """The retired cases under these patient IDs, whatever the issuer."""
    return [case for patient_id in patient_ids for case in _select(database, "patient_id = ?", patient_id)]


def of_study(database: Database, study_uid: str) -> list[CaseIdentity]:
    return _select(database, "study_uid = ?", study_uid)


def _select(database: Database, condition: str, *values: object) -> list[CaseIdentity]:
    return [
        CaseIdentity(
            kind=row["kind"],
            case_id=row["case_id"],
            reference=row["reference"],
            patient=Patient(row["patient_id"], row["issuer"]),
            study_uid=row["study_uid"],
            place=(row["image_uid"], Box(row["x"], row["y"], row["width"], row["height"]))
            if row["image_uid"]
            else None,
        )
        for row in database.run(f"SELECT * FROM retired_cases WHERE {condition}", *values)
    ]
