"""Erases a patient or a study from every file of a home, while the node goes on serving.

One transaction deletes her objects and queues the rest as a job, so an erasure that is cut short is finished by the
next one, or by the node.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from likecase.cases import Patient
from likecase.errors import LikecaseError
from likecase.kinds.engine import Engine
from likecase.pipeline import retention
from likecase.pipeline.erasure_scope import Scope, covers, mentions, patient_scope, study_scope
from likecase.pipeline.jobs.heartbeat import Heartbeat, no_heartbeat, progress_of
from likecase.storage import (
    answers,
    deliveries,
    exclusions,
    history,
    identities,
    instances,
    jobs,
    requests,
    retired_cases,
    schema,
)
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import study_tag
from likecase.storage.disk import remove
from likecase.storage.jobs import FinishErasure, Job, LearnPatient
from likecase.storage.table import ErasedCase, ErasedInstance, ErasedPatient, ErasedPatientId, ErasedStudy, Removal


@dataclass(frozen=True)
class Erased:
    objects: int = 0
    cases: int = 0
    found: bool = False
    """Whether anything was held of her, now or before an earlier erasure."""
    namesakes: bool = False
    """Whether records remain under the same ID with no issuer, which may be hers or another patient's."""


@dataclass(frozen=True)
class Eraser:
    database: Database
    engine: Engine
    audit: AuditLog
    admit_inbox: Callable[[], None] = lambda: None
    """Returns once all that lay in the inbox is in the database."""
    heartbeat: Heartbeat = no_heartbeat
    relearn: Callable[[str], None] = lambda patient_id: None
    """Brings the cases under a patient ID in line with the evidence that is left."""

    def erase_patient(self, patient: Patient, who: str, *, exact: bool = False) -> Erased:
        """Erase a patient, under every ID that was merged with hers.

        Without an issuer, and unless `exact`, she is the one patient with this ID. Two raise LikecaseError.
        """

        def scope() -> Scope:
            if patient.issuer or exact:
                return patient_scope(self.database, [patient], [exclusions.patient_name(patient)])
            issuers = self._issuers(patient.id)
            if len(named := issuers - {""}) > 1:
                raise LikecaseError(f"{len(named)} patients have this ID, under different issuers: add --issuer")
            hers = [Patient(patient.id, issuer) for issuer in issuers]
            return patient_scope(self.database, hers, [exclusions.any_issuer_name(patient.id)])

        erased = self._erase(scope, who)
        return replace(erased, namesakes="" in self._issuers(patient.id))

    def erase_study(self, study_uid: str, who: str) -> Erased:
        """Erase a study, with the reports and drawings that name it."""
        return self._erase(lambda: study_scope(self.database, str(study_uid)), who)

    def finish(self) -> None:
        """Complete every erasure that was cut short."""
        with self.database.layout.lock("erasure"):
            self._finish()

    def _issuers(self, patient_id: str) -> set[str]:
        in_library = {record.case.patient.issuer for record in self.engine.store.cases_of(patient_id)}
        return identities.issuers(self.database, patient_id) | in_library

    def _erase(self, find_scope: Callable[[], Scope], who: str) -> Erased:
        database = self.database
        with database.layout.lock("erasure"):
            self.admit_inbox()
            with database.transaction():
                scope = find_scope()
                references = self._begin(scope, who)
                found = bool(exclusions.erasures(database, scope.given_names))
            # What was acknowledged meanwhile is dropped by the intake, now that she is excluded.
            self.admit_inbox()
            self._finish()
        return Erased(scope.object_count, len(references), found)

    def _begin(self, scope: Scope, who: str, erasure: str = "") -> list[str]:
        """Delete the objects and queue the rest, as a new erasure or within an earlier one. Returns the cases to go.

        A job in flight then finds its evidence changed, and stores nothing.
        """
        database = self.database
        records = [record for one in scope.job.patient_ids for record in self.engine.store.cases_of(one)]
        references = [r.reference for r in records if covers(scope.job, r.case.patient, r.case.study_uid)]
        if not (scope.objects or references or scope.is_known):
            return []
        exclusions.add(database, scope.names, erasure)
        schema.remove_rows(
            database,
            *(ErasedInstance(one.version, one.key, one.instance.uid, one.instance.patient.id) for one in scope.objects),
            *(ErasedStudy(patient.id, patient.issuer, study_uid) for patient, study_uid in scope.job.studies),
            *(ErasedPatient(patient.id, patient.issuer) for patient in scope.job.patients),
        )
        for patient_id in scope.job.patient_ids:
            requests.wake(database, patient_id)
        jobs.schedule(database, scope.job)
        studies = sorted({study_tag(one.instance.study_uid) for one in scope.objects})
        self.audit("erased", who, studies=studies, objects=scope.object_count, cases=references)
        return references

    def _begin_merged(self) -> None:
        """Begin the erasure of each ID that was merged with an erased one, unless she has been allowed since."""
        database = self.database
        with database.transaction():
            for job in jobs.of_kind(database, "erase"):
                if isinstance(job.subject, FinishErasure) and (patient := job.subject.merged):
                    names = [exclusions.patient_name(patient)]
                    if erasures := exclusions.erasures(database, names):
                        self._begin(patient_scope(database, [patient], names), "merge", min(erasures))
                    jobs.settle(database, job, None)
                    jobs.schedule(database, FinishErasure())  # Even if nothing was held, the job itself has named her.

    def _finish(self) -> None:
        database = self.database
        self._begin_merged()
        if not (unfinished := self._begun()):
            return
        for job in unfinished:
            assert isinstance(job.subject, FinishErasure)
            self._erase_cases(job.subject)
            # The job names her, so one that names nobody takes its place until the files are scrubbed.
            with database.transaction():
                jobs.settle(database, job, None)
                jobs.schedule(database, FinishErasure())
        for index in self.engine.indexes.values():
            if index.holds_erased():
                index.train(progress_of(self.heartbeat))
        self.engine.store.scrub()
        database.scrub()
        for job in self._begun():
            jobs.settle(database, job, None)

    def _begun(self) -> list[Job]:
        """The erasures under way. The intake may queue another at any time, which has yet to begin."""
        queued = jobs.of_kind(self.database, "erase")
        return [job for job in queued if isinstance(job.subject, FinishErasure) and not job.subject.merged]

    def _erase_cases(self, job: FinishErasure) -> None:
        database, patient_ids = self.database, job.patient_ids
        for kind, index in self.engine.indexes.items():
            with index.transaction() as cases:
                stored = [record for patient_id in patient_ids for record in cases.by_patient_id(patient_id)]
            doomed = [record for record in stored if covers(job, record.case.patient, record.case.study_uid)]
            # Before as well as after, because a run that is cut short in between could not find these cases again.
            self._remove_traces([ErasedCase(kind, record.case.id, record.reference) for record in doomed])
            index.outdate_models([record.number for record in doomed])
            removed = index.erase(patient_ids, lambda case: covers(job, case.patient, case.study_uid))
            index.outdate_models([record.number for record in removed])
            self._remove_traces([ErasedCase(kind, record.case.id, record.reference) for record in removed])
        retired = retired_cases.of_patients(database, patient_ids)
        self._remove_traces(
            [
                ErasedCase(one.kind, one.case_id, one.reference)
                for one in retired
                if covers(job, one.patient, one.study_uid)
            ]
        )
        for patient_id in patient_ids:
            has_cases = bool(self.engine.store.cases_of(patient_id))
            with database.transaction():
                if not instances.has_patient(database, patient_id):
                    self._remove(ErasedPatientId(patient_id, has_cases))
                if has_cases or instances.has_patient(database, patient_id):
                    jobs.schedule(database, LearnPatient(patient_id))
            if has_cases and not job.patients:  # Her other cases may quote a report of the erased study.
                self.relearn(patient_id)
        self._remove_files(job)

    def _remove_traces(self, cases: Sequence[ErasedCase]) -> None:
        """Delete what refers to these cases, and the kept answers that show them. One not yet sent is made anew."""
        database = self.database
        with database.transaction():
            for answer_id in answers.citing(database, [case.reference for case in cases]):
                if any(one.state in ("queued", "failed") for one in deliveries.of_answer(database, answer_id)):
                    requests.reopen(database, answer_id)
                history.add_for_answer(database, answer_id, "erased", "it showed a case that was erased")
                remove(answers.delete(database, answer_id))
            self._remove(*cases)

    def _remove_files(self, job: FinishErasure) -> None:
        """Delete the files that have lost their rows, and partial ones that a crash has left of her."""
        with self.database.layout.lock("answers"):
            retention.remove_strays(self.database, older_than=0)
        sought = [*(patient.id for patient in job.patients), *(study_uid for _, study_uid in job.studies)]
        remove(*(path for path in self.database.layout.scratch.iterdir() if mentions(path, sought)))

    def _remove(self, *events: Removal) -> None:
        remove(*schema.remove_rows(self.database, *events))
