"""Tells of each report and drawing whether a case rests on it, and if none does, why."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from likecase.cases import Case, Instance
from likecase.kinds.evidence import Evidence
from likecase.kinds.review import Untaught
from likecase.storage.uses import TAUGHT, Use


def uses_of(evidence: Evidence, cases: Iterable[Case]) -> Iterator[Use]:
    """What became of one patient's reports and drawings, given all her cases."""
    grounds = {ground.uid for case in cases for ground in case.grounds}
    # A drawing that was saved again teaches through its last version.
    for image_uid in {drawing.image_uid for holder, drawing in evidence.drawings() if holder.uid in grounds}:
        grounds |= {holder.uid for holder in evidence.saves_on(image_uid) if holder.uid not in evidence.review.reasons}
    for one in evidence.taught:
        version = evidence.by_uid[one.uid].version
        if one.kind == "report" and one.report and (one.report.text or one.report.status == "withdrawn"):
            exam, parts = evidence.reports.exam_of(one), {part.id for part in evidence.reports.of(one).parts}
            is_taught = one.uid in grounds or (one.report.id in parts and not grounds.isdisjoint(parts))
            reason = None if is_taught else _why_not(evidence, one, one.report.id in parts, exam is not None)
            yield Use(version, "reports", exam.study_uid if exam else "", *_outcome(reason))
        elif any(drawing.by_person for drawing in one.drawings):
            reason = None if one.uid in grounds else evidence.review.reasons.get(one.uid, Untaught.NO_CASE)
            yield Use(version, "drawings", one.drawings[0].study_uid, *_outcome(reason))


def _outcome(reason: StrEnum | None) -> tuple[str, str]:
    return (reason.name.lower(), reason.value) if reason else (TAUGHT, "")


def _why_not(evidence: Evidence, holder: Instance, is_current: bool, has_exam: bool) -> StrEnum:
    if not is_current:
        return Untaught.PRELIMINARY if holder.report and holder.report.status == "preliminary" else Untaught.REPLACED
    if noted := evidence.review.reasons.get(holder.uid):
        return noted
    content = evidence.reports.of(holder).content
    if content.subject.organ == "other":
        return Untaught.OTHER_ORGAN
    if content.subject.procedure == "biopsy":
        return next((one.reason for one in content.biopsies if one.reason), Untaught.NO_LESION)
    return Untaught.NO_CASE if has_exam else Untaught.NO_EXAM
