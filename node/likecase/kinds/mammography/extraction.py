"""Cuts out the regions that the evidence calls for, and mines normal ones from negative breasts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from likecase.cases import Region
from likecase.errors import UnusableError
from likecase.kinds.evidence import Evidence
from likecase.kinds.labelling import Labeller, Learning
from likecase.kinds.mammography.features import prepare_doubted, prepare_region
from likecase.kinds.mammography.labelling import PlannedRegion, plan_regions, with_biopsies
from likecase.kinds.mammography.loading import decode_mammogram
from likecase.kinds.mammography.voting import room_for_normals
from likecase.mammo.proposals import propose
from likecase.search.prepared import PreparedCase

NORMALS_AN_IMAGE = 2

_Prepared = PreparedCase[Region]


class RegionLabeller(Labeller[Region]):
    def prepare_cases(self, learning: Learning[Region]) -> list[_Prepared]:
        drawn, negative = plan_regions(learning.evidence)
        prepared = list(_drawn(learning, drawn))
        masses = sum(one.case.label == "mass" for one in [*learning.kept, *prepared])
        gained = masses - sum(record.case.label == "mass" for record in learning.stored)
        return [*prepared, *_normals(learning, negative, gained)]

    def with_outcomes(self, cases: Sequence[Region], evidence: Evidence) -> Sequence[Region]:
        return with_biopsies(cases, list(evidence.biopsies()))


def _drawn(learning: Learning[Region], plans: Sequence[PlannedRegion]) -> Iterator[_Prepared]:
    """The drawn regions. An image is opened once for all its new ones, and not at all if it has none."""
    by_image = defaultdict(list)
    for plan in plans:
        by_image[plan.image.key].append((plan, learning.reuse(plan.case, plan.source)))
    for pairs in by_image.values():
        new = [PreparedCase(plan.case, plan.source) for plan, reused in pairs if not reused]
        try:
            cut = iter(learning.files.run(cut_out, [pairs[0][0].image], new) if new else [])
        except UnusableError as error:
            cut = iter([error] * len(new))
        for plan, reused in pairs:
            if isinstance(outcome := reused or next(cut), UnusableError):
                drawing = [one for one in learning.evidence.received if one.instance.uid == plan.drawing_uid]
                learning.files.set_aside(drawing, outcome)
                if plan.image.path is None:
                    learning.files.fetch_images_of(drawing)
            else:
                yield outcome


def _normals(learning: Learning[Region], patterns: Sequence[PlannedRegion], more_masses: int) -> Iterator[_Prepared]:
    """The normal regions of negative breasts: those mined before, and new ones while the library has room."""
    index = learning.index
    room = room_for_normals(index.store.state(index.kind), index.settings.mammography.normals_per_mass, more_masses)
    for pattern in patterns:
        normals = list(_mined_before(learning, pattern))
        if not normals and pattern.image.readable:
            if room < 1:
                learning.postpone("waiting for more masses, before more normals")
                continue
            with suppress(UnusableError):
                normals = learning.files.run(mine, [pattern.image], PreparedCase(pattern.case, pattern.source))[:room]
            room -= len(normals)
        yield from normals


def _mined_before(learning: Learning[Region], pattern: PlannedRegion) -> Iterator[_Prepared]:
    with learning.index.transaction() as cases:
        for place in range(NORMALS_AN_IMAGE):
            if (record := cases.by_id(f"{pattern.case.id}-{place}")) and record.source == pattern.source:
                yield learning.index.revised(
                    cases, record, replace(pattern.case, id=record.case.id, box=record.case.box)
                )


def cut_out(image: Sequence[Path], planned: Sequence[_Prepared]) -> list[_Prepared | UnusableError]:
    """Each planned region of one image with its pixels, or the reason why it has none."""
    mammogram = decode_mammogram(image)
    outcomes: list[_Prepared | UnusableError] = []
    for one in planned:
        try:
            outcomes.append(prepare_region(one.case, one.source, mammogram.patch(one.case.box)))
        except UnusableError as error:
            outcomes.append(error)
    return outcomes


def mine(image: Sequence[Path], pattern: _Prepared) -> list[_Prepared]:
    """The breast tissue of one image that looks most like a mass, as the paper mined its false positives."""
    mammogram = decode_mammogram(image)
    normals: list[_Prepared] = []
    for proposal in propose(mammogram):
        region = replace(pattern.case, id=f"{pattern.case.id}-{len(normals)}", box=proposal.box)
        prepared, doubt = prepare_doubted(region, pattern.source, mammogram.patch(proposal.box))
        if not doubt:
            normals.append(prepared)
        if len(normals) == NORMALS_AN_IMAGE:
            break
    return normals
