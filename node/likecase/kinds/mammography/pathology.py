"""Attaches each biopsy to the mass that it was taken from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from likecase.cases import Region
from likecase.kinds.biopsies import BREAST_MASS, KnownBiopsy
from likecase.kinds.evidence import Evidence
from likecase.kinds.mammography.labelling import doubt_about
from likecase.kinds.pathology import Candidate, with_result
from likecase.text.locations import may_be_of, sizes_agree
from likecase.text.records import BiopsyResult, Breast, Finding, Located, Reason, Span

_HIGHLY_SUGGESTIVE = 5


@dataclass(frozen=True, eq=False)
class _Mass:
    """A mass in the library, and what its study's report says of its breast."""

    region: Region
    drawn: Located
    breast: Breast
    reported: Sequence[Finding]
    """The masses that the report gives in its breast."""

    @property
    def could_be(self) -> list[Finding]:
        """The reported masses of its size. If there is only one, a generous box still marks that."""
        alike = [one for one in self.reported if sizes_agree(one.size_mm, self.drawn.size_mm)]
        return list(self.reported) if len(self.reported) == 1 else alike

    def fits(self, result: BiopsyResult) -> bool:
        places: Sequence[Located] = self.could_be
        return any(may_be_of(result, one) for one in places or [self.drawn])


def with_biopsies(regions: Sequence[Region], evidence: Evidence) -> list[Region]:
    """The regions, each mass with the result that is surely its own, or that staff have accepted for it."""
    breasts = defaultdict(list)
    for region in regions:
        if region.label == "mass":
            breasts[region.patient, region.study_uid, region.laterality].append(region)
    attached = {}
    for (patient, _, side), in_breast in breasts.items():
        following = evidence.biopsies.following("breast", patient, in_breast[0].study_date)
        biopsies = [one for one in following if one.result.side in (side, "") or not side]
        masses = [_mass(region, evidence) for region in in_breast] if biopsies else []
        weighed = [(biopsy, _doubts(biopsy, masses)) for biopsy in biopsies]
        for mass in masses:
            candidates = [Candidate(biopsy, doubts[mass]) for biopsy, doubts in weighed if mass in doubts]
            about = doubt_about(mass.region, "", "Is this mass {}?")
            attached[mass.region.id] = with_result(mass.region, candidates, evidence.review, about)
    return [attached.get(region.id, region) for region in regions]


def _mass(region: Region, evidence: Evidence) -> _Mass:
    drawn = Located(organ="breast", side=region.laterality, sentence=Span(0, 0))
    if not (image := evidence.by_uid.get(region.image_uid)):
        return _Mass(region, drawn, Breast(), ())
    drawings = (one.drawing for one in evidence.drawn_on(image.instance) if one.drawing.box == region.box)
    size = next((drawing.size_mm(image.instance.spacing) for drawing in drawings), None)
    content = evidence.reports.of(image.instance).content
    breast = content.breasts.get(region.laterality, Breast())
    reported = [
        replace(one, side=region.laterality)
        for one in ([breast.mass] if breast.mass else content.findings)
        if one.name == BREAST_MASS and one.status in ("present", "doubted") and one.side in (region.laterality, "")
    ]
    return _Mass(region, replace(drawn, size_mm=size), breast, reported)


def _doubts(biopsy: KnownBiopsy, masses: Sequence[_Mass]) -> dict[_Mass, Reason | None]:
    """The masses of one breast that a biopsy may be of, each with why that is in doubt, if it is."""
    result, first = biopsy.result, masses[0]
    if result.target not in ("", "mass"):
        return {}
    if not (result.side and first.region.laterality):
        return dict.fromkeys(masses, Reason.SIDE_UNCLEAR)
    sampled = [one for one in first.reported if may_be_of(result, one)]
    fitting = [mass for mass in masses if mass.fits(result)]
    if not fitting:
        # Its site or size is another's. Unless the report has a mass that accounts for it, one of them may be wrong.
        return {} if sampled else dict.fromkeys(masses, Reason.OTHER_TARGET)
    in_view = Counter(mass.region.image_uid or mass.region.view for mass in fitting)
    doubts: dict[_Mass, Reason | None] = {}
    for mass in fitting:
        is_only = not mass.reported or (len(sampled) == 1 and mass.could_be == sampled and not sampled[0].several)
        if max(in_view.values()) > 1 or not is_only:
            doubts[mass] = Reason.SEVERAL_MASSES if mass.could_be or not mass.reported else Reason.OTHER_TARGET
        elif mass.breast.reason == Reason.OTHER_FINDING and not result.target:
            doubts[mass] = Reason.OTHER_TARGET
        else:
            # A benign result does not explain a mass that looked almost certainly malignant.
            unexplained = mass.breast.assessment == _HIGHLY_SUGGESTIVE and biopsy.report and not result.concordant
            doubts[mass] = Reason.DISCORDANT if unexplained and result.pathology == "benign" else None
    return doubts
