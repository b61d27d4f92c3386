"""Attaches the results of later lung biopsies to nodules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from likecase.kinds.evidence import Evidence
from likecase.kinds.nodules.labelling import doubt_about, reported_nodules
from likecase.kinds.nodules.schema import Nodule
from likecase.kinds.pathology import Candidate, with_result
from likecase.text.locations import may_be_of
from likecase.text.records import BiopsyResult, Located, Reason, Span


def with_biopsies(nodules: Sequence[Nodule], evidence: Evidence) -> list[Nodule]:
    """The nodules, each with the result that is surely its own, or that staff have accepted for it."""
    by_study = defaultdict(list)
    for nodule in nodules:
        by_study[nodule.patient, nodule.study_uid].append(nodule)
    attached = []
    for nodule in nodules:
        neighbours, candidates = by_study[nodule.patient, nodule.study_uid], []
        for biopsy in evidence.biopsies.following("lung", nodule.patient, nodule.study_date):
            result = biopsy.result
            if may_be_of(result, _located(nodule)):
                is_only = _is_only_of(result, nodule, neighbours, evidence)
                candidates.append(Candidate(biopsy, None if is_only else Reason.OTHER_TARGET))
            elif not (result.side and nodule.laterality):
                candidates.append(Candidate(biopsy, Reason.SIDE_UNCLEAR))
        attached.append(with_result(nodule, candidates, evidence.review, doubt_about(nodule, "Is this nodule {}?")))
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
