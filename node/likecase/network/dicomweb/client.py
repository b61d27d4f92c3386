"""QIDO-RS, WADO-RS and STOW-RS."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from dicomweb_client import DICOMwebClient
from dicomweb_client.uri import build_query_string
from pydicom import dcmread
from pydicom.datadict import tag_for_keyword
from pydicom.errors import InvalidDicomError
from pydicom.filereader import data_element_generator, read_preamble
from pydicom.uid import ExplicitVRLittleEndian

from likecase.cases import Origin
from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import PeerError
from likecase.network.dimse.contexts import DECODED_CLASSES
from likecase.network.queries import MAX_ROWS, Find, Level, Page, Row, Selection, Source, is_uid
from likecase.network.spool import PartialFile, Spool
from likecase.settings import Peer, Settings

PAGE_ROWS = 1000
REFUSING = (400, 409, 413, 415)
"""The HTTP statuses with which STOW refuses one object rather than the node."""


class _Client(DICOMwebClient):
    """A client that talks to the configured server alone, and holds no more than one object's worth of a response."""

    def __init__(self, settings: Settings, peer: Peer, session: requests.Session) -> None:
        session.trust_env = False
        if peer.username:
            session.auth = (peer.username.encode(), peer.password.get_secret_value().encode())  # type: ignore[assignment]
        if peer.tls and settings.tls:
            session.verify = str(settings.tls.trusted)
            session.cert = (str(settings.tls.certificate), str(settings.tls.key))
        timeout: Any = (settings.limits.connect_seconds, settings.limits.idle_seconds)
        super().__init__(peer.dicomweb_url.rstrip("/"), session, callback=self._check, timeout=timeout)
        self.set_http_retry_params(retry=False)
        self._title, self._object_mb = peer.ae_title, settings.limits.object_mb
        self._held = 0

    def _check(self, response: Any, **_: Any) -> None:
        if (
            response.is_redirect
            and urlsplit(urljoin(response.url, response.headers["location"]))[:2] != (urlsplit(response.url)[:2])
        ):
            raise PeerError(f"{self._title} redirects to another server: put the final address in dicomweb_url")
        if response.status_code == 206:
            raise PeerError(f"{self._title} could send only some of the objects")
        self._held = 0
        response.iter_content = partial(self._bounded, response.iter_content)

    def _bounded(self, iter_content: Any, chunk_size: int) -> Iterator[bytes]:
        for chunk in iter_content(chunk_size):
            if self._held > self._object_mb << 20:
                raise PeerError(f"{self._title} sent more than limits.object_mb = {self._object_mb} in one piece")
            self._held += len(chunk)
            yield chunk

    def _http_get(self, url: str, params: Any = None, headers: Any = None, stream: bool = False) -> requests.Response:
        # Orthanc takes an escaped wildcard for plain text, and RFC 3986 allows it bare.
        return super()._http_get(url + build_query_string(params).replace("%2A", "*"), None, headers, stream)

    def files(self, resource: str, syntax: str) -> Iterator[bytes]:
        """The parts as they came. The library's own methods decode them, so one damaged file would stop a series."""
        accept = f'multipart/related; type="application/dicom"; transfer-syntax={syntax}'
        response = self._http_get(f"{self.base_url}/{resource}", headers={"Accept": accept}, stream=True)
        for part in self._decode_multipart_message(response, stream=True):
            self._held = 0
            yield part


@contextmanager
def _calling(settings: Settings, peer: Peer) -> Iterator[_Client]:
    """Turns the libraries' errors, whose text holds URLs, into PeerError."""
    with requests.Session() as session:
        try:
            yield _Client(settings, peer, session)
        except requests.HTTPError as error:
            code = _status_of(error)
            advice = "Check username and password" if code in (401, 403) else "Check dicomweb_url, and see its log"
            raise PeerError(f"{peer.ae_title} answered with HTTP status {code}. {advice}") from None
        except requests.exceptions.SSLError:
            advice = "With tls = true, tls.trusted must vouch for its certificate, and it must trust tls.certificate"
            raise PeerError(f"no TLS with {peer.ae_title}. {advice}") from None
        except requests.Timeout:
            raise PeerError(f"{peer.ae_title} did not answer in time at its dicomweb_url") from None
        except (ValueError, KeyError, TypeError, AttributeError, SyntaxError, InvalidDicomError, EOFError):
            raise PeerError(f"{peer.ae_title} does not answer as a DICOMweb server. Check dicomweb_url") from None
        except requests.RequestException:
            advice = "Check that it runs, its dicomweb_url, and any firewall between"
            raise PeerError(f"cannot reach {peer.ae_title}, or it broke off. {advice}") from None


