"""The patients and studies that were erased and must not be learnt again. Only keyed digests stand for them."""

import hmac
import json
import secrets
from collections.abc import Iterable

from likecase.cases import Instance, Patient
from likecase.storage.database import Database
from likecase.storage.table import Table

TABLES = (
    Table(
        name="exclusions",
        columns="""
            digest TEXT NOT NULL,
            erasure TEXT NOT NULL,       -- random; what was erased together is allowed again together
            PRIMARY KEY (digest, erasure)
        """,
        indexes={"exclusions_by_erasure": "(erasure)"},
        removed_by={},  # It must outlast the patient, and names nobody.
    ),
    Table(name="exclusion_key", columns="key BLOB NOT NULL", removed_by={}),
)

Name = tuple[str, ...]
"""One way in which objects can name a patient or a study."""


def patient_name(patient: Patient) -> Name:
    return "patient", patient.id, patient.issuer


def any_issuer_name(patient_id: str) -> Name:
    return "patient ID", patient_id


def possibly_name(patient: Patient) -> Name:
    """An identity that was merged with an erased ID under another issuer, or under none. It may be someone else's."""
    return "possibly", patient.id, patient.issuer


def study_name(study_uid: str) -> Name:
    return "study", study_uid


def own_study_name(patient_id: str, study_uid: str) -> Name:
    """A study of one patient ID, for objects that lack the issuer. Another patient's study may bear the same UID."""
    return "study of", patient_id, study_uid


def accession_name(patient: Patient, accession: str) -> Name:
    return "accession of", patient.id, patient.issuer, accession


def names_of_patient(patient: Patient) -> list[Name]:
    return [patient_name(patient), any_issuer_name(patient.id), possibly_name(patient)]


def names_of(instance: Instance) -> list[Name]:
    """Every name under which an object could be excluded."""
    patient = instance.patient
    studies = {instance.study_uid, *(drawing.study_uid for drawing in instance.drawings)} - {""}
    names = [*names_of_patient(patient), *map(study_name, studies)]
    if not patient.issuer:
        names += [own_study_name(patient.id, study_uid) for study_uid in studies]
    if instance.report and instance.accession:
        names.append(accession_name(patient, instance.accession))
    return names


def add(database: Database, names: Iterable[Name], erasure: str = "") -> None:
    """Exclude these names, as part of an earlier erasure or as a new one."""
    erasure = erasure or secrets.token_hex(8)
    with database.transaction():
        if not database.run("SELECT 1 FROM exclusion_key"):
            database.insert("exclusion_key", key=secrets.token_bytes(32))
        for digest in _digests(database, names):
            database.insert("exclusions", "IGNORE", digest=digest, erasure=erasure)


def erasures(database: Database, names: Iterable[Name]) -> set[str]:
    """The erasures that exclude any of these names."""
    sql = "SELECT erasure FROM exclusions WHERE digest = ?"
    return {erasure for digest in _digests(database, names) for erasure in database.column(sql, digest)}


def lift(database: Database, names: Iterable[Name]) -> bool:
    """End the exclusion of these names, and of all that was erased with them. Returns whether there was one."""
    with database.transaction():
        found = erasures(database, names)
        for erasure in found:
            database.run("DELETE FROM exclusions WHERE erasure = ?", erasure)
    return bool(found)


def _digests(database: Database, names: Iterable[Name]) -> list[str]:
    key = database.value("SELECT key FROM exclusion_key")
    return [hmac.digest(key, json.dumps(name).encode(), "sha256").hex() for name in names] if key else []
