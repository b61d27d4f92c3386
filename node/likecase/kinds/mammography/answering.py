"""Answers a drawing on mammograms, or a study in which Likecase proposes the regions."""

from dataclasses import replace

from likecase.cases import Box
from likecase.errors import UnusableError
from likecase.kinds.answering import SearchRequest
from likecase.kinds.mammography.loading import one_of_each_view, open_mammogram
from likecase.kinds.mammography.voting import CLASSES
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import SCORE_THRESHOLD, propose
from likecase.search.voting import ClassCounts
from likecase.storage.instances import StoredInstance

MOST_DRAWN, MOST_PROPOSED = 12, 3
NOTHING_STOOD_OUT = (
    "No region stood out to the automatic search. This is not a negative reading: the search misses many masses, "
    "and looks for nothing else. To ask about a region, draw it and send the drawing."
)


def search_drawn(request: SearchRequest) -> None:
    """Search for each region that the request's drawing marks."""
    images = {one.instance.uid: one for one in request.usable}
    drawings = [drawing for drawing in request.lead.instance.drawings if drawing.image_uid in images]
    if len(drawings) > MOST_DRAWN:
        request.notes.append(f"Only the first {MOST_DRAWN} of the {len(drawings)} drawn regions were searched.")
    opened: dict[str, Mammogram] = {}
    for drawing in drawings[:MOST_DRAWN]:
        image = images[drawing.image_uid]
        try:
            if drawing.image_uid not in opened:
                with request.opening([image]):
                    opened[drawing.image_uid] = open_mammogram(image)
            _search(request, image, opened[drawing.image_uid], drawing.box, proposed=False)
        except UnusableError as error:
            request.notes.append(f"A drawn region was not searched: {error}.")


def search_proposed(request: SearchRequest) -> None:
    """Search for the regions that stand out most in the request's mammograms."""
    standing_out = []
    for image in one_of_each_view(request.of_kind("mammogram")):
        try:
            with request.opening([image]):
                mammogram = open_mammogram(image)
                proposals = propose(mammogram)
            if not proposals:
                raise UnusableError("no breast was found in it")
        except UnusableError as error:
            request.notes.append(f"An image was not searched: {error}.")
            continue
        request.searched = True
        standing_out += [(p, image, mammogram) for p in proposals if p.score >= SCORE_THRESHOLD]
    for proposal, image, mammogram in sorted(standing_out, key=lambda found: -found[0].score)[:MOST_PROPOSED]:
        _search(request, image, mammogram, proposal.box, proposed=True)
    if request.searched and not standing_out:
        request.notes.append(NOTHING_STOOD_OUT)
        if lacks := ClassCounts.of(request.indexes["regions"].store.state("regions"), CLASSES).lacks:
            request.notes.append(f"No vote is possible yet: {lacks}.")


def _search(request: SearchRequest, image: StoredInstance, mammogram: Mammogram, box: Box, *, proposed: bool) -> None:
    found = request.indexes["regions"].search(mammogram.patch(box), request.asker, pictures=True)
    side = {"L": "Left", "R": "Right", "": ""}[image.instance.laterality]
    where = f"{side} {image.instance.view}".strip()
    result = replace(found.result, image_uid=image.instance.uid, box=box, where=where, proposed=proposed)
    request.add(replace(found, result=result), image)
