"""Brings one patient's cases in line with all the evidence about her.

It starts from the whole evidence each time, so the order in which things came, and how often, makes no difference.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from likecase.cases import Biopsy, Box, Exam, Label, Patient, Region
from likecase.errors import UnusableError
from likecase.library.shelf import C, Record, Shelf
from likecase.pipeline import drafting, retraining
from likecase.pipeline.home import Home
from likecase.pipeline.ingest import fetching
from likecase.pipeline.jobs.heartbeat import Heartbeat, no_heartbeat
from likecase.pipeline.lessons import ExamLesson, Lessons, RegionLesson, with_biopsies
from likecase.pipeline.opening import UndecodableError
from likecase.search.catalogue import Catalogue, Draft
from likecase.storage import answers, biopsies, corrections, identities, instances, jobs
from likecase.storage.digests import digest
from likecase.storage.instances import StoredInstance
from likecase.storage.jobs import Retry

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Evidence:
    held: list[StoredInstance]
    biopsies: list[Biopsy]
    corrections: dict[tuple[str, str], str | None]
    proposals: dict[str, list[Box]]

    @property
    def version(self) -> object:
        """Leaves out the reasons, which learning itself writes."""
        return [(one.instance.uid, one.received) for one in self.held], self.biopsies, self.corrections


def _evidence(home: Home, patient_id: str) -> _Evidence:
    ids = {patient.id for patient in identities.all_of(home.database, Patient(patient_id))} | {patient_id}

    return _Evidence(
        instances.of_patient(home.database, patient_id),
        biopsies.of_patients(home.database, sorted(ids)),
        {(one.kind, one.case_id): one.label for one in corrections.of_patients(home.database, sorted(ids))},
        answers.proposals(home.database, sorted(ids)),
    )


def learn(home: Home, patient_id: str, watch: Heartbeat = no_heartbeat) -> Retry | None:
    learner = _Learner(home, patient_id, watch)
    learner.learn_regions()
    learner.learn_exams()
    learner.fetch_missing_images()
    retraining.follow_growth(home.database, home.engine)
    return Retry("waiting for more masses, before more normals", parked=True) if learner.wants_room else None


def relearn(home: Home, patient_id: str) -> None:
    """Apply a change in a patient's evidence now. If that is cut short, the node does it later."""
    jobs.schedule(home.database, jobs.LearnPatient(patient_id), seconds=home.settings.limits.job_seconds)
    job = jobs.find(home.database, jobs.LearnPatient(patient_id))
    outcome = learn(home, patient_id)
    if job:
        jobs.settle(home.database, job, outcome)


