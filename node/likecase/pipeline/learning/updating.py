"""Stores the difference between one patient's cases of one kind and those that her evidence calls for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic

from likecase.cases import Box, Patient
from likecase.kinds.corrections import corrected
from likecase.kinds.evidence import Evidence
from likecase.kinds.labelling import Files, Labeller
from likecase.kinds.supersession import SAME_REGION
from likecase.library.records import C, Record
from likecase.library.transaction import CaseTransaction
from likecase.search.index import CaseIndex
from likecase.search.prepared import PreparedCase
from likecase.storage import identities, instances, jobs, retired_cases
from likecase.storage.corrections import Correction
from likecase.storage.database import Database
from likecase.storage.jobs import LearnPatient
from likecase.storage.retired_cases import CaseIdentity


class CaseUpdate(Generic[C]):
    """The pipeline's side of `kinds.labelling.Learning`, which documents what a labeller may use of it."""

    def __init__(
        self,
        database: Database,
        index: CaseIndex[C, Any],
        labeller: Labeller[C],
        patient_id: str,
        hers: Collection[Patient],
        evidence: Evidence,
        files: Files,
        corrections: Mapping[str, Correction],
    ) -> None:
        """`hers` are the current identities of one person, and `patient_id` the ID under which her cases are sought."""
        self._database, self._labeller, self._patient_id, self._hers = database, labeller, patient_id, hers
        self.index, self.evidence, self.files = index, evidence, files
        self.corrections, self.postponed = corrections, ""
        self._claimed: list[C] = []
        self._imported: list[PreparedCase[C]] = []
        self._without_evidence: list[PreparedCase[C]] = []
        studies = {one.instance.study_uid for one in evidence.received}
        with index.transaction() as cases:
            self.stored = self._stored_in(cases)
            for record in self.stored:
                patient, study_uid = identities.current(database, record.case.patient), record.case.study_uid
                stated = None if study_uid else replace(record.stated or record.case, patient=patient)
                is_hers = patient.id == patient_id
                if stated and is_hers:  # What a table stated is evidence. What learning has added to it is not.
                    self._imported.append(replace(index.revised(cases, record, stated), stated=stated))
                elif not is_hers or not (study_uid in studies or instances.is_taught(database, study_uid)):
                    moved = index.revised(cases, record, replace(record.case, patient=patient))
                    self._without_evidence.append(replace(moved, stated=stated))
        self.kept = [*self._imported, *self._without_evidence]
        retired = retired_cases.of_patients(database, identities.aliases(database, patient_id))
        self._known = {one.case_id: one for one in retired if one.kind == index.kind}
        self._known |= {record.case.id: self._identity(record) for record in self.stored}

    def run(self, is_current: Callable[[], bool]) -> list[C]:
        """Derive the cases and return them. They are stored unless `is_current` says that the evidence has changed."""
        prepared = list(self._corrected([*self._imported, *self._labeller.prepare_cases(self)]))
        cases = self._labeller.with_outcomes([one.case for one in prepared], self.evidence)
        derived = [replace(one, case=case) for one, case in zip(prepared, cases, strict=True)]
        self._store([self._finished(one) for one in [*self._corrected(self._without_evidence), *derived]], is_current)
        return list(cases)

    def _corrected(self, prepared: Sequence[PreparedCase[C]]) -> Iterator[PreparedCase[C]]:
        """The cases as staff have corrected them, and without those that they have withdrawn."""
        for one in prepared:
            if case := corrected(one.case, self.corrections.get(one.case.id)):
                yield replace(one, case=case)

    def identify(self, drawn: Sequence[C]) -> list[C]:
        taken, free = {case.id for case in drawn}, defaultdict[str, dict[str, Box]](dict)
        for one in self._known.values():
            if one.place and one.case_id not in taken:
                free[one.place[0]][one.case_id] = one.place[1]
        identified = []
        for case in drawn:
            if case.id not in self._known and (place := self._labeller.place(case)) and (boxes := free[place[0]]):
                overlap, case_id = max((place[1].overlap(box), case_id) for case_id, box in boxes.items())
                if overlap >= SAME_REGION:
                    del boxes[case_id]
                    case = replace(case, id=case_id)
            identified.append(case)
        return identified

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

    def _stored_in(self, cases: CaseTransaction[C]) -> list[Record[C]]:
        records = cases.by_patient_id(self._patient_id)
        patients = {record.case.patient for record in records}
        hers = {patient for patient in patients if identities.current(self._database, patient) in self._hers}
        return [record for record in records if record.case.patient in hers]

    def _identity(self, record: Record[C]) -> CaseIdentity:
        case = record.case
        return CaseIdentity(
            kind=self.index.kind,
            case_id=case.id,
            reference=record.reference,
            patient=case.patient,
            study_uid=case.study_uid,
            place=self._labeller.place(case),
        )

    def _finished(self, one: PreparedCase[C]) -> PreparedCase[C]:
        """A case with the reference that it had before, and with its stated facts only where they differ."""
        known = self._known.get(one.case.id)
        return replace(
            one, reference=known.reference if known else "", stated=None if one.stated == one.case else one.stated
        )

    def _store(self, prepared: Sequence[PreparedCase[C]], is_current: Callable[[], bool]) -> None:
        database = self._database
        unchanged = {(record.case, record.source, record.stated) for record in self.stored}
        changed = [one for one in prepared if (one.case, one.source, one.stated) not in unchanged]
        gone = {record.case.id for record in self.stored} - {one.case.id for one in prepared}

        def still_true() -> bool:
            """Keeps a slow run from undoing a newer change, such as the erasure of the patient."""
            with self.index.transaction() as cases:
                stored = self._stored_in(cases)
            with database.transaction():
                if stored == self.stored and all(map(self._is_free, self._claimed)) and is_current():
                    retired_cases.put(database, (self._known[case_id] for case_id in gone))
                    return True
                if stored or instances.has_patient(database, self._patient_id):
                    jobs.schedule(database, LearnPatient(self._patient_id))
                return False

        self.index.update(changed, gone, only_if=still_true)
        for survivor in {one.case.patient.id for one in changed} - {self._patient_id}:
            if self.index.store.cases_of(survivor):
                jobs.schedule(database, LearnPatient(survivor))
