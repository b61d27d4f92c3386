"""The nodules that the evidence about one patient ID calls for, and what is known of each. It opens no image."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from statistics import fmean

from likecase.cases import Drawing, Ground, Instance
from likecase.dicom.reading.captions import fold
from likecase.kinds.evidence import Evidence, by_study
from likecase.kinds.nodules.grouping import DrawnSlice, by_nodule, largest
from likecase.kinds.nodules.opinions import Opinion, from_evaluations, from_words
from likecase.kinds.nodules.schema import LIDC_CREDIT, Nodule, NoduleSchema, is_from_lidc
from likecase.kinds.reports import StudyReport
from likecase.kinds.review import ACCEPTED, Review, Untaught, location
from likecase.kinds.supersession import is_bare
from likecase.storage.digests import digest
from likecase.storage.doubts import Doubt
from likecase.text.locations import sizes_agree
from likecase.text.reading import Reader
from likecase.text.records import Finding, ReportContent

NODULE_FINDINGS = {"lung nodule", "lung mass"}
_NODULE_CODES = {"27925004", "427359005", "786838002", "RID3875", "RID50149", "RID50151", "RID50152", "RID50153"}
_ELSEWHERE = re.compile(
    r"\b(thyroid|tireoid|breast|mama|liver|hepat|adrenal|lymph|linfo|mediastin|skin|subcutan|rib\b)"
)


@dataclass(frozen=True)
class PlannedNodule:
    """A nodule whose slice has not been opened."""

    case: Nodule
    drawn: DrawnSlice
    """The drawing that it is cut out by."""
    is_named: bool
    """Whether a person called it a nodule. If not, only its report and its looks say that it is one."""

    @property
    def source(self) -> str:
        return digest(self.drawn.image.digest, self.drawn.drawing.frame, self.case.box)


def plan_nodules(evidence: Evidence) -> Iterator[PlannedNodule]:
    """A nodule for each place that people have drawn on and named, or that is the one nodule of its report."""
    on_image = defaultdict(list)
    for place, (holder, drawing) in enumerate(evidence.drawings()):
        on_image[drawing.image_uid].append((place, holder, drawing))
    for images in by_study([one for one in evidence.usable if one.instance.kind == "ct"]):
        drawn = {
            place: DrawnSlice(drawing, image, holder.uid)
            for image in images
            for place, holder, drawing in on_image.get(image.instance.uid, ())
            if holder.patient.may_be(image.instance.patient)
        }
        if drawn:
            yield from _plan_study(evidence, images[0].instance, by_nodule(drawn[place] for place in sorted(drawn)))


def _plan_study(evidence: Evidence, image: Instance, groups: Sequence[Sequence[DrawnSlice]]) -> Iterator[PlannedNodule]:
    report = evidence.reports.of(image)
    names = [next((one.drawing for one in reversed(group) if not is_bare(one.drawing)), None) for group in groups]
    possible = [
        (group, name)
        for group, name in zip(groups, names, strict=True)
        if not name or _names_nodule(name, evidence.reader)
    ]
    reported = reported_nodules(report.content)
    only = reported[0] if len(reported) == 1 and reported[0].status == "present" and not reported[0].several else None
    fitting = [group for group, _ in possible if only and _fits(only, largest(group))]
    for group, name in possible:
        is_reported = fitting == [group]
        accepted = [] if name else _reviewed(evidence.review, report, group, is_reported, is_fitting=group in fitting)
        if accepted is None:
            continue
        # A viewer saves a reader's drawing again and again, but she counts once.
        readings = {(one.drawing.box, one.drawing.evaluations): one.drawing.evaluations for one in group}
        opinion = from_evaluations(list(readings.values())).over(from_words([name.text] if name else []))
        grounds = [Ground(fact="label", source="drawing", uid=one.uid, words=one.drawing.text) for one in group]
        if only and is_reported:
            opinion = opinion.over(from_words([report.quote(only.sentence)]))
            grounds.append(report.ground("label", only.sentence))
        nodule = replace(_nodule(group, opinion, report.text), grounds=tuple(dict.fromkeys([*grounds, *accepted])))
        yield PlannedNodule(nodule, largest(group), bool(name or accepted))


def _reviewed(
    review: Review, report: StudyReport, group: Sequence[DrawnSlice], is_reported: bool, *, is_fitting: bool
) -> list[Ground] | None:
    """The grounds that review adds to an unnamed drawing, or None if it is not to be learnt."""
    drawn = largest(group)
    about = doubt_about(_nodule(group, from_words([]), ""), "Does this drawing mark a lung nodule?")
    doubt = replace(
        about, claim="nodule", image_uid=drawn.drawing.image_uid, frame=drawn.drawing.frame, box=drawn.drawing.box
    )
    near = [one for one in reported_nodules(report.content) if not (one.side and drawn.side) or one.side == drawn.side]
    if review.decision(doubt) is False:
        reason = Untaught.REJECTED
    elif is_reported:
        return []
    elif not near:
        reason = Untaught.NO_NODULE_REPORTED if report.parts else Untaught.NO_REPORT
    else:
        alike = [one for one in near if sizes_agree(one.size_mm, drawn.size_mm)]
        reason = (
            Untaught.SEVERAL_DRAWINGS if is_fitting else Untaught.NODULE_UNCLEAR if alike else Untaught.SIZE_DIFFERS
        )
        if review.accepts(replace(doubt, reason=reason, sentence=report.quote((alike or near)[0].sentence))):
            return [ACCEPTED]
    review.note((one.uid for one in group), reason)
    return None


def doubt_about(nodule: Nodule, question: str) -> Doubt:
    """A question about a nodule that a person could settle."""
    return Doubt(
        kind=NoduleSchema.name,
        patient=nodule.patient,
        study_uid=nodule.study_uid,
        case_id=nodule.id,
        location=location(nodule.laterality, "", nodule.study_date),
        question=question,
    )


def reported_nodules(content: ReportContent) -> list[Finding]:
    """The lung nodules and masses that a report sees or suspects."""
    return [one for one in content.findings if one.name in NODULE_FINDINGS and one.status in ("present", "doubted")]


def _fits(finding: Finding, drawn: DrawnSlice) -> bool:
    """Whether a drawing lies on a finding's side and has its size. At least one of the two must be known."""
    same_side = not finding.side or finding.side == drawn.side
    return bool(finding.side or finding.size_mm) and same_side and sizes_agree(finding.size_mm, drawn.size_mm)


