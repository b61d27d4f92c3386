"""What learning made of each report and drawing: a case, or nothing and why."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from likecase.cases import Patient
from likecase.storage.database import Database
from likecase.storage.table import Table

TAUGHT = "taught"

TABLES = (
    Table(
        name="uses",
        columns="""
            version TEXT PRIMARY KEY REFERENCES instances ON DELETE CASCADE,
            what TEXT NOT NULL, exam_uid TEXT NOT NULL, outcome TEXT NOT NULL, reason TEXT NOT NULL
        """,
        removed_by={},  # A row goes with its object.
    ),
)


@dataclass(frozen=True)
class Use:
    version: str
    what: Literal["reports", "drawings"]
    exam_uid: str
    """The study that it was joined to, if any."""
    outcome: str
    """`TAUGHT`, or the key of the reason."""
    reason: str


def put(database: Database, patient_id: str, uses: Iterable[Use]) -> None:
    """Store these in place of all under a patient ID."""
    with database.transaction():
        before, now = set(_select(database, "patient_id = ?", patient_id)), set(uses)
        for use in before - now:
            database.run("DELETE FROM uses WHERE version = ?", use.version)
        for use in now - before:
            database.insert("uses", "REPLACE", **asdict(use))


def of_study(database: Database, patient: Patient, study_uid: str, accession: str = "") -> list[Use]:
    """What became of one study's reports and drawings."""
    return _select(
        database,
        """patient_id = ?1 AND (issuer IN (?2, '') OR ?2 = '')
           AND (?3 != '' AND ?3 IN (study_uid, exam_uid) OR ?4 != '' AND accession = ?4)""",
        *(patient.id, patient.issuer, study_uid, accession),
    )


def _select(database: Database, condition: str, *values: object) -> list[Use]:
    sql = f"SELECT uses.* FROM instances JOIN uses USING (version) WHERE {condition} ORDER BY last_sent"
    return database.select(Use, sql, *values)