def _status_of(error: requests.HTTPError) -> int:
    return 0 if error.response is None else error.response.status_code


def probe(settings: Settings, peer: Peer) -> None:
    with _calling(settings, peer) as client:
        client.search_for_studies(limit=1, search_filters={"StudyDate": "19000101"})


def store(settings: Settings, peer: Peer, paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each file with the reason why it was refused, or nothing. One request a file keeps the outcomes apart."""
    with _calling(settings, peer) as client:
        for path in paths:
            try:
                failed = client.store_instances([dcmread(path)]).get("FailedSOPSequence")
                refusal = f"status {failed[0].get('FailureReason') or 0:04X}" if failed else ""
            except requests.HTTPError as error:
                if _status_of(error) not in REFUSING:
                    raise
                refusal = f"HTTP status {_status_of(error)}"
            yield path, refusal


def web_source(settings: Settings, peer: Peer, spool: Spool) -> Source:
    return Source(partial(_searching, settings, peer), partial(_retrieve, settings, peer, spool))


@contextmanager
def _searching(settings: Settings, peer: Peer) -> Iterator[Find]:
    with _calling(settings, peer) as client:
        yield partial(_find, client)


def _find(client: _Client, level: Level, keys: Mapping[str, str], max_rows: int = MAX_ROWS) -> Page:
    filters = {keyword: value.replace("\\", ",") for keyword, value in keys.items() if value}
    search: Any = client.search_for_studies
    if level == "SERIES":
        search = partial(client.search_for_series, filters.pop("StudyInstanceUID"))
    elif level == "IMAGE":
        search = partial(client.search_for_instances, filters.pop("StudyInstanceUID"), filters.pop("SeriesInstanceUID"))
    fields = [keyword for keyword, value in keys.items() if not value]
    rows: dict[tuple[str, ...], Row] = {}
    offset = 0
    # Only an empty page is the end: a server may make its pages shorter than asked, and not say so.
    while offset < max_rows:
        limit = min(PAGE_ROWS, max_rows - offset)
        matches = search(limit=limit, offset=offset or None, fields=fields or None, search_filters=filters)
        if not matches:
            return Page(list(rows.values()), cut_short=len(rows) < offset)
        offset, before = offset + len(matches), len(rows)
        for match in matches:
            row = {keyword: _text(match, keyword) for keyword in keys}
            rows[tuple(row.values())] = row
        if len(rows) == before:  # The server ignores the offset, so this is one answer of unknown completeness.
            return Page(list(rows.values()), cut_short=len(matches) == limit)
    return Page(list(rows.values()), cut_short=True)


def _text(match: Mapping[str, Any], keyword: str) -> str:
    values = match.get(f"{tag_for_keyword(keyword):08X}", {}).get("Value") or [""]
    return str(values[0] or "").strip("\0 ")


def _retrieve(settings: Settings, peer: Peer, spool: Spool, selection: Selection) -> int:
    whole = f"studies/{selection.study_uid}" + (f"/series/{selection.series_uid}" if selection.series_uid else "")
    count = 0
    with _calling(settings, peer) as client:
        for resource in [f"{whole}/instances/{uid}" for uid in selection.uids] or [whole]:
            for content in client.files(resource, "*"):
                sop_class, uid, syntax = _file_meta(content)
                if sop_class in DECODED_CLASSES and syntax not in DECODABLE and selection.series_uid and is_uid(uid):
                    content = next(client.files(f"{whole}/instances/{uid}", ExplicitVRLittleEndian), content)
                file = PartialFile(spool, settings.limits)
                file.write(content)
                file.keep(uid, Origin(peer.ae_title))
                if file.failure:
                    raise PeerError(f"an object from {peer.ae_title} could not be kept: {file.failure}")
                count += 1
    if not count:
        raise PeerError(f"{peer.ae_title} sent none of the objects that it lists")
    return count


def _file_meta(content: bytes) -> tuple[str, str, str]:
    """A Part 10 file's class, instance and transfer syntax."""
    stream = BytesIO(content[:4096])
    read_preamble(stream, force=False)
    elements = data_element_generator(stream, False, True, stop_when=lambda tag, *_: tag > 0x00020010)
    values = {int(raw.tag): (raw.value or b"").decode("latin-1").strip("\0 ") for raw in elements}
    return values[0x00020002], values[0x00020003][:64], values[0x00020010]
