"""Sending by STOW-RS (PS3.18 10.5)."""

import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

from likecase.network.dicomweb.datasets import MalformedError, WebDataset, items, read_json, read_xml, text
from likecase.network.dicomweb.session import WebSession, content_type
from likecase.network.dimse.statuses import DUPLICATE
from likecase.network.part10 import Part10File
from likecase.settings import Peer, Settings

REFUSING = (400, 409, 413, 415, 422, 500)
"""The HTTP statuses that refuse one object, rather than the node."""
MAX_RESPONSE_MB = 1


def store(settings: Settings, peer: Peer, files: Sequence[Part10File]) -> Iterator[tuple[Path, str]]:
    """Yields each file with the reason why it was not stored, or nothing. One request each keeps the outcomes apart."""
    with WebSession(settings, peer) as session:
        for file in files:
            yield file.path, _store(session, file)


def _store(session: WebSession, file: Part10File) -> str:
    boundary = secrets.token_hex(16)
    headers = {
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        "Accept": "application/dicom+json",
    }
    head, tail = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
    with session.call("studies", headers, head.encode() + file.path.read_bytes() + tail.encode(), REFUSING) as response:
        code, (media_type, _), body = (
            response.status_code,
            content_type(response),
            session.read(response, MAX_RESPONSE_MB),
        )
    try:
        receipts = (read_xml if media_type.endswith("xml") else read_json)(body)
        return _refusal(file.meta.uid, code, media_type, receipts)
    except MalformedError:
        if code in REFUSING:
            return f"HTTP status {code}"
        raise session.not_dicomweb() from None


def _refusal(uid: str, code: int, media_type: str, receipts: Sequence[WebDataset]) -> str:
    """Why the response does not show the object as stored, or nothing (PS3.18 Annex I)."""
    stored, failed, other_failures = (
        [item for receipt in receipts for item in items(receipt, keyword)]
        for keyword in ("ReferencedSOPSequence", "FailedSOPSequence", "OtherFailuresSequence")
    )
    if failures := failed + other_failures:
        reason = text(failures[0], "FailureReason")
        if not (reason.isascii() and reason.isdigit() and len(reason) <= 5):
            return "it gave no reason"
        return "" if int(reason) == DUPLICATE else f"status {int(reason):04X}"
    if code in REFUSING:
        return f"HTTP status {code}"
    if uid in {text(item, "ReferencedSOPInstanceUID") for item in stored}:
        return ""
    # Some servers list nothing when all went well. Their media type tells them from a proxy that says "OK".
    if code == 200 and not stored and media_type.startswith("application/dicom+"):
        return ""
    return f"HTTP status {code}, but the response does not list it as stored"
