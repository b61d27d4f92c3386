"""The regions that the evidence about one patient ID calls for, and their labels. Nothing here opens an image."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import date

from likecase.cases import Biopsy, Box, Instance, Region, Side
from likecase.kinds.evidence import Evidence, by_study
from likecase.kinds.mammography.loading import one_of_each_view, takes_drawings
from likecase.kinds.supersession import is_bare
from likecase.storage.digests import digest
from likecase.storage.instances import StoredInstance
from likecase.text.records import Breast

BIOPSY_WITHIN_DAYS = 365


@dataclass(frozen=True)
class PlannedRegion:
    """A region whose image has not been opened."""

    case: Region
    image: StoredInstance
    drawing_uid: str = ""

    @property
    def source(self) -> str:
        return digest(self.image.digest, self.case.box)


def plan_regions(evidence: Evidence) -> tuple[list[PlannedRegion], list[PlannedRegion]]:
    """The drawn regions, and for each image of a negative breast, the pattern for its normal regions."""
    drawn, negative = [], []
    for images in by_study([one for one in evidence.usable if takes_drawings(one)]):
        report = evidence.report_text(images[0].instance)
        breasts = evidence.report_content(images[0].instance).breasts
        on_image = {image.instance.uid: evidence.drawn_on(image.instance) for image in images}
        in_breast = Counter(image.instance.laterality for image in images for _ in on_image[image.instance.uid])
        with_mass = set()
        for image in images:
            side = image.instance.laterality
            breast = breasts.get(side, Breast())
            single_mass = breast.teaches == "mass"
            alone = in_breast[side] == 1 and not in_breast[""]
            for one in on_image[image.instance.uid]:
                label = one.drawing.label or ("mass" if is_bare(one.drawing) and single_mass and alone else None)
                if label is None:
                    continue
                name = ",".join(f"{length:.0f}" for length in astuple(one.first_box))
                region = replace(_region(image.instance, name, report), label=label, box=one.drawing.box)
                if label == "mass":
                    with_mass.add(side)
                    if mass := breast.mass:
                        assessment = "" if breast.assessment is None else str(breast.assessment)
                        region = replace(region, shape=mass.shape, margins=mass.margins, assessment=assessment)
                drawn.append(PlannedRegion(region, image, one.uid))
        for image in one_of_each_view([one for one in images if one.instance.kind == "mammogram"]):
            side = image.instance.laterality
            contradicted = with_mass & {side, ""} if side else with_mass
            if _is_negative(breasts, side) and not contradicted:
                negative.append(PlannedRegion(_region(image.instance, "proposed", report), image))
    return drawn, negative


def _is_negative(breasts: Mapping[Side, Breast], side: Side) -> bool:
    """Whether a breast gives normals. An image that does not say its side needs both to."""
    return all(breast.teaches == "normal" for its_side, breast in breasts.items() if side in (its_side, ""))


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
    """Give each mass the result for its patient and side, unless it could be another mass's or the results differ."""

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
