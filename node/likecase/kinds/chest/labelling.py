"""The chest CT exams that the evidence about one patient ID calls for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from likecase.cases import Exam
from likecase.dicom.reading.provenance import may_bear_text
from likecase.errors import UnusableError
from likecase.kinds.chest.features import described_series, prepare_exam
from likecase.kinds.evidence import Evidence, by_study
from likecase.kinds.labelling import Labeller, Learning
from likecase.search.prepared import PreparedCase
from likecase.storage.digests import digest
from likecase.storage.instances import StoredInstance

_KEPT = "/kept"
"""Ends the source of an exam that keeps its slices, so that it replaces a 0.1.0 exam of the very same files."""


@dataclass(frozen=True)
class PlannedExam:
    """An exam whose images have not been opened."""

    case: Exam
    slices: tuple[StoredInstance, ...]
    withdrawals: str
    """A digest of the study's withdrawn slices."""

    @property
    def source(self) -> str:
        return self.withdrawals + digest(*(one.digest for one in self.slices))


def plan_exams(evidence: Evidence) -> Iterator[PlannedExam]:
    """An exam for each CT study."""
    withdrawn = defaultdict(list)
    for one in evidence.received:
        if one.instance.kind == "ct" and one.instance.uid in evidence.withdrawn:
            withdrawn[one.instance.study_uid].append(one.instance.uid)
    for slices in by_study([one for one in evidence.usable if one.instance.kind == "ct"]):
        first = slices[0].instance
        report = evidence.reports.of(first)
        exam = Exam(
            id=first.study_uid,
            patient=first.patient,
            study_uid=first.study_uid,
            accession=first.accession,
            report=report.text,
            grounds=report.grounds,
            burned_in_text=all(one.instance.burned_in_text for one in slices),
        )
        yield PlannedExam(exam, tuple(slices), digest(*withdrawn[exam.study_uid]))


class ExamLabeller(Labeller[Exam]):
    def prepare_cases(self, learning: Learning[Exam]) -> list[PreparedCase[Exam]]:
        prepared: list[PreparedCase[Exam]] = []
        taken, stored = {one.case.id for one in learning.kept}, defaultdict(list)
        for record in learning.stored:
            stored[record.case.study_uid].append(record.case)
        for plan in plan_exams(learning.evidence):
            case_id = _exam_id(learning, plan.case, stored[plan.case.study_uid], taken)
            if exam := _described(learning, replace(plan, case=replace(plan.case, id=case_id))):
                prepared.append(exam)
                taken.add(case_id)
        return prepared


def _exam_id(learning: Learning[Exam], exam: Exam, stored: Sequence[Exam], taken: set[str]) -> str:
    """The study's UID, unless another patient's exam has that, as after a mistaken ID was corrected."""
    for other in stored:
        if other.patient.may_be(exam.patient):
            return other.id
    return exam.id if exam.id not in taken and learning.claim_id(exam) else f"{exam.id}/{digest(exam.patient)[:8]}"


def _described(learning: Learning[Exam], plan: PlannedExam) -> PreparedCase[Exam] | None:
    """The exam with its description, stored or new, or None if it can have none."""
    readable = [one for one in plan.slices if one.readable]
    # Once some slices are gone or have failed, the stored description beats one made from the rest.
    if reused := learning.reuse(plan.case, plan.source if len(readable) == len(plan.slices) else plan.withdrawals):
        if reused.source.endswith(_KEPT):
            return reused
        # Release 0.1.0 kept no slices. Its description serves until they are here again.
        learning.files.fetch_again([one for one in plan.slices if not one.path])
    if not all(one.path for one in plan.slices) or all(one.reason for one in readable):
        return learning.reuse(plan.case, plan.withdrawals)
    try:
        prepared = learning.files.run(_describe, readable, PreparedCase(plan.case, plan.source + _KEPT))
    except UnusableError as error:
        learning.files.set_aside(readable, error)
        return learning.reuse(plan.case, plan.withdrawals)
    learning.files.set_aside(readable, None)
    return prepared


def _describe(slices: Sequence[Path], planned: PreparedCase[Exam]) -> PreparedCase[Exam]:
    series, described = described_series(slices)
    prepared = prepare_exam(planned.case, planned.source, described)
    # Most studies hold some derived series, so only the provenance of the one that is pictured counts.
    return replace(prepared, withheld=True) if any(map(may_bear_text, series)) else prepared
