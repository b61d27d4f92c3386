"""The cases that the evidence about one patient ID calls for. Nothing here opens an image."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import date
from functools import cache

from likecase.cases import Biopsy, Box, Exam, Instance, Region, Report, Side
from likecase.pipeline.opening import one_of_each_view, takes_drawings
from likecase.pipeline.standing import Mark, is_bare, standing_marks, standing_reports
from likecase.storage import instances
from likecase.storage.digests import digest
from likecase.storage.instances import StoredInstance
from likecase.text.breast import Breast, read_breasts
from likecase.text.reading import Reader

OWN_REGION = 0.8
"""The overlap from which a bare drawing is taken for a proposal of ours that a viewer saved again."""
BIOPSY_WITHIN_DAYS = 365


@dataclass(frozen=True)
class RegionLesson:
    case: Region
    image: StoredInstance
    drawing_uid: str = ""

    @property
    def source(self) -> str:
        return digest(self.image.digest, self.case.box)


@dataclass(frozen=True)
class ExamLesson:
    case: Exam
    slices: tuple[StoredInstance, ...]
    withdrawals: str
    """A digest of the study's withdrawn slices."""

    @property
    def source(self) -> str:
        return self.withdrawals + digest(*(held.digest for held in self.slices))


class Lessons:
    def __init__(self, held: Sequence[StoredInstance], proposals: Mapping[str, Sequence[Box]], reader: Reader) -> None:
        self._withdrawn = instances.withdrawn(held)
        self._everything = held
        self._held = [one for one in held if one.instance.uid not in self._withdrawn and not one.failed]
        self._proposals = proposals
        self._breasts = cache(lambda text: read_breasts(reader, text))
        self.taught = [one.taught for one in sorted(self._held, key=lambda one: one.received) if one.taught]

    def _studies(self, held: Sequence[StoredInstance]) -> list[list[StoredInstance]]:
        """One study UID under two issuers is two patients' studies."""
        issuers: dict[str, set[str]] = defaultdict(set)
        studies = defaultdict(list)
        for one in held:
            issuers[one.instance.study_uid] |= {one.instance.patient.issuer} - {""}
        for one in held:
            study_uid = one.instance.study_uid
            studies[study_uid, one.instance.patient.issuer if len(issuers[study_uid]) > 1 else ""].append(one)
        return list(studies.values())

    def _is_biopsy(self, report: Report) -> bool:
        breasts = self._breasts(report.text).values()
        return any(breast.pathology for breast in breasts) and all(breast.assessment is None for breast in breasts)

    def _reports(self, about: Instance) -> list[Report]:
        """The standing reports of an object's study, found by study UID or by accession number."""
        hers = [
            (one.kind, one.report)
            for one in self.taught
            if one.report
            and one.patient.may_be(about.patient)
            and (
                one.uid == about.uid
                or (one.study_uid and one.study_uid == about.study_uid)
                or (one.report.accession and one.report.accession == about.accession)
            )
        ]
        # The words beside a drawing count only where there is no report proper.
        proper = [report for kind, report in hers if kind == "report"]
        return standing_reports(proper or [report for _, report in hers], self._is_biopsy)

    def _report_text(self, about: Instance) -> str:
        return "\n".join(
            f"Addendum:\n{report.text}" if report.status == "addendum" else report.text
            for report in self._reports(about)
        )

    def exams(self) -> Iterator[ExamLesson]:
        for slices in self._studies([one for one in self._held if one.instance.kind == "ct"]):
            first = slices[0].instance
            report = self._report_text(first)
            if report or any(one.taught for one in slices):
                exam = Exam(
                    id=first.study_uid,
                    patient=first.patient,
                    study_uid=first.study_uid,
                    accession=first.accession,
                    report=report,
                    burned_in_text=any(one.instance.burned_in_text for one in slices),
                )
                gone = (one.instance for one in self._everything if one.instance.uid in self._withdrawn)
                withdrawals = digest(*(one.uid for one in gone if one.kind == "ct" and one.study_uid == exam.study_uid))
                yield ExamLesson(exam, tuple(slices), withdrawals)

    def regions(self) -> tuple[list[RegionLesson], list[RegionLesson]]:
        """The drawn regions, and for each image of a negative breast, the pattern for its normal regions."""
        drawn, negative = [], []
        for images in self._studies([one for one in self._held if takes_drawings(one)]):
            report = self._report_text(images[0].instance)
            breasts = self._breasts(report)
            marks = {image.instance.uid: self._marks(image.instance) for image in images}
            in_breast = Counter(image.instance.laterality for image in images for _ in marks[image.instance.uid])
            with_mass = set()
            for image in images:
                side = image.instance.laterality
                breast = _breast(breasts, side)
                single_mass = bool(side and breast and breast.masses == 1 and breast.assessment != 1)
                alone = in_breast[side] == 1 and not in_breast[""]
                for mark in marks[image.instance.uid]:
                    label = mark.drawing.label or ("mass" if is_bare(mark.drawing) and single_mass and alone else None)
                    if label is None:
                        continue
                    name = ",".join(f"{length:.0f}" for length in astuple(mark.first_box))
                    region = replace(_region(image.instance, name, report), label=label, box=mark.drawing.box)
                    if label == "mass":
                        with_mass.add(side)
                        if breast and single_mass:
                            assessment = "" if breast.assessment is None else str(breast.assessment)
                            region = replace(region, shape=breast.shape, margins=breast.margins, assessment=assessment)
                    drawn.append(RegionLesson(region, image, mark.uid))
            for image in one_of_each_view([one for one in images if one.instance.kind == "mammogram"]):
                side = image.instance.laterality
                breast = _breast(breasts, side)
                contradicted = with_mass & {side, ""} if side else with_mass
                if breast and breast.assessment == 1 and not breast.masses and not contradicted:
                    negative.append(RegionLesson(_region(image.instance, "proposed", report), image))
        return drawn, negative

    def _marks(self, image: Instance) -> list[Mark]:
        hers = [one for one in self.taught if (one.drawings or one.report) and one.patient.may_be(image.patient)]
        ours = self._proposals.get(image.uid, ())
        return [
            mark
            for mark in standing_marks(hers).get(image.uid, [])
            if not (is_bare(mark.drawing) and any(box.overlap(mark.drawing.box) >= OWN_REGION for box in ours))
        ]

    def biopsies(self) -> Iterator[Biopsy]:
        for one in self.taught:
            if one.report and one.report in self._reports(one):
                for side, breast in self._breasts(one.report.text).items():
                    if breast.pathology:
                        yield Biopsy(one.patient, side, breast.pathology, one.report.issued[:8] or one.study_date)


