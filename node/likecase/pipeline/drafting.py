"""From held files to cases that are ready to be stored. These functions may run on a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from likecase.cases import Exam, Region
from likecase.mammo import encoder
from likecase.mammo.proposals import propose
from likecase.pipeline.opening import decode_mammogram, describe_exam
from likecase.search.catalogue import Draft
from likecase.search.exams import draft_exam
from likecase.search.region_drafts import draft_region

NORMALS_AN_IMAGE = 2


def drawn(image: Sequence[Path], planned: Draft[Region]) -> list[Draft[Region]]:
    return [draft_region(planned.case, planned.source, decode_mammogram(image).patch(planned.case.box))]


def normals(image: Sequence[Path], pattern: Draft[Region]) -> list[Draft[Region]]:
    """The breast tissue that looks most like a mass, as the paper mined its false positives."""
    mammogram = decode_mammogram(image)
    drafts: list[Draft[Region]] = []
    for proposal in propose(mammogram):
        patch = mammogram.patch(proposal.box)
        if len(drafts) < NORMALS_AN_IMAGE and not encoder.encode([patch])[0].doubt:
            region = replace(pattern.case, id=f"{pattern.case.id}-{len(drafts)}", box=proposal.box)
            drafts.append(draft_region(region, pattern.source, patch))
    return drafts


def exam(slices: Sequence[Path], planned: Draft[Exam]) -> list[Draft[Exam]]:
    return [draft_exam(planned.case, planned.source, describe_exam(slices))]
