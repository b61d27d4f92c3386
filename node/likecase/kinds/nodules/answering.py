"""Answers drawings on CT slices: with similar nodules, or where a drawing holds none, with similar exams."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from likecase.cases import Box, Patient, Volume
from likecase.errors import UnusableError
from likecase.kinds.answering import SearchRequest
from likecase.kinds.chest.answering import search_slice, search_slices
from likecase.kinds.nodules.features import read_patch
from likecase.kinds.nodules.grouping import DrawnSlice, by_nodule, largest
from likecase.kinds.nodules.index import NoduleIndex
from likecase.nodules.descriptor import describe
from likecase.nodules.patches import cut
from likecase.search.ranking import Found
from likecase.storage.instances import files

MOST_DRAWN = 12
MOST_READ = 500
"""Grouping compares every two drawings."""


def search_drawn(request: SearchRequest) -> None:
    """Search for each nodule that the request's drawing marks, on the slice where it is largest."""
    images = {one.instance.uid: one for one in request.of_kind("ct")}
    drawn = [
        DrawnSlice(one, images[one.image_uid]) for one in request.lead.instance.drawings if one.image_uid in images
    ]
    groups = by_nodule(drawn[:MOST_READ])
    if len(groups) > MOST_DRAWN or len(drawn) > MOST_READ:
        request.notes.append(f"Only the first {min(len(groups), MOST_DRAWN)} drawn regions were searched.")
    without_nodule = []
    for group in groups[:MOST_DRAWN]:
        try:
            doubt = _search(request, largest(group))
        except UnusableError as error:
            doubt = str(error)
        if doubt:
            request.notes.append(_no_nodule(doubt))
            without_nodule += group
    if without_nodule:
        _search_exams(request, without_nodule)


def search_box(indexes: Mapping[str, Any], drawn_on: Volume, box: Box, asker: Sequence[Patient]) -> Found | None:
    """Search for a box that was drawn in the console. Returns None for a slice without Hounsfield units or spacing."""
    if drawn_on.voxels.dtype != np.int16 or not drawn_on.spacing:
        return None
    patch = cut(drawn_on.voxels[0], (drawn_on.spacing[2], drawn_on.spacing[1]), box)
    described = describe(patch)
    if described.doubt:
        with suppress(UnusableError):  # A crop shows no lungs.
            found = search_slice(indexes["exams"], drawn_on, asker)
            notes = (_no_nodule(described.doubt), *found.notes)
            return replace(found, result=replace(found.result, kind="exams"), notes=notes)
    index: NoduleIndex = indexes["nodules"]
    return index.search(described, asker, k=None, shown=patch)


def _no_nodule(doubt: str) -> str:
    return f"A drawing got no nodule vote: {doubt}. That does not exclude a nodule."


def _search(request: SearchRequest, one: DrawnSlice) -> str:
    """Add the result for one drawing, or return why it seems to hold no nodule."""
    if not (paths := files([one.image])):
        raise UnusableError("its image is no longer held, so send the image again")
    with request.opening([one.image]):
        patch = read_patch(paths[0], one.drawing.box, one.drawing.frame)
    described = describe(patch)
    if not described.doubt:
        sized = replace(described, size_mm=one.measured_mm or described.size_mm)
        found = request.indexes["nodules"].search(sized, request.asker, shown=patch)
        where = {"L": "Left lung", "R": "Right lung", "": ""}[one.side]
        placed = replace(found.result, image_uid=one.image.instance.uid, box=one.drawing.box, where=where)
        request.add(replace(found, result=replace(placed, frame=one.drawing.frame)), one.image)
    return described.doubt


def _search_exams(request: SearchRequest, drawn: Sequence[DrawnSlice]) -> None:
    named = {uid for one in drawn for uid in (one.drawing.image_uid, *one.drawing.other_images)}
    slices = [one for one in request.others if one.instance.uid in named and one.instance.kind == "ct"]
    try:
        found = search_slices(request, slices)
    except UnusableError as error:
        request.notes.append(f"Nor could the slices drawn on be compared with other exams: {error}.")
        request.searched = True
        return
    request.notes.append("The exams listed are those most like the whole slices drawn on, not like the drawing.")
    request.add(replace(found, result=replace(found.result, kind="exams")))
