"""Who a patient is. Issuers, missing IDs and merges are all resolved here.

A missing issuer matches any when a patient is left out of her own answer, and never when records are joined or deleted.
An object without an issuer or an ID takes them from the rest of its study, if that names one patient.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from likecase.cases import Merge, Patient
from likecase.storage import biopsies, exclusions, instances, jobs, requests
from likecase.storage.database import Database
from likecase.storage.table import ErasedPatient, Table

log = logging.getLogger(__name__)

TABLES = (
    Table(
        name="merges",
        columns="""
            prior_id TEXT NOT NULL, prior_issuer TEXT NOT NULL, patient_id TEXT NOT NULL, issuer TEXT NOT NULL,
            PRIMARY KEY (prior_id, prior_issuer)
        """,
        indexes={"merges_by_survivor": "(patient_id)"},
        removed_by={ErasedPatient: "patient_id = :patient_id AND issuer = :issuer"},
    ),
)


@dataclass(frozen=True)
class _Merged:
    prior_id: str
    prior_issuer: str
    patient_id: str
    issuer: str

    @property
    def sides(self) -> tuple[Patient, Patient]:
        return Patient(self.prior_id, self.prior_issuer), Patient(self.patient_id, self.issuer)


@dataclass(frozen=True)
class _Owner:
    """A patient under whom some of a study's objects are recorded."""

    patient_id: str
    issuer: str
    taught: bool
    sound: bool

    @property
    def patient(self) -> Patient:
        return Patient(self.patient_id, self.issuer)


def current(database: Database, patient: Patient) -> Patient:
    """The identity that a patient has now."""
    sql = "SELECT patient_id AS id, issuer FROM merges WHERE prior_id = ? AND prior_issuer = ?"
    return next(iter(database.select(Patient, sql, patient.id, patient.issuer)), patient)


def all_of(database: Database, patient: Patient) -> list[Patient]:
    """A patient's current identity, followed by those that were merged into it. All of them are surely hers."""
    patient = current(database, patient)
    sql = "SELECT * FROM merges WHERE patient_id = ? AND issuer = ?"
    return [patient, *(row.sides[0] for row in database.select(_Merged, sql, patient.id, patient.issuer))]


def possibly_of(database: Database, patient: Patient) -> list[Patient]:
    """Every identity that may be a patient's, and so must be left out of her answers."""
    found = [patient]
    for known in found:
        rows = database.select(_Merged, "SELECT * FROM merges WHERE ?1 IN (prior_id, patient_id)", known.id)
        linked = [side for row in rows if any(map(known.may_be, row.sides)) for side in row.sides]
        found += [one for one in dict.fromkeys([*linked, *_in_same_studies(database, known)]) if one not in found]
    return found


def aliases(database: Database, patient_id: str) -> set[str]:
    """A patient ID, and those that were merged into it under any issuer."""
    return {patient_id, *database.column("SELECT prior_id FROM merges WHERE patient_id = ?", patient_id)}


def issuers(database: Database, patient_id: str) -> set[str]:
    """The issuers under which the database knows a patient ID. An empty one stands for records that name none."""
    sql = """SELECT issuer FROM instances WHERE patient_id = ?1 UNION SELECT issuer FROM biopsies WHERE patient_id = ?1
             UNION SELECT issuer FROM answers WHERE patient_id = ?1
             UNION SELECT issuer FROM retired_cases WHERE patient_id = ?1
             UNION SELECT issuer FROM doubts WHERE patient_id = ?1
             UNION SELECT issuer FROM merges WHERE patient_id = ?1
             UNION SELECT prior_issuer FROM merges WHERE prior_id = ?1"""
    return set(database.column(sql, patient_id))


def distinct_patients(patients: Iterable[Patient]) -> list[set[Patient]]:
    """Group identities by the person whose evidence they are.

    Reports and tables often lack the issuer. They count for the one patient with that ID, and for neither of two.
    """
    by_id = defaultdict(set)
    for patient in patients:
        by_id[patient.id].add(patient)
    groups = []
    for namesakes in by_id.values():
        ambiguous = sum(bool(one.issuer) for one in namesakes) > 1
        groups += (
            [{one} for one in sorted(namesakes, key=lambda one: one.issuer, reverse=True)] if ambiguous else [namesakes]
        )
    return groups


