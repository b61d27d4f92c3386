"""Fetching by WADO-RS (PS3.18 10.4). Each object goes to disk as it arrives, undecoded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pydicom.uid import ExplicitVRLittleEndian
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser
from requests import Response

from likecase.cases import Origin
from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import PeerError, UnusableError
from likecase.network.dicomweb.session import CHUNK_BYTES, WebSession, content_type
from likecase.network.dimse.contexts import DECODED_CLASSES
from likecase.network.part10 import read_file_meta
from likecase.network.queries import Selection, is_uid
from likecase.network.spool import PartialFile, Spool
from likecase.settings import Peer, Settings


def retrieve(settings: Settings, peer: Peer, spool: Spool, selection: Selection) -> int:
    """Fetches into the spool, and returns how many objects came. If one cannot be kept, PeerError follows the rest."""
    series = f"/series/{selection.series_uid}" if selection.series_uid else ""
    whole = f"studies/{selection.study_uid}{series}"
    with WebSession(settings, peer) as session:
        retrieval = _Retrieval(session, partial(PartialFile, spool, settings.limits))
        for resource in [f"{whole}/instances/{uid}" for uid in selection.uids] or [whole]:
            retrieval.fetch(resource, "*", series=whole if series else "")
    if retrieval.failure:
        raise PeerError(f"an object from {peer.ae_title} could not be kept: {retrieval.failure}")
    if not retrieval.kept:
        raise PeerError(f"{peer.ae_title} sent none of the objects that it lists")
    return retrieval.kept


@dataclass
class _Retrieval:
    session: WebSession
    new_file: Callable[[], PartialFile]
    kept: int = 0
    failure: str = ""
    """Why the first object that was not kept could not be."""

    def fetch(self, resource: str, syntax: str, *, series: str = "") -> None:
        """Keeps each part of a resource. An image that would not decode is asked for again from its `series`."""
        accept = f'multipart/related; type="application/dicom"; transfer-syntax={syntax}'
        with self.session.call(resource, {"Accept": accept}) as response:
            if response.status_code == 206:
                raise PeerError(f"{self.session.title} could send only some of the objects")
            self._split(response, partial(self._keep, series))

    def _split(self, response: Response, on_part: Callable[[PartialFile], None]) -> None:
        """Writes each part of a multipart response to a file, which is discarded unless `on_part` keeps it."""
        media_type, parameters = content_type(response)
        if media_type != "multipart/related" or not parameters.get(b"boundary"):
            raise self.session.not_dicomweb()
        unfinished: list[PartialFile] = []

        def finish() -> None:
            on_part(unfinished[0])
            unfinished.pop().discard()

        try:
            parser = MultipartParser(
                parameters[b"boundary"],
                {
                    "on_part_begin": lambda: unfinished.append(self.new_file()),
                    "on_part_data": lambda data, start, end: unfinished[0].write(memoryview(data)[start:end]),
                    "on_part_end": finish,
                },
            )
            for chunk in response.iter_content(CHUNK_BYTES):
                parser.write(chunk)
        except FormParserError:
            raise self.session.not_dicomweb() from None
        finally:
            for file in unfinished:
                file.discard()
        if unfinished:
            raise PeerError(f"{self.session.title} broke off in the middle of an object")

    def _keep(self, series: str, file: PartialFile) -> None:
        try:
            meta = read_file_meta(file.head)
        except UnusableError as error:
            self.failure = self.failure or str(error)
            return
        before = self.kept
        if series and meta.sop_class in DECODED_CLASSES and meta.syntax not in DECODABLE and is_uid(meta.uid):
            self.fetch(f"{series}/instances/{meta.uid}", ExplicitVRLittleEndian)
        if self.kept == before:
            file.keep(meta.uid, Origin(self.session.title))
            self.kept += not file.failure
            self.failure = self.failure or file.failure