def _names_nodule(drawing: Drawing, reader: Reader) -> bool:
    """Whether a drawing's words or codes affirm a nodule, and do not put it outside the lung."""
    stated = [
        drawing.text,
        *(one.value.meaning for one in drawing.evaluations if "site" in one.name.meaning.casefold()),
    ]
    if drawing.label == "normal" or _ELSEWHERE.search(fold(" ".join(stated))):
        return False
    if drawing.label or any(one.value.value in _NODULE_CODES for one in drawing.evaluations):
        return True
    return bool({"nodule", *NODULE_FINDINGS} & set(reader.read(drawing.text).findings))


def _nodule(group: Sequence[DrawnSlice], opinion: Opinion, report: str) -> Nodule:
    first, chosen = group[0].drawing, largest(group)
    image = chosen.image.instance
    # Outlines over several slices are each a reader's own. Of other drawings, the largest is the measurement.
    outlines = {one.drawing.box: one.measured_mm or 0 for one in group if one.drawing.shape == "segmentation"}
    size = fmean(outlines.values()) if outlines else chosen.measured_mm
    nodule = Nodule(
        id=f"{first.image_uid}/{first.frame}/{','.join(f'{length:.0f}' for length in astuple(first.box))}",
        patient=image.patient,
        study_uid=image.study_uid,
        accession=image.accession,
        report=report,
        burned_in_text=image.burned_in_text,
        credit=LIDC_CREDIT if is_from_lidc(image.patient) else "",
        box=chosen.drawing.box,
        label=opinion.label,
        rating=opinion.rating,
        readers=opinion.readers,
        size_mm=round(size, 1) if size else None,
        image_uid=image.uid,
        study_date=image.study_date,
        laterality=chosen.side,
    )
    return replace(nodule, **opinion.traits)  # type: ignore[arg-type]