def merge(database: Database, event: Merge) -> None:
    """Give the prior patient's records to the surviving one. Learning then does the same for her cases.

    If either was erased, the erasure extends to the other instead.
    """
    prior, surviving = event.prior, event.surviving
    with database.transaction():
        if _extend_erasure(database, prior, surviving):
            return
        if current(database, surviving) == prior:  # An earlier merge the other way round.
            database.run("DELETE FROM merges WHERE prior_id = ? AND prior_issuer = ?", surviving.id, surviving.issuer)
        surviving = current(database, surviving)
        if prior == surviving:
            return
        instances.reassign(database, prior, surviving)
        biopsies.reassign(database, prior, surviving)
        database.run(
            "UPDATE merges SET patient_id = ?, issuer = ? WHERE patient_id = ? AND issuer = ?",
            *(surviving.id, surviving.issuer, prior.id, prior.issuer),
        )
        database.insert(
            "merges",
            "REPLACE",
            prior_id=prior.id,
            prior_issuer=prior.issuer,
            patient_id=surviving.id,
            issuer=surviving.issuer,
        )
        _follow_up(database, prior, surviving)


def _extend_erasure(database: Database, *merged: Patient) -> bool:
    """Returns whether one of two merged identities is excluded, having then excluded the other as well."""
    exact = {one: exclusions.erasures(database, [exclusions.patient_name(one)]) for one in merged}
    if erasures := set().union(*exact.values()):
        for other in (one for one in merged if not exact[one]):
            exclusions.add(database, [exclusions.patient_name(other)], min(erasures))
            jobs.schedule(database, jobs.FinishErasure(merged=other))
    elif erasures := exclusions.erasures(database, chain(*map(exclusions.names_of_patient, merged))):
        exclusions.add(database, map(exclusions.possibly_name, merged), min(erasures))
        log.warning("A merge names an erased ID under another issuer. Both IDs are excluded, and nothing is deleted")
    return bool(erasures)


def complete(database: Database, study_uid: str, accession: str) -> None:
    """Give the objects of a study that lack an issuer or an ID those that its other objects have.

    A report that names no study belongs to the one with its accession number. What only asked completes nothing that
    taught, since that would let a question change a case.
    """
    of_study = "(study_uid = :study AND :study != '' OR accession = :accession AND :accession != '' AND {})"
    named = {"study": study_uid, "accession": accession}
    owners = database.select(
        _Owner,
        f"""SELECT DISTINCT patient_id, issuer, last_taught NOT NULL AS taught, NOT failed AS sound FROM instances
            WHERE {of_study.format("'' IN (study_uid, :study)")}""",
        **named,
    )
    for owner in owners:
        vague = owner.patient
        sources = {one.patient for one in owners if one.taught or (one.sound and not owner.taught)}
        candidates = [one for one in sources if _completes(database, one, vague, study_uid)]
        if len(candidates) != 1:
            continue
        if owner.taught and not vague.is_identified:
            merge(database, Merge(vague, candidates[0]))
            continue
        # Another study under this ID and no issuer may be a namesake's, so only this one moves.
        database.run(
            f"""UPDATE instances SET patient_id = :new_id, issuer = :new_issuer
                WHERE patient_id = :id AND issuer = :issuer AND (last_taught NOT NULL) = :taught
                AND {of_study.format("study_uid = ''")}""",
            **named,
            id=vague.id,
            issuer=vague.issuer,
            taught=owner.taught,
            new_id=candidates[0].id,
            new_issuer=candidates[0].issuer,
        )
        _follow_up(database, vague, candidates[0], learn=owner.taught)


def _completes(database: Database, patient: Patient, vague: Patient, study_uid: str) -> bool:
    """Whether `patient` has the ID or the issuer that `vague` lacks, and nothing else tells them apart."""
    if not vague.is_identified:
        return patient.is_identified and vague.id == Patient.unidentified(study_uid).id
    return not vague.issuer and any(one.id == vague.id and one.issuer for one in all_of(database, patient))


def _follow_up(database: Database, prior: Patient, surviving: Patient, *, learn: bool = True) -> None:
    requests.follow_objects(database, prior.id)
    requests.wake(database, surviving.id)
    for patient_id in {prior.id, surviving.id} if learn else ():
        jobs.schedule(database, jobs.LearnPatient(patient_id))


def _in_same_studies(database: Database, patient: Patient) -> list[Patient]:
    """For a patient with an ID, the stand-ins that share a study with her. For a stand-in, the patients who do."""
    sql = """SELECT DISTINCT theirs.patient_id AS id FROM arrivals hers JOIN arrivals theirs USING (study_uid)
             WHERE hers.patient_id = ? AND study_uid != '' AND theirs.patient_id != hers.patient_id"""
    return [one for one in database.select(Patient, sql, patient.id) if one.is_identified != patient.is_identified]
