"""Answers a chest CT series."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from likecase.cases import Patient, Volume
from likecase.chest.description import Description, describe
from likecase.dicom.reading.series import slices_of
from likecase.dicom.reading.volumes import candidate_series, open_volume
from likecase.kinds.ahead import ArrivingRequest
from likecase.kinds.answering import SearchRequest
from likecase.kinds.chest.features import described_series
from likecase.kinds.chest.gaps import has_no_gaps
from likecase.kinds.chest.index import ExamIndex
from likecase.search.ranking import Found
from likecase.storage.digests import digest
from likecase.storage.instances import StoredInstance, files

HEADERS_A_STEP = 8
SERIES_OVER = 5
"""A series is taken to be over once this many slices of others have come after it."""


def describe_ahead(request: ArrivingRequest) -> None:
    """Read the headers of the new slices, and describe the best series so far once the sender has gone on to another.

    Which slices stand for a series depends on its length, so no pixels are read until it is over.
    """
    sent, new = ([one for one in some if one.instance.kind == "ct"] for some in (request.sent, request.new))
    for start in range(0, len(new), HEADERS_A_STEP):
        request.give_way()
        with request.opening(some := new[start : start + HEADERS_A_STEP]):
            for path in files(some):
                slices_of(path)
    under_way = {one.instance.series_uid for one in sent[-SERIES_OVER:]}
    if not {one.instance.series_uid for one in sent[-SERIES_OVER - len(new) :]} - under_way:
        return
    with request.opening(sent):
        paths = set(series := candidate_series(files(sent))[0])
        best = [one.instance for one in sent if one.path in paths]
        key = _key(series, vois := _uses_vois(request.indexes["exams"]))
        if best[0].series_uid not in under_way and has_no_gaps(best) and not request.workspace.get(key):
            request.workspace.keep(key, describe(open_volume(series), partial(_map_giving_way, request), vois=vois))


def _map_giving_way(request: ArrivingRequest, function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
    for arguments in zip(*columns, strict=True):
        request.give_way()
        yield function(*arguments)


def _key(series: Sequence[Path], vois: bool) -> tuple[str, str]:
    return "series", digest(vois, *(path.name for path in series))


def _uses_vois(index: ExamIndex) -> bool:
    """Whether the live space is one of the paper's, or the next will be."""
    with index.transaction() as cases:
        return index.settings.chest.method != "findings" or index.models(cases).image.space.uses_vois


def search_series(request: SearchRequest) -> None:
    """Search for the exam that the request's slices belong to. A few key slices stand for their whole series."""
    series = {one.instance.series_uid for one in request.of_kind("ct")}
    whole = [one for one in request.others if one.instance.kind == "ct" and one.instance.series_uid in series]
    request.add(search_slices(request, whole))


def search_slices(request: SearchRequest, slices: Sequence[StoredInstance]) -> Found:
    """The exams most like these slices. Raises UnusableError if they show no lungs."""
    index: ExamIndex = request.indexes["exams"]
    workspace, vois = request.workspace, _uses_vois(index)

    def describe_series(series: list[Path]) -> Description:
        return workspace.take(_key(series, vois)) or describe(open_volume(series), workspace.threads.map, vois=vois)

    with request.opening(slices):
        described = described_series(files(slices), describe_series)[1]
    return index.search(described, request.asker, pictures=True)


def search_slice(index: ExamIndex, drawn_on: Volume, asker: Sequence[Patient]) -> Found:
    """Search for exams that look like the one slice which was drawn on in the console."""
    found = index.search(describe(drawn_on), asker, pictures=True)
    return replace(found, notes=("These exams are like the whole slice, not only like the box.", *found.notes))
