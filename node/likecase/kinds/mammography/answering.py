"""Answers a drawing on mammograms, or a study in which Likecase proposes the regions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from likecase.cases import Box
from likecase.errors import UnusableError
from likecase.kinds.answering import SearchRequest
from likecase.kinds.mammography.loading import open_mammogram
from likecase.kinds.mammography.pairing import View, pair_views
from likecase.kinds.mammography.scanning import scan_of
from likecase.kinds.mammography.views import frame_drawn_on, place_in_words, views_to_search
from likecase.kinds.mammography.voting import CLASSES
from likecase.kinds.supersession import on_largest_slices
from likecase.mammo.patches import Mammogram
from likecase.search.voting import ClassCounts
from likecase.storage.instances import StoredInstance

MOST_DRAWN, MOST_PROPOSED = 12, 3
NOTHING_STOOD_OUT = (
    "No region stood out to the automatic search. This is not a negative reading: the search misses many masses, "
    "and looks for nothing else. To ask about a region, draw it and send the drawing."
)


@dataclass(frozen=True)
class _Marked:
    """A drawn or proposed region of one of the request's images."""

    image: StoredInstance
    box: Box
    view: View
    frame: int = 0

    @classmethod
    def of(cls, image: StoredInstance, mammogram: Mammogram, box: Box, frame: int = 0) -> Self:
        return cls(image, box, View.of(mammogram, box, image.instance.laterality, image.instance.view), frame)


def search_drawn(request: SearchRequest) -> None:
    """Search for each lesion that the request's drawing marks."""
    images = {one.instance.uid: one for one in request.usable}
    drawings = on_largest_slices([one for one in request.lead.instance.drawings if one.image_uid in images])
    if len(drawings) > MOST_DRAWN:
        request.notes.append(f"Only the first {MOST_DRAWN} of the {len(drawings)} drawn regions were searched.")
    opened: dict[tuple[str, int], Mammogram] = {}
    marked = []
    for drawing in drawings[:MOST_DRAWN]:
        image = images[drawing.image_uid]
        try:
            frame = frame_drawn_on(image.instance, drawing)
            if (image.key, frame) not in opened:
                with request.opening([image]):
                    opened[image.key, frame] = open_mammogram(image, frame)
            marked.append(_Marked.of(image, opened[image.key, frame], drawing.box, frame))
        except UnusableError as error:
            request.notes.append(f"A drawn region was not searched: {error}.")
    _search(request, _lesions(marked), proposed=False)


def search_proposed(request: SearchRequest) -> None:
    """Search for the lesions that stand out most in the request's mammograms."""
    scans, standing_out = [], []
    for image in views_to_search(request):
        request.examined[image.instance.uid] = False
        with _noting_failure(request, image):
            scans.append((image, scan_of(request.workspace, image)))
    for image, scan in scans:
        with _noting_failure(request, image):
            standing_out += [(proposed, image) for proposed in scan.result()]
            request.searched = request.examined[image.instance.uid] = True
    best = sorted(standing_out, key=lambda found: -found[0].score)[: 2 * MOST_PROPOSED]
    marked = [_Marked(image, proposed.box, proposed.view) for proposed, image in best]
    _search(request, _lesions(marked)[:MOST_PROPOSED], proposed=True)
    if request.searched and not standing_out:
        request.notes.append(NOTHING_STOOD_OUT)
        if lacks := ClassCounts.of(request.indexes["regions"].store.state("regions"), CLASSES).lacks:
            request.notes.append(f"No vote is possible yet: {lacks}.")


@contextmanager
def _noting_failure(request: SearchRequest, image: StoredInstance) -> Iterator[None]:
    try:
        with request.opening([image]):
            yield
    except UnusableError as error:
        request.notes.append(f"An image was not searched: {error}.")


def _lesions(marked: Sequence[_Marked]) -> list[list[_Marked]]:
    """The regions by lesion, each lesion's CC view first."""
    pairs = pair_views([one.view for one in marked])
    return [sorted((marked[place] for place in pair), key=lambda one: one.view.projection != "CC") for pair in pairs]


def _search(request: SearchRequest, lesions: Sequence[Sequence[_Marked]], *, proposed: bool) -> None:
    index = request.indexes["regions"]
    for number, regions in enumerate(lesions, 1):
        queries = [one.view.query for one in regions]
        views = [(index.search_view(q, request.asker, pictures=True), q.encoding.lesion_vector) for q in queries]
        for one, found in zip(regions, index.as_lesion(views, request.asker), strict=True):
            place = {
                "image_uid": one.image.instance.uid,
                "box": one.box,
                "frame": one.frame,
                "where": place_in_words(one.image.instance, one.frame),
            }
            result = replace(found.result, lesion=number, proposed=proposed, **place)
            request.add(replace(found, result=result), one.image)
