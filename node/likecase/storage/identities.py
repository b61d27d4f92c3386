"""Patient IDs that were merged: who a patient is now, and who she has been."""

from likecase.cases import Merge, Patient
from likecase.storage import biopsies, instances, jobs
from likecase.storage.database import Database
from likecase.storage.table import Table

TABLES = (
    Table(
        name="merges",
        columns="""
            prior_id TEXT NOT NULL, prior_issuer TEXT NOT NULL, patient_id TEXT NOT NULL, issuer TEXT NOT NULL,
            PRIMARY KEY (prior_id, prior_issuer)
        """,
        indexes={"merges_by_survivor": "(patient_id)"},
        removed_by={},  # An erasure calls `unmerge` last, so that a run that was cut short still finds all her IDs.
    ),
)

_SAME_ISSUER = "(? IN ('', {0}) OR {0} = '')"


def current(database: Database, patient: Patient) -> Patient:
    """The identity that a patient has now."""
    sql = f"SELECT patient_id AS id, issuer FROM merges WHERE prior_id = ? AND {_SAME_ISSUER.format('prior_issuer')}"
    return next(iter(database.select(Patient, sql, patient.id, patient.issuer)), patient)


def all_of(database: Database, patient: Patient) -> list[Patient]:
    """A patient's current identity, followed by those that were merged into it."""
    patient = current(database, patient)
    sql = f"""SELECT prior_id AS id, prior_issuer AS issuer FROM merges
              WHERE patient_id = ? AND {_SAME_ISSUER.format("merges.issuer")}"""
    return [patient, *database.select(Patient, sql, patient.id, patient.issuer)]


def merged_issuers(database: Database, patient_id: str) -> set[str]:
    """The issuers under which this ID was merged into another."""
    return set(database.column("SELECT prior_issuer FROM merges WHERE prior_id = ?1 AND patient_id != ?1", patient_id))


def merge(database: Database, event: Merge) -> None:
    """Give the prior patient's records to the surviving one. Learning then does the same for her cases."""
    prior, surviving = event.prior, event.surviving
    with database.transaction():
        if current(database, surviving).may_be(prior):  # An earlier merge the other way round.
            database.run("DELETE FROM merges WHERE prior_id = ? AND patient_id = ?", surviving.id, prior.id)
        surviving = current(database, surviving)
        if prior.may_be(surviving):
            return
        instances.reassign(database, prior, surviving)
        biopsies.reassign(database, prior, surviving)
        database.run(
            f"UPDATE merges SET patient_id = ?, issuer = ? WHERE patient_id = ? AND {_SAME_ISSUER.format('issuer')}",
            *(surviving.id, surviving.issuer, prior.id, prior.issuer),
        )
        database.insert(
            *("merges", "REPLACE"),
            prior_id=prior.id,
            prior_issuer=prior.issuer,
            patient_id=surviving.id,
            issuer=surviving.issuer,
        )
        for patient in (prior, surviving):
            jobs.schedule(database, jobs.LearnPatient(patient.id))


def unmerge(database: Database, prior: Patient) -> None:
    """Delete the record that an identity was merged into another."""
    database.run("DELETE FROM merges WHERE (prior_id, prior_issuer) = (?, ?)", prior.id, prior.issuer)
