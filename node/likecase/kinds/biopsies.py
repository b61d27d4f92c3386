"""One patient's biopsy results, from her reports and from tables."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date

from likecase.cases import Biopsy, Ground, Pathology, Patient
from likecase.kinds.reports import StudyReport
from likecase.storage.digests import digest
from likecase.text.locations import may_be_of
from likecase.text.records import BiopsyResult, Breast, Organ, Reason, ReportContent, Span

WITHIN_DAYS = 365
BREAST_MASS = "breast mass"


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
        # A decision keeps this key, and may outlast the erasure of the report's study.
        return f"{self.claim} {digest(self.ground.uid) if self.ground.uid else self.day}"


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
    results = [_tied(result, content) for result in content.biopsies if _is_current(result, content)]
    if content.discordance and not results:  # It disputes a result that another report gave.
        organ = content.subject.organ
        results.append(BiopsyResult(organ=organ, sentence=content.discordance, reason=Reason.DISCORDANT))
    for result in results:
        day = report.part_with(result.sentence).issued[:8] or report.day
        yield KnownBiopsy(report.patient, result, report.ground("pathology", result.sentence, "biopsy"), day, report)


def _breast_of(result: BiopsyResult, content: ReportContent) -> Breast:
    return content.breasts.get(result.side, Breast()) if result.organ == "breast" else Breast()


def _is_current(result: BiopsyResult, content: ReportContent) -> bool:
    is_upgraded = _breast_of(result, content).pathology == "malignant" != result.pathology
    is_past = result.reason in (Reason.EARLIER_BIOPSY, Reason.CORRECTED)
    return not (is_past or (is_upgraded and result.target in ("", "mass")))


def _tied(result: BiopsyResult, content: ReportContent) -> BiopsyResult:
    """An imaging report's result that names no target is of its only finding in that breast, or else is in doubt."""
    is_untied = _breast_of(result, content).pathology_reason == Reason.OTHER_TARGET
    if content.subject.procedure == "biopsy" or not is_untied or result.target or result.reason:
        return result
    seen = (one for one in content.findings if one.status in ("present", "doubted") and one.side in (result.side, ""))
    match [one for one in seen if one.name not in result.histology]:
        case [only] if only.name == BREAST_MASS and not only.several and may_be_of(result, only):
            return replace(result, target="mass", site=result.site | only.site, size_mm=only.size_mm)
    return replace(result, reason=Reason.OTHER_TARGET)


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
