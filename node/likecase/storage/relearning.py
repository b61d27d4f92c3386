"""The rules that the cases were learnt by, and the patients who must be learnt from again since those changed."""

from likecase.storage import jobs
from likecase.storage.database import Database
from likecase.storage.table import ErasedPatientId, ExpiredPatientId, Table

TABLES = (
    Table(name="rules", columns="id INTEGER PRIMARY KEY, name TEXT NOT NULL", removed_by={}),  # It names nobody.
    Table(
        name="relearning",
        columns="patient_id TEXT PRIMARY KEY",
        removed_by={ErasedPatientId: "patient_id = :patient_id", ExpiredPatientId: "patient_id = :patient_id"},
    ),
)

BATCH = 20


def note_first_rules(database: Database, rules: str) -> None:
    """Record the rules of a home that has learnt by no others."""
    database.insert("rules", "IGNORE", id=1, name=rules)


def adopt(database: Database, rules: str) -> int:
    """If these are not the rules that were last used, list every patient to be learnt from again. Returns how many."""
    with database.transaction():
        if not database.change("UPDATE rules SET name = ?1 WHERE name != ?1", rules):
            return 0
        return database.change(
            """INSERT OR REPLACE INTO relearning
               SELECT patient_id FROM instances WHERE last_taught NOT NULL UNION SELECT patient_id FROM biopsies"""
        )


def queue_some(database: Database) -> bool:
    """Queue a few listed patients if no learning is due, so that what is new goes first. Returns whether it did."""
    if not database.value("SELECT 1 FROM relearning LIMIT 1") or jobs.count_due(database, "learn"):
        return False
    with database.transaction():
        for patient_id in database.column("SELECT patient_id FROM relearning LIMIT ?", BATCH):
            jobs.schedule(database, jobs.LearnPatient(patient_id))
            database.run("DELETE FROM relearning WHERE patient_id = ?", patient_id)
    return True
