"""A mass or cancer found later withdraws the normals of that breast's earlier studies, as it may have been missed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from likecase.cases import Region, Side
from likecase.kinds.biopsies import BREAST_MASS, day_number
from likecase.kinds.evidence import Evidence
from likecase.kinds.reports import StudyReport

_LIKELY_CANCER = 5
"""The BI-RADS category from which a breast counts as having a cancer, whatever the finding."""


@dataclass(frozen=True)
class LaterFinding:
    side: Side
    day: int
    """Its date's ordinal, or 0 if that is not known."""
    study_uid: str
    words: str


class LaterFindings:
    """The masses and cancers of one patient: drawn, imported, reported or biopsied."""

    def __init__(self, evidence: Evidence, regions: Iterable[Region]) -> None:
        found = [
            LaterFinding(one.laterality, day_number(one.study_date), one.study_uid, "A mass is marked in this breast.")
            for one in regions
            if one.label == "mass"
        ]
        found += [finding for report in evidence.reports.current() for finding in _reported(report)]
        found += [
            LaterFinding(one.result.side, day_number(one.day), "", one.ground.words)
            for one in evidence.biopsies.all
            if one.result.organ == "breast" and one.claim == "malignant"
        ]
        found.sort(key=lambda one: (-one.day, one.words))
        self._latest_first = {
            side: [one for one in found if not side or one.side in (side, "")] for side in ("L", "R", "")
        }

    def after(self, normal: Region, *, surely: bool) -> LaterFinding | None:
        """Another study's finding in a normal's breast: `surely` of a later day, or else of no earlier one."""
        day, findings = day_number(normal.study_date), self._latest_first[normal.laterality]
        latest = next((one for one in findings if one.study_uid != normal.study_uid), None)
        if surely:
            return latest if latest and 0 < day < latest.day else None
        if latest and latest.day >= day:
            return latest
        last = next((one for one in reversed(findings) if one.study_uid != normal.study_uid), None)
        return last if last and not last.day else None


def _reported(report: StudyReport) -> Iterator[LaterFinding]:
    content, day = report.content, day_number(report.day)
    for finding in content.findings:
        if finding.name == BREAST_MASS and finding.status == "present":
            yield LaterFinding(finding.side, day, report.study_uid, report.quote(finding.sentence))
    for side, breast in content.breasts.items():
        if (breast.assessment or 0) >= _LIKELY_CANCER:
            yield LaterFinding(side, day, report.study_uid, report.quote(breast.sentence))
