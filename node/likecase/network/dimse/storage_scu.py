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
from likecase.network.dimse.requestor import associate, next_response, no_response_error
from likecase.network.dimse.statuses import is_stored
from likecase.network.dimse.upper_layer.association import SocketAssociation
from likecase.settings import Peer, Settings


@dataclass(frozen=True)
class _File:
    path: Path
    sop_class: UID
    uid: UID
    syntax: UID
    offset: int
    """Where the data set starts."""


def store(settings: Settings, peer: Peer, paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Sends the files over one association. Yields each with the reason why it was refused, or with nothing."""
    files = [_read_meta(path) for path in paths]
    pairs = dict.fromkeys(
        (file.sop_class, syntax) for file in files for syntax in (file.syntax, ImplicitVRLittleEndian)
    )
    with associate(settings, peer, [build_context(*pair) for pair in pairs]) as association:
        for file in files:
            yield file.path, _store(association, peer, file)


def echo(settings: Settings, peer: Peer) -> None:
    """Sends a C-ECHO. Raises PeerError unless it succeeds."""
    with associate(settings, peer, [build_context(Verification, ImplicitVRLittleEndian)]) as association:
        status = association.send_c_echo().get("Status")
        if status is None:
            raise no_response_error(peer, association)
        if status:
            raise PeerError(f"{peer.ae_title} answered C-ECHO with status {status:04X}: see its log")


def _read_meta(path: Path) -> _File:
    try:
        meta, offset = split_dataset(path)
        return _File(
            path, meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID, meta.TransferSyntaxUID, offset
        )
    except (InvalidDicomError, AttributeError):
        raise UnusableError("a file to be sent is not a DICOM Part 10 file") from None


def _store(association: SocketAssociation, peer: Peer, file: _File) -> str:
    """Sends one file. Returns the reason why it was not stored, or nothing."""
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
    status = next_response(peer, association, C_STORE).Status or 0
    # The peer's error comment may name the patient, so only the code is passed on.
    return "" if is_stored(status) else f"status {status:04X} for {file.sop_class.name}"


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
