"""Searching by QIDO-RS (PS3.18 10.6)."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlencode

from likecase.network.dicomweb.datasets import MalformedError, WebDataset, read_json, text
from likecase.network.dicomweb.session import WebSession
from likecase.network.queries import MAX_ROWS, Find, Level, Page, Row
from likecase.settings import Peer, Settings

PAGE_ROWS = 1000
MAX_PAGE_MB = 32


def probe(settings: Settings, peer: Peer) -> None:
    """Makes a search that matches nothing. Raises PeerError unless a DICOMweb server answers it."""
    with WebSession(settings, peer) as session:
        _search(session, "studies", {"limit": 1, "StudyDate": "19000101"})


@contextmanager
def searching(settings: Settings, peer: Peer) -> Iterator[Find]:
    """A way to search that keeps one connection for the length of the block."""
    with WebSession(settings, peer) as session:
        yield partial(_find, session)


def _find(session: WebSession, level: Level, keys: Mapping[str, str], max_rows: int = MAX_ROWS) -> Page:
    filters = {keyword: value.replace("\\", ",") for keyword, value in keys.items() if value}
    resource = "studies"
    if level != "STUDY":
        resource += f"/{filters.pop('StudyInstanceUID')}/series"
    if level == "IMAGE":
        resource += f"/{filters.pop('SeriesInstanceUID')}/instances"
    query = {**filters, "includefield": [keyword for keyword, value in keys.items() if not value]}
    rows: dict[tuple[str, ...], Row] = {}
    offset = 0
    # Only an empty page is the end: a server may make its pages shorter than asked, and not say so.
    while offset < max_rows:
        limit = min(PAGE_ROWS, max_rows - offset)
        matches = _search(session, resource, {"limit": limit, **({"offset": offset} if offset else {}), **query})
        if not matches:
            return Page(list(rows.values()), cut_short=len(rows) < offset)
        offset, before = offset + len(matches), len(rows)
        for match in matches:
            row = {keyword: text(match, keyword) for keyword in keys}
            rows[tuple(row.values())] = row
        if len(rows) == before:  # The server ignores the offset, so this is one answer of unknown completeness.
            return Page(list(rows.values()), cut_short=len(matches) == limit)
    return Page(list(rows.values()), cut_short=True)


def _search(session: WebSession, resource: str, query: Mapping[str, object]) -> list[WebDataset]:
    # Orthanc takes an escaped wildcard for plain text, and RFC 3986 allows it bare.
    resource += "?" + urlencode(query, doseq=True, safe="*")
    with session.call(resource, {"Accept": "application/dicom+json, application/json"}) as response:
        body = session.read(response, MAX_PAGE_MB)
    try:
        return read_json(body) if body else []
    except MalformedError:
        raise session.not_dicomweb() from None
