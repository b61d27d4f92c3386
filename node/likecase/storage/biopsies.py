"""The biopsy results that were imported from tables."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from sqlite3 import Row

from likecase.cases import Biopsy, Patient
from likecase.storage.database import Database
from likecase.storage.table import ErasedPatient, Table

TABLES = (
    Table(
        name="biopsies",
        columns="""
            patient_id TEXT NOT NULL, issuer TEXT NOT NULL, laterality TEXT NOT NULL, pathology TEXT NOT NULL,
            date TEXT NOT NULL, certainty TEXT NOT NULL DEFAULT '',
            PRIMARY KEY (patient_id, issuer, laterality, date)
        """,
        removed_by={ErasedPatient: "patient_id = :patient_id AND issuer = :issuer"},
    ),
)


def put(database: Database, biopsy: Biopsy) -> Biopsy | None:
    """Store a result in place of any for the same patient, side and date. Returns that earlier one."""
    key = {
        "patient_id": biopsy.patient.id,
        "issuer": biopsy.patient.issuer,
        "laterality": biopsy.laterality,
        "date": biopsy.date,
    }
    sql = "SELECT * FROM biopsies WHERE (patient_id, issuer, laterality, date) = (?, ?, ?, ?)"
    with database.transaction():
        if (earlier := next(map(_biopsy, database.run(sql, *key.values())), None)) != biopsy:
            database.insert("biopsies", "REPLACE", pathology=biopsy.pathology, certainty=biopsy.certainty, **key)
    return earlier


def of_patients(database: Database, patient_ids: Iterable[str]) -> list[Biopsy]:
    """The results under these patient IDs, whatever the issuer."""
    sql = "SELECT * FROM biopsies WHERE patient_id = ?"
    return [_biopsy(row) for patient_id in patient_ids for row in database.run(sql, patient_id)]


def _biopsy(row: Row) -> Biopsy:
    patient = Patient(row["patient_id"], row["issuer"])
    return Biopsy(patient, row["laterality"], row["pathology"], row["date"], row["certainty"])


def combined(same_day: Sequence[Biopsy]) -> Biopsy:
    """One result for several of one patient, side and date: the surest, and unknown if they differ."""
    surest = min(same_day, key=lambda one: one.certainty != "biopsy")
    # Two results for one breast and day are two lesions, and nothing says which is the drawn one.
    return replace(surest, pathology="") if len({one.pathology for one in same_day}) > 1 else surest


def reassign(database: Database, prior: Patient, surviving: Patient) -> None:
    """Give one patient's results to another. Two that differ for one side and date leave the result unknown."""
    with database.transaction():
        for biopsy in of_patients(database, [prior.id]):
            moved = replace(biopsy, patient=surviving)
            if biopsy.patient == prior and (earlier := put(database, moved)):
                put(database, combined([earlier, moved]))
        database.run("DELETE FROM biopsies WHERE patient_id = ? AND issuer = ?", prior.id, prior.issuer)
