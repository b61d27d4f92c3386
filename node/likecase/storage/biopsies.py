"""The biopsy results that were imported from tables."""

from collections.abc import Iterable
from dataclasses import replace

from likecase.cases import Biopsy, Pathology, Patient
from likecase.storage.database import Database
from likecase.storage.table import ErasedPatient, Table

TABLES = (
    Table(
        name="biopsies",
        columns="""
            patient_id TEXT NOT NULL, issuer TEXT NOT NULL, laterality TEXT NOT NULL, pathology TEXT NOT NULL,
            date TEXT NOT NULL,
            PRIMARY KEY (patient_id, issuer, laterality, date)
        """,
        removed_by={ErasedPatient: "patient_id = :patient_id AND issuer = :issuer"},
    ),
)


def put(database: Database, biopsy: Biopsy) -> Pathology | None:
    """Store a result in place of any for the same patient, side and date. Returns the earlier one's pathology."""
    key = {
        "patient_id": biopsy.patient.id,
        "issuer": biopsy.patient.issuer,
        "laterality": biopsy.laterality,
        "date": biopsy.date,
    }
    sql = "SELECT pathology FROM biopsies WHERE (patient_id, issuer, laterality, date) = (?, ?, ?, ?)"
    with database.transaction():
        if (earlier := database.value(sql, *key.values())) != biopsy.pathology:
            database.insert("biopsies", "REPLACE", pathology=biopsy.pathology, **key)
    return earlier


def of_patients(database: Database, patient_ids: Iterable[str]) -> list[Biopsy]:
    """The results under these patient IDs, whatever the issuer."""
    return [
        Biopsy(Patient(row["patient_id"], row["issuer"]), row["laterality"], row["pathology"], row["date"])
        for patient_id in patient_ids
        for row in database.run("SELECT * FROM biopsies WHERE patient_id = ?", patient_id)
    ]


def reassign(database: Database, prior: Patient, surviving: Patient) -> None:
    """Give one patient's results to another. Two that differ for one side and date leave the result unknown."""
    with database.transaction():
        for biopsy in of_patients(database, [prior.id]):
            moved = replace(biopsy, patient=surviving)
            if biopsy.patient == prior and put(database, moved) not in (None, biopsy.pathology):
                put(database, replace(moved, pathology=""))
        database.run("DELETE FROM biopsies WHERE patient_id = ? AND issuer = ?", prior.id, prior.issuer)
