"""Erases a patient or a study from the library, the received files, the queues and other patients' kept answers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from likecase.cases import Case, Instance, Patient
from likecase.errors import LikecaseError
from likecase.pipeline import holdings, identities, jobs, requests, upkeep
from likecase.pipeline.home import Home
from likecase.pipeline.inbox import study_tag
from likecase.pipeline.node import work_off
from likecase.search.catalogue import Catalogue


@dataclass(frozen=True)
class Erased:
    objects: int
    cases: int


def forget_patient(home: Home, patient: Patient, who: str) -> Erased:
    """Every ID that was merged with hers goes too."""
    work_off(home, learn=False)
    hers = identities.all_of(home.ledger, patient)

    def is_hers(thing: Case | Instance) -> bool:
        return any(thing.patient.may_be(identity) for identity in hers)

    issuers = {held.instance.patient.issuer for held in holdings.of_patient(home, patient.id)}
    for catalogue in home.engine.catalogues.values():
        with catalogue.shelf() as shelf:
            issuers |= {record.case.patient.issuer for record in shelf.by_patient_id(patient.id)}
    # A merge has moved a patient's records away from this ID, but it still names her.
    merged = "SELECT prior_issuer FROM merges WHERE prior_id = ?1 AND patient_id != ?1"
    issuers |= {issuer for (issuer,) in home.ledger.run(merged, patient.id)}
    if not patient.issuer and len(issuers - {""}) > 1:
        raise LikecaseError(f"{len(issuers - {''})} patients have this ID, under different issuers: add --issuer")

    with home.ledger.transaction():
        for identity in hers:
            sql = "DELETE FROM biopsies WHERE patient_id = ?1 AND (?2 IN ('', issuer) OR issuer = '')"
            home.ledger.run(sql, identity.id, identity.issuer)
    erased = _erase(home, {identity.id for identity in hers}, is_hers, who)
    # The merges go last, so that a run that was cut short still finds all her IDs.
    for identity in hers:
        home.ledger.run("DELETE FROM merges WHERE (prior_id, prior_issuer) = (?, ?)", identity.id, identity.issuer)
    home.ledger.run("PRAGMA wal_checkpoint(TRUNCATE)")
    return erased


def forget_study(home: Home, study_uid: str, who: str) -> Erased:
    work_off(home, learn=False)
    rows = home.ledger.run("SELECT DISTINCT patient_id, accession FROM instances WHERE study_uid = ?", study_uid)
    accessions = {row["accession"] for row in rows} - {""}

    def is_of_study(thing: Case | Instance) -> bool:
        if isinstance(thing, Instance) and thing.report and thing.report.accession in accessions:
            return True
        drawn_on = {drawing.study_uid for drawing in thing.drawings} if isinstance(thing, Instance) else set()
        return study_uid in {thing.study_uid, *drawn_on}

    erased = _erase(home, {row["patient_id"] for row in rows}, is_of_study, who)
    home.ledger.run("PRAGMA wal_checkpoint(TRUNCATE)")
    return erased


def _erase(home: Home, patient_ids: Collection[str], concerns: Callable[[Case | Instance], bool], who: str) -> Erased:
    """The evidence goes before the cases, so that a job in flight finds it changed and stores nothing."""
    with home.ledger.transaction():
        studies, objects = set(), 0
        for patient_id in patient_ids:
            for held in holdings.of_patient(home, patient_id):
                if concerns(held.instance):
                    _drop_object(home, patient_id, held)
                    studies.add(study_tag(held.instance.study_uid))
                    objects += 1
            # If this run is cut short, the job removes the cases that have lost their evidence.
            jobs.schedule(home.ledger, "learn", patient_id, patient_id, seconds=home.settings.limits.job_seconds)

    references: list[str] = []
    for kind, catalogue in home.engine.catalogues.items():
        with catalogue.shelf() as shelf:
            doomed = [r for one in patient_ids for r in shelf.by_patient_id(one) if concerns(r.case)]
        # Before as well as after, because a run that is cut short in between could not find these cases again.
        withdraw_answers(home, [record.reference for record in doomed])
        _outdate_models(catalogue, [record.number for record in doomed])
        removed = catalogue.erase(patient_ids, concerns)
        references += [record.reference for record in removed]
        for record in removed:
            home.ledger.run("DELETE FROM corrections WHERE kind = ? AND case_id = ?", kind, record.case.id)
            home.ledger.run("DELETE FROM marks WHERE reference = ?1 OR query = ?1", record.reference)
        if _outdate_models(catalogue, [record.number for record in removed]):
            catalogue.train()
    withdraw_answers(home, references)

    for patient_id in patient_ids:
        if home.ledger.run("SELECT 1 FROM instances WHERE patient_id = ? LIMIT 1", patient_id):
            jobs.schedule(home.ledger, "learn", patient_id, patient_id)
            requests.wake_waiting(home.ledger, patient_id)
        else:
            for table in ["jobs", "asks", "proposals"] + (
                [] if upkeep.has_cases(home, patient_id) else ["corrections"]
            ):
                home.ledger.run(f"DELETE FROM {table} WHERE patient_id = ?", patient_id)
            # An answer may outlast the objects that asked for it, or these may have moved to another study.
            _delete_answers(home, "patient_id = ?", patient_id)
    upkeep.sweep(home, older_than=60)
    home.audit("erased", who, studies=sorted(studies), objects=objects, cases=references)
    return Erased(objects, len(references))


def _outdate_models(catalogue: Catalogue[Any, Any], numbers: Collection[int]) -> bool:
    """The exam space keeps a sample of the exams' features, so it must be fitted anew. The tree keeps only averages."""
    if catalogue.kind != "exams" or not numbers:
        return False
    with catalogue.training_lock(), catalogue.shelf(write=True) as shelf:
        if fitted := min(numbers) < shelf.state.trained_number:
            shelf.update_state(recipe=shelf.state.recipe | {"erased": "yes"})
    return fitted


def _drop_object(home: Home, patient_id: str, held: holdings.Held) -> None:
    study = held.instance.study_uid
    home.ledger.run("DELETE FROM instances WHERE key = ?", held.key)
    home.ledger.run("DELETE FROM asks WHERE key = ?", held.key)
    home.ledger.run("DELETE FROM marks WHERE query = ?", held.key)
    home.ledger.run("DELETE FROM proposals WHERE patient_id = ? AND image_uid = ?", patient_id, held.instance.uid)
    home.ledger.run("DELETE FROM jobs WHERE patient_id = ? AND kind IN ('fetch', 'answer')", patient_id)
    # Another patient's study may bear the same UID.
    for identity in identities.all_of(home.ledger, held.instance.patient):
        _delete_answers(home, "study_uid = ? AND patient_id = ?", study, identity.id)
    if held.path:
        upkeep.remove(held.path)


def withdraw_answers(home: Home, references: Collection[str]) -> None:
    """Delete the kept answers that show these cases. One that has not gone out yet is made anew."""
    with home.ledger.transaction():
        for answer, cited in home.ledger.run("SELECT id, cited FROM answers"):
            if not set(cited.split()).isdisjoint(references):
                if home.ledger.run("SELECT 1 FROM deliveries WHERE answer = ? AND state != 'sent'", answer):
                    requests.reopen(home.ledger, answer)
                _delete_answers(home, "id = ?", answer)


def _delete_answers(home: Home, condition: str, *values: str) -> None:
    for (answer,) in home.ledger.run(f"DELETE FROM answers WHERE {condition} RETURNING id", *values):
        upkeep.remove(home.answers / answer)
