"""Stores the difference between one patient's cases of one kind and those that her evidence calls for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic

from likecase.kinds.evidence import Evidence
from likecase.kinds.labelling import Files, Labeller
from likecase.library.records import C
from likecase.search.index import CaseIndex
from likecase.search.prepared import PreparedCase
from likecase.storage import identities, jobs
from likecase.storage.database import Database
from likecase.storage.jobs import LearnPatient


class CaseUpdate(Generic[C]):
    """The pipeline's side of `kinds.labelling.Learning`, which documents what a labeller may use of it."""

    def __init__(
        self, database: Database, index: CaseIndex[C, Any], patient_id: str, evidence: Evidence, files: Files
    ) -> None:
        self._database, self._patient_id = database, patient_id
        self.index, self.evidence, self.files = index, evidence, files
        self.postponed = ""
        self._claimed: list[C] = []
        self.kept: list[PreparedCase[C]] = []
        with index.transaction() as cases:
            self.stored = cases.by_patient_id(patient_id)
            for record in self.stored:
                patient = identities.current(database, record.case.patient)
                if not record.case.study_uid or patient.id != patient_id:
                    self.kept.append(index.revised(cases, record, replace(record.case, patient=patient)))

    def run(self, labeller: Labeller[C], labels: Mapping[str, str | None], is_current: Callable[[], bool]) -> None:
        """Derive the cases and store them, unless `is_current` says that the evidence has changed meanwhile.

        `labels` holds staff's corrections by case ID, where None withdraws the case.
        """
        prepared = list(_corrected([*self.kept, *labeller.prepare_cases(self)], labels))
        cases = labeller.with_outcomes([one.case for one in prepared], self.evidence)
        self._store([replace(one, case=case) for one, case in zip(prepared, cases, strict=True)], is_current)

    def reuse(self, case: C, source: str) -> PreparedCase[C] | None:
        with self.index.transaction() as cases:
            record = cases.by_id(case.id)
            return self.index.revised(cases, record, case) if record and record.source.startswith(source) else None

    def claim_id(self, case: C) -> bool:
        if is_free := self._is_free(case):
            self._claimed.append(case)
        return is_free

    def postpone(self, reason: str) -> None:
        self.postponed = reason

    def _is_free(self, case: C) -> bool:
        with self.index.transaction() as cases:
            record = cases.by_id(case.id)
        return not record or identities.current(self._database, record.case.patient).may_be(case.patient)

    def _store(self, prepared: Sequence[PreparedCase[C]], is_current: Callable[[], bool]) -> None:
        unchanged = {(record.case, record.source) for record in self.stored}
        changed = [one for one in prepared if (one.case, one.source) not in unchanged]
        gone = {record.case.id for record in self.stored} - {one.case.id for one in prepared}

        def still_true() -> bool:
            """Keeps a slow run from undoing a newer change, such as the erasure of the patient."""
            with self.index.transaction() as cases:
                same_cases = cases.by_patient_id(self._patient_id) == self.stored
            if same_cases and all(map(self._is_free, self._claimed)) and is_current():
                return True
            jobs.schedule(self._database, LearnPatient(self._patient_id))
            return False

        self.index.update(changed, gone, only_if=still_true)
        for survivor in {one.case.patient.id for one in changed} - {self._patient_id}:
            jobs.schedule(self._database, LearnPatient(survivor))


def _corrected(prepared: Sequence[PreparedCase[Any]], labels: Mapping[str, str | None]) -> Iterator[PreparedCase[Any]]:
    """The cases as staff have relabelled them, and without those that they have withdrawn."""
    for one in prepared:
        if one.case.id not in labels:
            yield one
        elif label := labels[one.case.id]:
            yield replace(one, case=replace(one.case, label=label))
