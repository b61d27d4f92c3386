"""Answers a chest CT series."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from likecase.cases import Patient, Volume
from likecase.chest.description import describe
from likecase.kinds.answering import SearchRequest
from likecase.kinds.chest.features import described_series
from likecase.kinds.chest.index import ExamIndex
from likecase.kinds.chest.scanning import describe_series
from likecase.search.ranking import Found
from likecase.storage.instances import StoredInstance, files


def search_series(request: SearchRequest) -> None:
    """Search for the exam that the request's slices belong to. A few key slices stand for their whole series."""
    series = {one.instance.series_uid for one in request.of_kind("ct")}
    whole = [one for one in request.others if one.instance.kind == "ct" and one.instance.series_uid in series]
    request.add(search_slices(request, whole))


def search_slices(request: SearchRequest, slices: Sequence[StoredInstance]) -> Found:
    """The exams most like these slices. Raises UnusableError if they show no lungs."""
    index: ExamIndex = request.indexes["exams"]
    with index.transaction() as cases:
        # A space of the paper's may go live while the slices are described.
        vois = index.settings.chest.method != "findings" or index.models(cases).image.space.uses_vois
    with request.opening(slices):
        described = described_series(files(slices), partial(describe_series, request.workspace, vois=vois))[1]
    return index.search(described, request.asker, pictures=True)


def search_slice(index: ExamIndex, drawn_on: Volume, asker: Sequence[Patient]) -> Found:
    """Search for exams that look like the one slice which was drawn on in the console."""
    found = index.search(describe(drawn_on), asker, pictures=True)
    return replace(found, notes=("These exams are like the whole slice, not only like the box.", *found.notes))
