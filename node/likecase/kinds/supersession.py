"""Which of the reports and drawings that people made still stand, whatever order they came in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from likecase.cases import Box, Drawing, Instance, Report

SAME_REGION = 0.5
"""The overlap from which two boxes on one image are taken for one region."""
NEAR_FRAMES = 10
"""How many slices of a volume may lie between two drawings of one region."""


@dataclass(frozen=True)
class DrawnRegion:
    """One region, however often it was saved."""

    first_box: Box
    drawing: Drawing
    """The last version that has a name, or else the last."""
    uid: str
    """The object that holds that version."""


def current_reports(reports: Iterable[Report], only_adds: Callable[[Report], bool]) -> list[Report]:
    """Of one exam's reports, given in the order received: the last final or corrected one, then its addenda.

    `only_adds` tells a later report that does not replace the earlier one, such as a biopsy's.
    """
    signed = [report for report in _with_texts_sent_before(list(reports)) if report.status != "preliminary"]
    replaced = {uid for report in signed if report.status != "addendum" for uid in report.replaces}
    rank = {"final": 0, "corrected": 1, "addendum": 2, "withdrawn": 3}
    base: list[Report] = []
    additions: list[Report] = []
    for report in sorted(signed, key=lambda report: (report.issued.ljust(14, "0"), rank[report.status])):
        if report.id in replaced:
            continue
        if report.status == "withdrawn":
            base, additions = [], []
        elif report.status == "addendum":
            additions.append(report)
        elif only_adds(report):
            additions = [other for other in additions if report.status == "final" or not only_adds(other)] + [report]
        else:
            # A correction rewrites the whole report, and with it the addenda before it.
            additions = [other for other in additions if not base or only_adds(other)]
            base = [report]
    return base + additions


def _with_texts_sent_before(reports: Sequence[Report]) -> Iterator[Report]:
    """Gives a final report without text (HL7's status U) that of the last preliminary one before it, or drops it."""
    for place, report in enumerate(reports):
        if report.text or report.status != "final":
            yield report
        elif drafts := [
            draft
            for draft_place, draft in enumerate(reports)
            if draft.status == "preliminary" and (draft_place < place or draft.issued <= report.issued)
        ]:
            yield replace(max(reversed(drafts), key=lambda draft: draft.issued), status="final")


def current_drawings(objects: Sequence[Instance]) -> Iterator[tuple[Instance, Drawing]]:
    """People's drawings that nothing has superseded, oldest first, each with the object that holds it."""
    superseded = {uid for one in objects if one.kind == "drawing" for uid in one.references}
    # A correction rewrites the whole report, and with it the regions drawn in it.
    corrected = {
        uid for one in objects if one.report and one.report.status == "corrected" for uid in one.report.replaces
    }
    superseded |= {one.uid for one in objects if one.kind == "report" and one.uid in corrected}
    for one in sorted(objects, key=lambda one: one.created):
        if one.uid in superseded or (one.report and one.report.status == "preliminary" and one.kind == "report"):
            continue
        yield from ((one, drawing) for drawing in one.drawings if drawing.by_person)


def regions_of(drawings: Iterable[tuple[Instance, Drawing]]) -> list[DrawnRegion]:
    """The regions that the current drawings on one image amount to."""
    regions: list[DrawnRegion] = []
    for holder, drawing in drawings:
        same = next((i for i, one in enumerate(regions) if _is_same_region(one.drawing, drawing)), None)
        if same is None:
            regions.append(DrawnRegion(drawing.box, drawing, holder.uid))
        elif not is_bare(drawing) or is_bare(regions[same].drawing):
            regions[same] = replace(regions[same], drawing=drawing, uid=holder.uid)
    return regions


def _is_same_region(one: Drawing, other: Drawing) -> bool:
    return one.box.overlap(other.box) >= SAME_REGION and abs(one.frame - other.frame) <= NEAR_FRAMES


def on_largest_slices(drawings: Sequence[Drawing]) -> list[Drawing]:
    """One object's drawings, with a lesion that is outlined on several slices of a volume only where it is largest."""
    lesions: list[list[Drawing]] = []
    for drawing in sorted(drawings, key=lambda one: one.frame):
        if same := next((slices for slices in lesions if _continues(slices[-1], drawing)), None):
            same.append(drawing)
        else:
            lesions.append([drawing])
    chosen = set()
    for slices in lesions:
        most = max(one.box.width * one.box.height for one in slices)
        largest = [one for one in slices if one.box.width * one.box.height == most]
        chosen.add(largest[len(largest) // 2])
    return [one for one in drawings if one in chosen]


def _continues(last: Drawing, drawing: Drawing) -> bool:
    alike = (last.image_uid, last.label, last.text) == (drawing.image_uid, drawing.label, drawing.text)
    touches = last.box.holds(drawing.box.centre) or drawing.box.holds(last.box.centre)
    return alike and touches and 0 < drawing.frame - last.frame <= NEAR_FRAMES


def is_bare(drawing: Drawing) -> bool:
    """Whether a drawing has neither a label nor a name."""
    return not (drawing.label or drawing.text)
