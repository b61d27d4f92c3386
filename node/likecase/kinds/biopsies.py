"""One patient's biopsy results, and the rule for which of them a lesion takes."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from likecase.cases import Biopsy, Ground, Pathology, Patient
from likecase.kinds.reports import StudyReport
from likecase.text.records import BiopsyResult, Breast, Organ, Reason, Span

WITHIN_DAYS = 365


@dataclass(frozen=True)
class KnownBiopsy:
    """One specimen's result, from a report or a table."""

    patient: Patient
    result: BiopsyResult
    ground: Ground
    day: str = ""
    """YYYYMMDD, if known."""
    report: StudyReport | None = None

    @property
    def claim(self) -> Pathology:
        """The pathology that it would give, were it not in doubt."""
        return "benign" if self.result.reason == Reason.DISCORDANT else self.result.pathology

    @property
    def key(self) -> str:
        """What tells it from her other results, for as long as it is not corrected."""
        return f"{self.claim} {self.ground.uid or self.day}"


def from_table(biopsy: Biopsy) -> KnownBiopsy:
    reason = None if biopsy.pathology else Reason.RESULTS_DIFFER
    result = BiopsyResult(
        organ="breast", side=biopsy.laterality, sentence=Span(0, 0), pathology=biopsy.pathology, reason=reason
    )
    words = f"Imported result of {biopsy.date}" if biopsy.date else "Imported result"
    ground = Ground(fact="pathology", source="table", words=words, certainty=biopsy.certainty)
    return KnownBiopsy(biopsy.patient, result, ground, biopsy.date)


def from_report(report: StudyReport) -> Iterator[KnownBiopsy]:
    """The results that a report gives, without those that it only recalls, corrects or upgrades."""
    content = report.content
    for result in content.biopsies:
        breast = content.breasts.get(result.side, Breast()) if result.organ == "breast" else Breast()
        is_upgraded = breast.pathology == "malignant" != result.pathology and result.target in ("", "mass")
        if is_upgraded or result.reason in (Reason.EARLIER_BIOPSY, Reason.CORRECTED):
            continue
        # An imaging report that ties a result to none of its masses may have had another finding sampled.
        is_untied = content.subject.procedure == "imaging" and breast.pathology_reason == Reason.OTHER_TARGET
        if is_untied and not result.target and not result.reason:
            result = replace(result, reason=Reason.OTHER_TARGET)
        day = report.part_with(result.sentence).issued[:8] or report.day
        yield KnownBiopsy(report.patient, result, report.ground("pathology", result.sentence, "biopsy"), day, report)


class Biopsies:
    """Her results, in the order of their days."""

    def __init__(self, known: Iterable[KnownBiopsy]) -> None:
        self.all = sorted(known, key=lambda one: (day_number(one.day), one.ground.uid))
        self._days = [day_number(one.day) for one in self.all]

    def following(self, organ: Organ, patient: Patient, study_date: str) -> list[KnownBiopsy]:
        """The results for an organ within a year after a study. A date that is not known rules nothing out."""
        found = self.all
        if day := day_number(study_date):
            within = slice(bisect_left(self._days, day), bisect_right(self._days, day + WITHIN_DAYS))
            found = found[: bisect_right(self._days, 0)] + found[within]
        return [one for one in found if one.result.organ == organ and one.patient.may_be(patient)]


def day_number(day: str) -> int:
    """A date's ordinal, or 0 if it is not a whole date."""
    try:
        return date.fromisoformat(day).toordinal()
    except ValueError:
        return 0


@dataclass(frozen=True)
class Candidate:
    """A result that may be of one lesion, and why that is in doubt, if it is."""

    biopsy: KnownBiopsy
    doubt: Reason | None = None

    @property
    def reason(self) -> Reason | None:
        """Why it does not count as it stands."""
        return self.biopsy.result.reason or self.doubt

    @property
    def is_proof(self) -> bool:
        return self.biopsy.ground.certainty == "biopsy"


def settle(
    candidates: Sequence[Candidate],
    decision: Callable[[KnownBiopsy], bool | None],
    ask: Callable[[KnownBiopsy, Reason], object],
) -> KnownBiopsy | None:
    """The result that a lesion takes, in whatever order they came. Where they conflict, a person is asked.

    `decision` tells whether staff have accepted or rejected a result for this lesion.
    """
    accepted = [one.biopsy for one in candidates if decision(one.biopsy)]
    left = [one for one in candidates if decision(one.biopsy) is not False]
    left.sort(key=lambda one: (one.biopsy not in accepted, bool(one.reason), not one.is_proof, not one.biopsy.report))
    if best := next((one for one in left if one.biopsy.claim == "malignant"), None):
        benign = any(one.biopsy.claim == "benign" and one.is_proof and not one.reason for one in left)
        objection = Reason.RESULTS_DIFFER if benign or any(o.reason == Reason.RESULTS_DIFFER for o in left) else None
    elif best := next((one for one in left if one.biopsy.claim), None):
        # A discordant, high-risk or indefinite result keeps any other from showing the lesion to be benign.
        objection = next((one.reason for one in candidates if not one.biopsy.result.pathology), None)
    else:
        return None
    if best.biopsy not in accepted and (reason := best.reason or objection):
        ask(best.biopsy, reason)
        return None
    return best.biopsy
