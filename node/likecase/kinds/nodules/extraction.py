"""Cuts out the nodules that the evidence calls for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from likecase.cases import Box, Picture
from likecase.dicom.reading.slices import read_ct_slice
from likecase.errors import UnusableError
from likecase.kinds.evidence import Evidence
from likecase.kinds.labelling import Labeller, Learning
from likecase.kinds.nodules.features import prepare_nodule, read_patch
from likecase.kinds.nodules.labelling import PlannedNodule, plan_nodules
from likecase.kinds.nodules.outcomes import with_biopsies
from likecase.kinds.nodules.schema import Nodule
from likecase.nodules.descriptor import NOT_FOUND, describe
from likecase.nodules.patches import in_lung_window
from likecase.search.prepared import PreparedCase


class NoduleLabeller(Labeller[Nodule]):
    def prepare_cases(self, learning: Learning[Nodule]) -> list[PreparedCase[Nodule]]:
        plans = list(plan_nodules(learning.evidence))
        cases = learning.identify([plan.case for plan in plans])
        prepared = (_prepared(learning, replace(plan, case=case)) for plan, case in zip(plans, cases, strict=True))
        return list(filter(None, prepared))

    def place(self, case: Nodule) -> tuple[str, Box] | None:
        return (case.image_uid, case.box) if case.image_uid else None

    @staticmethod
    def open_drawn(path: Path, frame: int, box: Box) -> tuple[Picture, Box]:
        drawn_on = read_ct_slice(path, frame)
        return in_lung_window(drawn_on.hounsfield), drawn_on.box(box)

    def with_outcomes(self, cases: Sequence[Nodule], evidence: Evidence) -> Sequence[Nodule]:
        return with_biopsies(cases, evidence)


def _prepared(learning: Learning[Nodule], plan: PlannedNodule) -> PreparedCase[Nodule] | None:
    """The nodule with its pixels, stored or new, or None if it can have none."""
    image = plan.drawn.image
    drawing = [learning.evidence.by_uid[plan.drawn.uid]]
    # While its image cannot be opened, a case keeps the pixels that it has.
    reused = learning.reuse(plan.case, plan.source if image.readable else "")
    if not image.path and not (reused and reused.source == plan.source):
        learning.files.fetch_images_of(drawing)
    if reused or image.failed:
        return reused
    try:
        return learning.files.run(
            _cut_out, [image], (PreparedCase(plan.case, plan.source), plan.drawn.drawing.frame, plan.is_named)
        )
    except UnusableError as error:
        learning.files.set_aside(drawing, error)
        return None


def _cut_out(image: Sequence[Path], task: tuple[PreparedCase[Nodule], int, bool]) -> PreparedCase[Nodule]:
    planned, frame, is_named = task
    if not image:
        raise UnusableError("its image is no longer held: send the image again")
    patch = read_patch(image[0], planned.case.box, frame)
    described = describe(patch)
    # A person who names a nodule is believed before the network, but not about one outside the lung.
    if described.doubt and not (is_named and described.doubt == NOT_FOUND):
        raise UnusableError(described.doubt)
    return prepare_nodule(planned.case, planned.source, patch, described)
