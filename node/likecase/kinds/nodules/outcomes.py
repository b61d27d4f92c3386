"""Attaches the results of later lung biopsies to nodules."""

from collections.abc import Sequence
from dataclasses import replace

from likecase.kinds.evidence import Evidence
from likecase.kinds.nodules.labelling import reported_nodules
from likecase.kinds.nodules.schema import Nodule
from likecase.text.locations import may_be_of
from likecase.text.records import BiopsyResult, Located, Span


def with_biopsies(nodules: Sequence[Nodule], evidence: Evidence) -> list[Nodule]:
    """Give a nodule the result of each biopsy that can be of no other nodule of its study, unless results differ."""
    attached = []
    for nodule in nodules:
        neighbours = [one for one in nodules if one.study_uid == nodule.study_uid and one.patient == nodule.patient]
        later = evidence.biopsies.following("lung", nodule.patient, nodule.study_date)
        fitting = [one for one in later if _is_only_of(one.result, nodule, neighbours, evidence)]
        if len({one.result.pathology for one in fitting}) == 1 and fitting[0].result.pathology and not nodule.pathology:
            nodule = replace(
                nodule,
                pathology=fitting[0].result.pathology,
                certainty="biopsy",
                histology=", ".join(dict.fromkeys(name for one in fitting for name in one.result.histology)),
                grounds=(*nodule.grounds, *(one.ground for one in fitting)),
            )
        attached.append(nodule)
    return attached


def _is_only_of(biopsy: BiopsyResult, nodule: Nodule, neighbours: Sequence[Nodule], evidence: Evidence) -> bool:
    """Whether a biopsy fits this nodule alone, among those drawn in its study and those that its report names."""
    if [one for one in neighbours if may_be_of(biopsy, _located(one))] != [nodule]:
        return False
    image = evidence.by_uid.get(nodule.image_uid)
    reported = reported_nodules(evidence.reports.of(image.instance).content) if image else []
    on_its_side = [one for one in reported if one.side in ("", nodule.laterality)]
    # A drawing does not say which lobe it lies in, so the report must leave no choice.
    return len(on_its_side) <= 1 and all(
        not one.several and may_be_of(biopsy, replace(one, side=nodule.laterality)) for one in on_its_side
    )


def _located(nodule: Nodule) -> Located:
    return Located(organ="lung", side=nodule.laterality, size_mm=nodule.size_mm, sentence=Span(0, 0))
