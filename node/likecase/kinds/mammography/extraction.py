"""Cuts out the regions that the evidence calls for, and mines normal ones from negative breasts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from likecase.cases import Box, Region
from likecase.errors import UnusableError
from likecase.kinds.corrections import corrected
from likecase.kinds.evidence import Evidence
from likecase.kinds.labelling import Labeller, Learning
from likecase.kinds.mammography.features import prepare_doubted, prepare_region
from likecase.kinds.mammography.labelling import PlannedRegion, doubt_about, plan_regions
from likecase.kinds.mammography.later_findings import LaterFindings
from likecase.kinds.mammography.loading import decode_mammogram
from likecase.kinds.mammography.pathology import with_biopsies
from likecase.kinds.mammography.voting import room_for_normals
from likecase.kinds.review import Untaught
from likecase.mammo.proposals import propose
from likecase.search.prepared import PreparedCase
from likecase.storage.instances import StoredInstance

NORMALS_AN_IMAGE = 2

_Prepared = PreparedCase[Region]


class RegionLabeller(Labeller[Region]):
    def prepare_cases(self, learning: Learning[Region]) -> list[_Prepared]:
        drawn, negative = plan_regions(learning.evidence)
        cases = learning.identify([plan.case for plan in drawn])
        drawn = [replace(plan, case=case) for plan, case in zip(drawn, cases, strict=True)]
        known = [*cases, *(one.case for one in learning.kept)]
        marked = (corrected(case, learning.corrections.get(case.id)) for case in known)
        later = LaterFindings(learning.evidence, filter(None, marked))
        prepared = list(_drawn(learning, [plan for plan in drawn if _still_holds(learning, plan, later)]))
        masses = sum(one.case.label == "mass" for one in [*learning.kept, *prepared])
        gained = masses - sum(record.case.label == "mass" for record in learning.stored)
        return [*prepared, *_normals(learning, negative, later, gained)]

    def place(self, case: Region) -> tuple[str, Box] | None:
        is_drawn = case.image_uid and not case.id.startswith(f"{case.image_uid}/proposed")
        return (case.image_uid, case.box) if is_drawn else None

    def with_outcomes(self, cases: Sequence[Region], evidence: Evidence) -> Sequence[Region]:
        return with_biopsies(cases, evidence)


def _still_holds(learning: Learning[Region], plan: PlannedRegion, later: LaterFindings) -> bool:
    """Whether a drawn region is anything but a normal that a later finding has put in doubt."""
    region, review = plan.case, learning.evidence.review
    if correction := learning.corrections.get(region.id):
        review.note([plan.drawing_uid] if correction.label is None else [], Untaught.REJECTED)
        return True
    if region.label != "normal" or not (finding := later.after(region, surely=True)):
        return True
    review.note([plan.drawing_uid], Untaught.LATER_MASS)
    return review.accepts(doubt_about(region, "normal", "Is this region normal?", Untaught.LATER_MASS, finding.words))


def _drawn(learning: Learning[Region], plans: Sequence[PlannedRegion]) -> Iterator[_Prepared]:
    """The drawn regions. An image or a slice is opened once for all its new ones, and not at all if it has none."""
    by_image = defaultdict(list)
    for plan in plans:
        # While its image cannot be opened, a case keeps the pixels that it has.
        reused = learning.reuse(plan.case, plan.source if plan.image.readable else "")
        if reused or not plan.image.failed:
            by_image[plan.image.key, plan.case.frame].append((plan, reused))
        if not plan.image.path and not (reused and reused.source == plan.source):
            learning.files.fetch_images_of(_drawing_of(learning, plan))
    for pairs in by_image.values():
        new = [PreparedCase(plan.case, plan.source) for plan, reused in pairs if not reused]
        try:
            cut = iter(learning.files.run(cut_out, [pairs[0][0].image], new) if new else [])
        except UnusableError as error:
            cut = iter([error] * len(new))
        for plan, reused in pairs:
            if isinstance(outcome := reused or next(cut), UnusableError):
                learning.files.set_aside(_drawing_of(learning, plan), outcome)
            else:
                yield outcome


def _drawing_of(learning: Learning[Region], plan: PlannedRegion) -> list[StoredInstance]:
    return [learning.evidence.by_uid[plan.drawing_uid]]


def _normals(
    learning: Learning[Region], patterns: Sequence[PlannedRegion], later: LaterFindings, more_masses: int
) -> Iterator[_Prepared]:
    """The normal regions of negative breasts: those mined before, and new ones while the library has room."""
    index = learning.index
    room = room_for_normals(index.store.state(index.kind), index.settings.mammography.normals_per_mass, more_masses)
    for pattern in patterns:
        normals = list(_mined_before(learning, pattern))
        reports = [ground.uid for ground in pattern.case.grounds]
        if later.after(pattern.case, surely=False):
            learning.evidence.review.note(reports, Untaught.LATER_MASS)
            yield from (one for one in normals if one.case.id in learning.corrections)
            continue
        if pattern.image.readable and not (normals and normals[0].source == pattern.source):
            if room < 1 and not normals:
                learning.postpone("waiting for more masses, before more normals")
                learning.evidence.review.note(reports, Untaught.NO_ROOM)
                continue
            room = max(room, 0) + len(normals)
            with suppress(UnusableError):
                normals = learning.files.run(mine, [pattern.image], PreparedCase(pattern.case, pattern.source))[:room]
            room -= len(normals)
        yield from normals


def _mined_before(learning: Learning[Region], pattern: PlannedRegion) -> Iterator[_Prepared]:
    with learning.index.transaction() as cases:
        for place in range(NORMALS_AN_IMAGE):
            if record := cases.by_id(f"{pattern.case.id}-{place}"):
                yield learning.index.revised(
                    cases, record, replace(pattern.case, id=record.case.id, box=record.case.box)
                )


def cut_out(image: Sequence[Path], planned: Sequence[_Prepared]) -> list[_Prepared | UnusableError]:
    """Each planned region of one image or slice with its pixels, or the reason why it has none."""
    mammogram = decode_mammogram(image, planned[0].case.frame)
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