def _breast(breasts: Mapping[Side, Breast], side: Side) -> Breast | None:
    """An image that does not say its side has only what holds for both."""
    if side:
        return breasts.get(side)
    return breasts["L"] if "L" in breasts and breasts["L"] == breasts.get("R") else None


def _region(image: Instance, name: str, report: str) -> Region:
    return Region(
        id=f"{image.uid}/{name}",
        patient=image.patient,
        study_uid=image.study_uid,
        accession=image.accession,
        report=report,
        burned_in_text=image.burned_in_text,
        label="normal",
        box=Box(0, 0, 0, 0),
        image_uid=image.uid,
        study_date=image.study_date,
        laterality=image.laterality,
        view=image.view,
    )


def with_biopsies(regions: Sequence[Region], biopsies: Sequence[Biopsy]) -> list[Region]:
    """Gives each mass the result for its patient and side, unless it could be another mass's or the results differ."""

    def view_of(region: Region) -> tuple[object, ...]:
        return region.patient, region.study_uid, region.laterality, region.image_uid or region.view

    masses = [region for region in regions if region.label == "mass"]
    in_view = Counter(map(view_of, masses))
    crowded = {view_of(mass)[:3] for mass in masses if in_view[view_of(mass)] > 1}
    attached = []
    for region in regions:
        results = {
            biopsy.pathology
            for biopsy in biopsies
            if biopsy.patient.may_be(region.patient)
            and biopsy.laterality == region.laterality
            and _follows(biopsy.date, region.study_date)
        }
        applies = region.label == "mass" and view_of(region)[:3] not in crowded and len(results) == 1
        attached.append(replace(region, pathology=results.pop()) if applies else region)
    return attached


def _follows(biopsy_date: str, study_date: str) -> bool:
    try:
        return 0 <= (date.fromisoformat(biopsy_date) - date.fromisoformat(study_date)).days <= BIOPSY_WITHIN_DAYS
    except ValueError:  # A date that is not known rules nothing out.
        return True