class _Learner:
    def __init__(self, home: Home, patient_id: str, watch: Heartbeat) -> None:
        self._home, self._patient_id, self._watch = home, patient_id, watch
        self._evidence = _evidence(home, patient_id)
        self._lessons = Lessons(self._evidence.held, self._evidence.proposals, home.engine.reader)
        self.wants_room = False

    def learn_regions(self) -> None:
        catalogue = self._home.engine.regions
        held, drafts = self._begin(catalogue)
        drawn, negative = self._lessons.regions()
        for lesson in drawn:
            drafts += self._drawn(lesson)
        gained = sum(draft.case.label == "mass" for draft in drafts) - sum(r.case.label == "mass" for r in held)
        room = retraining.room_for_normals(self._home.engine, gained)
        for lesson in negative:
            kept = list(self._kept_normals(lesson))
            if not kept and lesson.image.readable:
                self.wants_room |= room < 1
                if room >= 1:
                    with suppress(UnusableError):
                        kept = self._draft(drafting.normals, [lesson.image], Draft(lesson.case, lesson.source))[:room]
                room -= len(kept)
            drafts += kept
        drafts = self._corrected(catalogue, drafts)
        cases = with_biopsies([draft.case for draft in drafts], [*self._evidence.biopsies, *self._lessons.biopsies()])
        self._store(catalogue, held, [replace(draft, case=case) for draft, case in zip(drafts, cases, strict=True)])

    def learn_exams(self) -> None:
        catalogue = self._home.engine.exams
        held, drafts = self._begin(catalogue)
        for lesson in self._lessons.exams():
            case_id = self._exam_id(lesson.case, held, {draft.case.id for draft in drafts})
            drafts += self._exam(replace(lesson, case=replace(lesson.case, id=case_id)))
        self._store(catalogue, held, self._corrected(catalogue, drafts))

    def fetch_missing_images(self) -> None:
        known = {one.instance.uid for one in self._evidence.held}
        for one in self._evidence.held:
            if one.path and one.taught in self._lessons.taught and any(d.by_person for d in one.instance.drawings):
                missing = [want for want in fetching.wanted_by(one.instance) if want.uid not in known]
                fetching.order(self._home.database, self._home.settings, one.peer, one.instance.patient, missing)

    def _begin(self, catalogue: Catalogue[C, Any]) -> tuple[list[Record[C]], list[Draft[C]]]:
        """The cases held under the patient ID, and those of them that do not hang on received objects."""
        with catalogue.shelf() as shelf:
            held = shelf.by_patient_id(self._patient_id)
            drafts = []
            for record in held:
                patient = identities.current(self._home.database, record.case.patient)
                if not record.case.study_uid or patient.id != self._patient_id:
                    drafts.append(catalogue.revised(shelf, record, replace(record.case, patient=patient)))
            return held, drafts

    def _reused(self, catalogue: Catalogue[C, Any], case: C, source: str) -> list[Draft[C]]:
        """The case with its stored pixels, if what they were taken from begins with `source`."""
        with catalogue.shelf() as shelf:
            record = shelf.by_id(case.id)
            return [catalogue.revised(shelf, record, case)] if record and record.source.startswith(source) else []

    def _draft(
        self,
        make: Callable[[Sequence[Path], Draft[C]], list[Draft[C]]],
        held: Sequence[StoredInstance],
        planned: Draft[C],
    ) -> list[Draft[C]]:
        try:
            with self._watch(instances.file_names(held)):
                return next(self._home.pool.map_files(make, [(instances.files(held), planned)]))
        except UndecodableError as error:
            self._set_aside(held, error, failed=True)
            raise

    def _drawn(self, lesson: RegionLesson) -> list[Draft[Region]]:
        if reused := self._reused(self._home.engine.regions, lesson.case, lesson.source):
            return reused
        drawing = [one for one in self._evidence.held if one.instance.uid == lesson.drawing_uid]
        try:
            return self._draft(drafting.drawn, [lesson.image], Draft(lesson.case, lesson.source))
        except UnusableError as error:
            self._set_aside(drawing, error, failed=False)
            if lesson.image.path is None:
                for one in drawing:
                    fetching.order(
                        self._home.database,
                        self._home.settings,
                        one.peer,
                        one.instance.patient,
                        fetching.wanted_by(one.instance),
                    )
            return []

    def _kept_normals(self, lesson: RegionLesson) -> Iterator[Draft[Region]]:
        catalogue = self._home.engine.regions
        with catalogue.shelf() as shelf:
            for place in range(drafting.NORMALS_AN_IMAGE):
                if (record := shelf.by_id(f"{lesson.case.id}-{place}")) and record.source == lesson.source:
                    yield catalogue.revised(shelf, record, replace(lesson.case, id=record.case.id, box=record.case.box))

    def _exam_id(self, exam: Exam, held: Sequence[Record[Exam]], taken: set[str]) -> str:
        """The study's UID, unless another patient's exam has that, as after a mistaken ID was corrected."""
        for record in held:
            if record.case.study_uid == exam.study_uid and record.case.patient.may_be(exam.patient):
                return record.case.id
        with self._home.engine.exams.shelf() as shelf:
            is_free = exam.id not in taken and not self._is_anothers(shelf, exam)
        return exam.id if is_free else f"{exam.id}/{digest(exam.patient)[:8]}"

    def _is_anothers(self, shelf: Shelf[C], case: C) -> bool:
        record = shelf.by_id(case.id)
        return bool(record and not identities.current(self._home.database, record.case.patient).may_be(case.patient))

    def _exam(self, lesson: ExamLesson) -> list[Draft[Exam]]:
        whole = all(one.path for one in lesson.slices)
        # Once retention has taken some slices, the stored description beats one made from the rest.
        if reused := self._reused(self._home.engine.exams, lesson.case, lesson.source if whole else lesson.withdrawals):
            return reused
        if not whole or all(one.reason for one in lesson.slices):
            return []
        try:
            drafts = self._draft(drafting.exam, lesson.slices, Draft(lesson.case, lesson.source))
        except UnusableError as error:
            self._set_aside(lesson.slices, error, failed=False)
            return []
        if any(one.reason for one in lesson.slices):
            instances.set_aside(self._home.database, instances.file_names(lesson.slices), "", failed=False)
        return drafts

    def _set_aside(self, held: Sequence[StoredInstance], error: UnusableError, *, failed: bool) -> None:
        if names := instances.file_names(one for one in held if one.reason != str(error)):
            log.warning("Set aside %d objects from %s: %s", len(names), held[0].peer or "import", error)
            instances.set_aside(self._home.database, names, str(error), failed=failed)

    def _corrected(self, catalogue: Catalogue[C, Any], drafts: Sequence[Draft[C]]) -> list[Draft[C]]:
        """What staff have relabelled or withdrawn stays so."""
        corrected = []
        for draft in drafts:
            key = catalogue.kind, draft.case.id
            if key not in self._evidence.corrections:
                corrected.append(draft)
            elif (label := self._evidence.corrections[key]) and isinstance(draft.case, Region):
                corrected.append(replace(draft, case=replace(draft.case, label=cast(Label, label))))
        return corrected

    def _store(self, catalogue: Catalogue[C, Any], held: Sequence[Record[C]], drafts: Sequence[Draft[C]]) -> None:
        stored = {(record.case, record.source) for record in held}
        changed = [draft for draft in drafts if (draft.case, draft.source) not in stored]
        gone = {record.case.id for record in held} - {draft.case.id for draft in drafts}

        def still_true() -> bool:
            """Keeps a slow run from undoing a newer change, such as the erasure of the patient."""
            with catalogue.shelf() as shelf:
                same_cases = shelf.by_patient_id(self._patient_id) == held
                # Another worker may have given the ID of a new exam to another patient's meanwhile.
                ids = {record.case.id for record in held}
                new_exams = (d.case for d in changed if isinstance(d.case, Exam) and d.case.id not in ids)
                same_cases &= not any(self._is_anothers(shelf, exam) for exam in new_exams)
            if same_cases and _evidence(self._home, self._patient_id).version == self._evidence.version:
                return True
            jobs.schedule(self._home.database, jobs.LearnPatient(self._patient_id))
            return False

        catalogue.update(changed, gone, only_if=still_true)
        for survivor in {draft.case.patient.id for draft in changed} - {self._patient_id}:
            jobs.schedule(self._home.database, jobs.LearnPatient(survivor))
