"""Erases a patient or a study from the library, the received files, the queues and other patients' kept answers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from likecase.cases import Case, Instance, Patient
from likecase.errors import LikecaseError
from likecase.kinds.engine import Engine
from likecase.pipeline import retention
from likecase.settings import Limits
from likecase.storage import answers, deliveries, identities, instances, jobs, requests, schema
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import study_tag
from likecase.storage.disk import remove
from likecase.storage.jobs import LearnPatient
from likecase.storage.table import ErasedCase, ErasedInstance, ErasedPatient, ErasedPatientId, ErasedStudy, Removal

Concerns = Callable[[Case | Instance], bool]


@dataclass(frozen=True)
class Erased:
    objects: int
    cases: int


@dataclass(frozen=True)
class Eraser:
    database: Database
    engine: Engine
    limits: Limits
    audit: AuditLog
    admit_inbox: Callable[[], None]
    """Returns once all that lies in the inbox is in the database."""

    def erase_patient(self, patient: Patient, who: str) -> Erased:
        """Erase a patient, under every ID that was merged with hers. Raises LikecaseError if her ID is ambiguous."""
        self.admit_inbox()
        database = self.database
        hers = identities.all_of(database, patient)
        issuers = {one.instance.patient.issuer for one in instances.of_patient(database, patient.id)}
        issuers |= {record.case.patient.issuer for record in self.engine.store.cases_of(patient.id)}
        # A merge has moved a patient's records away from this ID, but it still names her.
        issuers |= identities.merged_issuers(database, patient.id)
        if not patient.issuer and len(issuers - {""}) > 1:
            raise LikecaseError(f"{len(issuers - {''})} patients have this ID, under different issuers: add --issuer")

        self._remove(*(ErasedPatient(one.id, one.issuer) for one in hers))
        erased = self._erase({one.id for one in hers}, lambda thing: any(map(thing.patient.may_be, hers)), who)
        for identity in hers:
            identities.unmerge(database, identity)
        database.empty_journal()
        return erased

    def erase_study(self, study_uid: str, who: str) -> Erased:
        """Erase a study, with the reports and drawings that name it."""
        self.admit_inbox()
        found = [one.instance for one in instances.of_study(self.database, study_uid)]
        accessions = {instance.accession for instance in found} - {""}

        def is_of_study(thing: Case | Instance) -> bool:
            if isinstance(thing, Instance) and thing.report and thing.report.accession in accessions:
                return True
            drawn_on = {drawing.study_uid for drawing in thing.drawings} if isinstance(thing, Instance) else set()
            return study_uid in {thing.study_uid, *drawn_on}

        erased = self._erase({instance.patient.id for instance in found}, is_of_study, who)
        self.database.empty_journal()
        return erased

    def _erase(self, patient_ids: Collection[str], concerns: Concerns, who: str) -> Erased:
        # The evidence goes before the cases, so that a job in flight finds it changed and stores nothing.
        database, objects = self.database, self._erase_objects(patient_ids, concerns)
        references = self._erase_cases(patient_ids, concerns)
        for patient_id in patient_ids:
            if instances.has_patient(database, patient_id):
                jobs.schedule(database, LearnPatient(patient_id))
                requests.wake(database, patient_id)
            else:
                self._remove(ErasedPatientId(patient_id, bool(self.engine.store.cases_of(patient_id))))
        retention.remove_strays(database, older_than=60)
        studies = sorted({study_tag(instance.study_uid) for instance in objects})
        self.audit("erased", who, studies=studies, objects=len(objects), cases=references)
        return Erased(len(objects), len(references))

    def _erase_objects(self, patient_ids: Collection[str], concerns: Concerns) -> list[Instance]:
        database, erased = self.database, []
        with database.transaction():
            for patient_id in patient_ids:
                for one in instances.of_patient(database, patient_id):
                    if concerns(instance := one.instance):
                        ids = {identity.id for identity in identities.all_of(database, instance.patient)}
                        studies = (ErasedStudy(her_id, instance.study_uid) for her_id in ids)
                        self._remove(ErasedInstance(one.key, instance.uid, patient_id), *studies)
                        erased.append(instance)
                # If this run is cut short, the job removes the cases that have lost their evidence.
                jobs.schedule(database, LearnPatient(patient_id), seconds=self.limits.job_seconds)
        return erased

    def _erase_cases(self, patient_ids: Collection[str], concerns: Concerns) -> list[str]:
        references: list[str] = []
        for kind, index in self.engine.indexes.items():
            with index.transaction() as transaction:
                doomed = [r for one in patient_ids for r in transaction.by_patient_id(one) if concerns(r.case)]
            # Before as well as after, because a run that is cut short in between could not find these cases again.
            self._withdraw_answers([record.reference for record in doomed])
            index.outdate_models([record.number for record in doomed])
            removed = index.erase(patient_ids, concerns)
            references += [record.reference for record in removed]
            self._remove(*(ErasedCase(kind, record.case.id, record.reference) for record in removed))
            if index.outdate_models([record.number for record in removed]):
                index.train()
        self._withdraw_answers(references)
        return references

    def _withdraw_answers(self, references: Collection[str]) -> None:
        """Delete the kept answers that show these cases. One that has not gone out yet is made anew."""
        with self.database.transaction():
            for answer_id in answers.citing(self.database, references):
                if any(one.state != "sent" for one in deliveries.of_answer(self.database, answer_id)):
                    requests.reopen(self.database, answer_id)
                remove(answers.delete(self.database, answer_id))

    def _remove(self, *events: Removal) -> None:
        remove(*schema.remove_rows(self.database, *events))
