"""The regions that the evidence about one patient calls for, and their labels. Nothing here opens an image."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from enum import StrEnum

from likecase.cases import Box, Ground, Instance, Label, Region, Side
from likecase.errors import UnusableError
from likecase.kinds.evidence import Evidence, by_study
from likecase.kinds.mammography.loading import takes_drawings
from likecase.kinds.mammography.schema import RegionSchema
from likecase.kinds.mammography.views import frame_drawn_on, one_of_each_view
from likecase.kinds.review import ACCEPTED, Untaught, location
from likecase.kinds.supersession import DrawnRegion, is_bare
from likecase.storage.digests import digest
from likecase.storage.doubts import Doubt
from likecase.storage.instances import StoredInstance
from likecase.text.locations import sizes_agree
from likecase.text.records import Breast, Reason


@dataclass(frozen=True)
class PlannedRegion:
    """A region whose image has not been opened."""

    case: Region
    image: StoredInstance
    drawing_uid: str = ""

    @property
    def source(self) -> str:
        return digest(self.image.digest, self.case.box, *filter(None, [self.case.frame]))


def plan_regions(evidence: Evidence) -> tuple[list[PlannedRegion], list[PlannedRegion]]:
    """The drawn regions, and for each image of a negative breast, the pattern for its normal regions."""
    drawn: list[PlannedRegion] = []
    negative: list[PlannedRegion] = []
    for images in by_study([one for one in evidence.usable if takes_drawings(one)]):
        study = _Study(evidence, images)
        regions = list(filter(None, map(study.region, study.marks)))
        drawn += regions
        negative += study.negative_images({plan.case.laterality for plan in regions if plan.case.label == "mass"})
    return drawn, negative


def doubt_about(region: Region, claim: str, question: str, reason: str = "", sentence: str = "") -> Doubt:
    """A claim about a region that a person could settle."""
    return Doubt(
        kind=RegionSchema.name,
        patient=region.patient,
        study_uid=region.study_uid,
        image_uid=region.image_uid,
        frame=region.frame,
        box=region.box if region.image_uid else None,
        case_id=region.id,
        location=location(region.laterality, region.view, region.study_date),
        claim=claim,
        question=question,
        reason=reason,
        sentence=sentence,
    )


@dataclass(frozen=True, eq=False)
class _Mark:
    """A drawn region on its image."""

    image: StoredInstance
    drawn: DrawnRegion
    frame: int

    @property
    def side(self) -> Side:
        return self.image.instance.laterality

    @property
    def size_mm(self) -> float | None:
        return self.drawn.drawing.size_mm(self.image.instance.spacing)


class _Study:
    """Checks the drawings of one study against its report."""

    def __init__(self, evidence: Evidence, images: Sequence[StoredInstance]) -> None:
        self._review, self._images = evidence.review, images
        self._report = evidence.reports.of(images[0].instance)
        self._breasts = self._report.content.breasts
        self.marks = []
        for image, drawn in [(one, region) for one in images for region in evidence.drawn_on(one.instance)]:
            try:
                mark = _Mark(image, drawn, frame_drawn_on(image.instance, drawn.drawing))
            except UnusableError:
                self._review.note([drawn.uid], Untaught.NO_SLICE)
                continue
            if is_bare(mark.drawn.drawing) and self._review.decision(self._doubt(mark)) is False:
                self._note(Untaught.REJECTED, mark)
            else:
                self.marks.append(mark)

    def region(self, mark: _Mark) -> PlannedRegion | None:
        """The region that a drawing gives, if it gives one."""
        drawing, breast = mark.drawn.drawing, self._breasts.get(mark.side, Breast())
        grounds = [Ground(fact="label", source="drawing", uid=mark.drawn.uid, words=drawing.text)]
        label: Label | None = drawing.label
        if not is_bare(drawing) and not label:
            self._review.note([mark.drawn.uid], Untaught.OTHER_NAME)
            return None
        if not label and (objection := self._objection(mark)):
            reason, told = objection
            if not (told and self._review.accepts(self._doubt(mark, reason, self._report.quote(told.sentence)))):
                self._note(reason, mark)
                return None
            grounds += [self._report.ground("label", told.sentence), ACCEPTED]
        region = replace(self._drawn_region(mark), label=label or "mass")
        if region.label == "mass" and (mass := breast.mass) and sizes_agree(mass.size_mm, mark.size_mm):
            grounds.append(self._report.ground("label", mass.sentence))
            assessment = "" if breast.assessment is None else str(breast.assessment)
            region = replace(region, shape=mass.shape, margins=mass.margins, assessment=assessment)
        return PlannedRegion(replace(region, grounds=tuple(dict.fromkeys(grounds))), mark.image, mark.drawn.uid)

    def _objection(self, mark: _Mark) -> tuple[StrEnum, Breast | None] | None:
        """Why an unnamed drawing is not surely the reported mass, and the breast if a person could settle that."""
        if not self._report.parts:
            return Untaught.NO_REPORT, None
        possible = [one for side, one in self._breasts.items() if mark.side in (side, "") and _may_have_mass(one)]
        if not possible:
            return Untaught.NO_MASS_REPORTED, None
        breast = possible[0]
        if reason := breast.reason or (not mark.side and Reason.SIDE_UNCLEAR):
            return reason, breast
        stated = breast.mass.size_mm if breast.mass else None
        if not sizes_agree(stated, mark.size_mm):
            return Untaught.SIZE_DIFFERS, breast
        fitting = [one for one in self.marks if one.side in (mark.side, "") and sizes_agree(stated, one.size_mm)]
        if len(fitting) > 1 and not (stated and _are_views_of_one(fitting)):
            return Untaught.SEVERAL_DRAWINGS, breast
        return None

    def negative_images(self, with_mass: set[Side]) -> Iterator[PlannedRegion]:
        """The images of each breast that the report calls negative, and in which nobody has drawn a mass."""
        for image in one_of_each_view([one for one in self._images if one.instance.kind == "mammogram"]):
            side = image.instance.laterality
            # An image that does not say its side needs both to be negative.
            breasts = [breast for its_side, breast in self._breasts.items() if side in (its_side, "")]
            if any(breast.teaches != "normal" for breast in breasts):
                continue
            if with_mass & {side, ""} if side else with_mass:
                self._note(Reason.CONTRADICTION)
            else:
                ground = self._report.ground("label", breasts[0].sentence)
                yield PlannedRegion(replace(self._region(image.instance, "proposed"), grounds=(ground,)), image)
        sides = {image.instance.laterality for image in self._images}
        imaged = [breast for side, breast in self._breasts.items() if sides & {side, ""}]
        if any(breast.teaches == "mass" for breast in imaged):
            self._note(Untaught.NO_DRAWING)
        elif all(breast.reason for breast in imaged):
            # The reasons are listed from the general to the particular.
            self._note(max((breast.reason for breast in imaged if breast.reason), key=list(Reason).index))

    def _note(self, reason: StrEnum, mark: _Mark | None = None) -> None:
        """Give the report, and a drawing, the reason why they may teach nothing."""
        if reason != Untaught.NO_MASS_REPORTED:
            self._review.note((part.id for part in self._report.parts), reason)
        self._review.note([mark.drawn.uid] if mark else [], reason)

    def _doubt(self, mark: _Mark, reason: str = "", sentence: str = "") -> Doubt:
        size = f" of {mark.size_mm:.0f} mm" if mark.size_mm else ""
        return doubt_about(self._drawn_region(mark), "mass", f"Does this drawing{size} mark a mass?", reason, sentence)

    def _drawn_region(self, mark: _Mark) -> Region:
        name = ",".join(f"{length:.0f}" for length in astuple(mark.drawn.first_box))
        name += f",{mark.frame + 1}" if mark.frame else ""
        return replace(self._region(mark.image.instance, name), box=mark.drawn.drawing.box, frame=mark.frame)

    def _region(self, image: Instance, name: str) -> Region:
        return Region(
            id=f"{image.uid}/{name}",
            patient=image.patient,
            study_uid=image.study_uid,
            accession=image.accession,
            report=self._report.text,
            burned_in_text=image.burned_in_text,
            label="normal",
            box=Box(0, 0, 0, 0),
            image_uid=image.uid,
            image_type=image.image_type,
            study_date=image.study_date,
            laterality=image.laterality,
            view=image.view,
        )


def _may_have_mass(breast: Breast) -> bool:
    return breast.teaches == "mass" or bool(breast.reason and breast.reason.needs_review)


def _are_views_of_one(marks: Sequence[_Mark]) -> bool:
    """Whether drawings of the reported size are one mass, measured once on each of several images."""
    measured = all(one.size_mm and (is_bare(one.drawn.drawing) or one.drawn.drawing.label == "mass") for one in marks)
    return measured and len({one.image.key for one in marks}) == len(marks) and len({one.side for one in marks}) == 1
