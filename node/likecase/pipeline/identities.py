"""Patient IDs that were merged: who a patient is now, and who she has been."""

from likecase.cases import Merge, Patient
from likecase.pipeline import jobs
from likecase.pipeline.ledger import Ledger

_SAME_ISSUER = "(? IN ('', {0}) OR {0} = '')"


def current(ledger: Ledger, patient: Patient) -> Patient:
    sql = f"SELECT patient_id, issuer FROM merges WHERE prior_id = ? AND {_SAME_ISSUER.format('prior_issuer')}"
    rows = ledger.run(sql, patient.id, patient.issuer)
    return Patient(*rows[0]) if rows else patient


def all_of(ledger: Ledger, patient: Patient) -> list[Patient]:
    patient = current(ledger, patient)
    sql = f"SELECT prior_id, prior_issuer FROM merges WHERE patient_id = ? AND {_SAME_ISSUER.format('issuer')}"
    return [patient, *(Patient(*row) for row in ledger.run(sql, patient.id, patient.issuer))]


def merge(ledger: Ledger, event: Merge) -> None:
    """Give the prior patient's records to the surviving one. Learning then does the same for her cases."""
    prior, surviving = event.prior, event.surviving
    with ledger.transaction():
        if current(ledger, surviving).may_be(prior):  # An earlier merge the other way round.
            ledger.run("DELETE FROM merges WHERE prior_id = ? AND patient_id = ?", surviving.id, prior.id)
        surviving = current(ledger, surviving)
        if prior.may_be(surviving):
            return
        for table in ("instances", "biopsies", "merges"):
            ledger.run(
                f"UPDATE OR REPLACE {table} SET patient_id = ?, issuer = ? "
                f"WHERE patient_id = ? AND {_SAME_ISSUER.format('issuer')}",
                *(surviving.id, surviving.issuer, prior.id, prior.issuer),
            )
        ledger.run("REPLACE INTO merges VALUES (?, ?, ?, ?)", prior.id, prior.issuer, surviving.id, surviving.issuer)
        for patient in (prior, surviving):
            jobs.schedule(ledger, "learn", patient.id, patient.id)
