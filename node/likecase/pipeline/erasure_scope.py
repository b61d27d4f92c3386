"""Finds what belongs to a patient or a study that is to be erased."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from likecase.cases import Instance, Patient
from likecase.storage import doubts, exclusions, identities, instances, retired_cases
from likecase.storage.database import Database
from likecase.storage.exclusions import Name
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import FinishErasure

HEADER_BYTES = 1 << 16
SHORTEST_SOUGHT = 4
"""A shorter ID would be found in any file by chance."""


@dataclass(frozen=True)
class Scope:
    job: FinishErasure
    objects: list[StoredInstance]
    given_names: Sequence[Name]
    """How staff named the patient or study."""
    further_names: Sequence[Name]
    is_known: bool
    """Whether the database knows of her at all, if only by a merge, a biopsy, a withdrawn case or a decision."""

    @property
    def names(self) -> list[Name]:
        """All that is to be excluded from learning."""
        return [*self.given_names, *self.further_names]

    @property
    def object_count(self) -> int:
        return len({one.key for one in self.objects})


def covers(job: FinishErasure, patient: Patient, study_uid: str) -> bool:
    """Whether an erasure takes what is recorded under this patient and study."""
    return patient in job.patients or any(study_uid == uid and patient.may_be(hers) for hers, uid in job.studies)


def patient_scope(database: Database, patients: Sequence[Patient], given_names: Sequence[Name]) -> Scope:
    """All of one person, who is known by these identities and those merged with them."""
    hers = list(dict.fromkeys(one for patient in patients for one in identities.all_of(database, patient)))
    ids = {patient.id for patient in hers}
    under_ids = [one for patient_id in ids for one in instances.all_versions(database, patient_id)]
    objects = [one for one in under_ids if one.instance.patient in hers]
    studies = {one.instance.study_uid for one in objects} - {""}
    objects += [one for one in under_ids if not one.instance.patient.issuer and _studies_of(one.instance) & studies]
    stand_ins = {Patient.unidentified(study_uid) for study_uid in studies}
    objects += [one for stand_in in stand_ins for one in instances.all_versions(database, stand_in.id)]
    objects += _nameless_copies(database, objects, [*ids, *studies])

    in_studies = [(patient, study_uid) for patient in hers for study_uid in sorted(studies)]
    in_studies += [(Patient.unidentified(study_uid), study_uid) for study_uid in sorted(studies)]
    names = [
        *map(exclusions.patient_name, hers),
        *(exclusions.any_issuer_name(stand_in.id) for stand_in in stand_ins),
        *(exclusions.own_study_name(patient_id, study_uid) for patient_id in ids for study_uid in studies),
        *_accession_names(objects),
    ]
    is_known = any(patient.issuer in identities.issuers(database, patient.id) for patient in hers)
    return Scope(FinishErasure(tuple(hers), tuple(in_studies)), _distinct(objects), given_names, names, is_known)


def study_scope(database: Database, study_uid: str) -> Scope:
    """A study, of whichever patients have objects in it."""
    objects = instances.of_study(database, study_uid)
    numbers = {(one.instance.patient, one.instance.accession) for one in objects if one.instance.accession}
    owners = {one.instance.patient for one in objects}
    owners |= {one.patient for one in retired_cases.of_study(database, study_uid)}
    owners |= {one.doubt.patient for one in doubts.of_study(database, study_uid)}

    def names_it(instance: Instance) -> bool:
        accessions = (instance.report.accession, *instance.report.other_accessions) if instance.report else ()
        by_number = any(number in accessions and patient.may_be(instance.patient) for patient, number in numbers)
        return by_number or study_uid in _studies_of(instance)

    hers = {identity for owner in owners for identity in identities.all_of(database, owner)}
    under_ids = (
        one for patient_id in {owner.id for owner in owners} for one in instances.all_versions(database, patient_id)
    )
    objects += [one for one in under_ids if names_it(one.instance)]
    objects += _nameless_copies(database, objects, [study_uid])
    job = FinishErasure(studies=tuple((patient, study_uid) for patient in hers))
    return Scope(job, _distinct(objects), [exclusions.study_name(study_uid)], _accession_names(objects), bool(owners))


def mentions(path: Path, sought: Iterable[str]) -> bool:
    """Whether the start of a file that cannot be parsed holds one of these IDs or UIDs as a whole value."""
    words = [re.escape(word.encode()) for word in sought if len(word) >= SHORTEST_SOUGHT]
    try:
        with path.open("rb") as file:
            head = file.read(HEADER_BYTES)
    except (FileNotFoundError, IsADirectoryError):
        return False
    return bool(words and re.search(rb"(?<![\w.-])(?:%b)(?![\w.-])" % b"|".join(words), head))


def _studies_of(instance: Instance) -> set[str]:
    return {instance.study_uid, *(drawing.study_uid for drawing in instance.drawings)}


def _nameless_copies(
    database: Database, objects: Sequence[StoredInstance], sought: Sequence[str]
) -> list[StoredInstance]:
    """The damaged objects whose patient cannot be read, but which came under one of these UIDs or mention her."""
    keys = {one.key for one in objects}
    nameless = instances.all_versions(database, "")
    return [one for one in nameless if one.key in keys or (one.path and mentions(one.path, sought))]


def _accession_names(objects: Iterable[StoredInstance]) -> list[Name]:
    """The names under which reports of these objects' studies may come, with the issuer or without."""
    named = {(one.instance.patient, one.instance.accession) for one in objects if one.instance.accession}
    return [exclusions.accession_name(p, number) for patient, number in named for p in (patient, Patient(patient.id))]


def _distinct(objects: Iterable[StoredInstance]) -> list[StoredInstance]:
    return list({one.version: one for one in objects}.values())
