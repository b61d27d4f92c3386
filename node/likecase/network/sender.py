"""C-STORE and C-ECHO to a listed peer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from pydicom import dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import UID, ImplicitVRLittleEndian
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode, split_dataset
from pynetdicom.presentation import build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from likecase.errors import PeerError, UnusableError
from likecase.network.dimse.requestor import associate, broken_off
from likecase.network.dimse.statuses import is_stored
from likecase.network.dimse.upper_layer.association import Connection
from likecase.settings import Peer, Settings


@dataclass(frozen=True)
class _File:
    path: Path
    sop_class: UID
    uid: UID
    syntax: UID
    offset: int
    """Where the data set starts."""


def send(settings: Settings, peer: Peer, paths: Sequence[Path]) -> Iterator[Path]:
    """Yields each file once the peer has stored it. If it refuses some, PeerError comes after the others are sent."""
    if not paths:
        return
    if is_web_only(peer):
        from likecase.network.dicomweb.client import store

        outcomes = store(settings, peer, paths)
    else:
        outcomes = _store_all(settings, peer, [_read_meta(path) for path in paths])
    refusals = []
    for path, refusal in outcomes:
        if refusal:
            refusals.append(refusal)
        else:
            yield path
    if refusals:
        causes = "; ".join(list(dict.fromkeys(refusals))[:3])
        raise PeerError(f"{peer.ae_title} refused {len(refusals)} of {len(paths)} objects: {causes}")


def echo(settings: Settings, peer: Peer) -> None:
    """Tries each way in which the peer is reached. Raises PeerError with the cause and how to fix it."""
    if not is_web_only(peer):
        with associate(settings, peer, [build_context(Verification, ImplicitVRLittleEndian)]) as association:
            status = association.send_c_echo().get("Status")
            if status is None:
                raise broken_off(peer, association)
            if status:
                raise PeerError(f"{peer.ae_title} answered C-ECHO with status {status:04X}: see its log")
    if is_web_only(peer) or peer.fetch == "dicomweb":
        from likecase.network.dicomweb.client import probe

        probe(settings, peer)


def is_web_only(peer: Peer) -> bool:
    return bool(peer.dicomweb_url) and not peer.port


def _read_meta(path: Path) -> _File:
    try:
        meta, offset = split_dataset(path)
        return _File(
            path, meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID, meta.TransferSyntaxUID, offset
        )
    except (InvalidDicomError, AttributeError):
        raise UnusableError("a file to be sent is not a DICOM Part 10 file") from None


def _store_all(settings: Settings, peer: Peer, files: Sequence[_File]) -> Iterator[tuple[Path, str]]:
    pairs = dict.fromkeys(
        (file.sop_class, syntax) for file in files for syntax in (file.syntax, ImplicitVRLittleEndian)
    )
    with associate(settings, peer, [build_context(*pair) for pair in pairs]) as association:
        for file in files:
            yield file.path, _store(association, peer, file)


def _store(association: Connection, peer: Peer, file: _File) -> str:
    """The reason why the file was not stored, or nothing."""
    accepted = {
        context.transfer_syntax[0]: context.context_id or 0
        for context in association.accepted_contexts
        if context.abstract_syntax == file.sop_class
    }
    if context_id := accepted.get(file.syntax):
        data_set: bytes | None = file.path.read_bytes()[file.offset :]
    elif context_id := accepted.get(ImplicitVRLittleEndian):
        data_set = _as_implicit(file)
    else:
        return f"it does not accept {file.sop_class.name}"
    if not data_set:
        return f"it does not accept {file.syntax.name}, and the object cannot be converted"
    # send_c_store() would decode and encode again what is already in the right syntax.
    request = C_STORE()
    request.Priority = 0
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = file.sop_class, file.uid
    request.DataSet = BytesIO(data_set)
    association.dimse.send_msg(request, context_id)
    _, response = association.dimse.get_msg(block=True)
    if response is None:
        raise broken_off(peer, association)
    if not (isinstance(response, C_STORE) and response.Status is not None):
        raise PeerError(f"{peer.ae_title} answered C-STORE with another kind of message")
    # The peer's error comment may name the patient, so only the code is passed on.
    return "" if is_stored(response.Status) else f"status {response.Status:04X} for {file.sop_class.name}"


def _as_implicit(file: _File) -> bytes | None:
    try:
        # pydicom does not swap the bytes of pixel data.
        if not file.syntax.is_little_endian:
            return None
        dataset = dcmread(file.path)
        if file.syntax.is_compressed:
            dataset.decompress(generate_instance_uid=False)
    except (ValueError, RuntimeError, AttributeError):
        return None
    return encode(dataset, True, True)
