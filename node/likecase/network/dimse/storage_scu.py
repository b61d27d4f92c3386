"""C-STORE and C-ECHO to a listed peer."""

from collections import deque
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import ImplicitVRLittleEndian
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode, split_dataset
from pynetdicom.presentation import build_context
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from likecase.errors import PeerError
from likecase.network.dimse.requestor import associate, next_response, no_response_error, timed_out
from likecase.network.dimse.statuses import DUPLICATE, is_stored
from likecase.network.dimse.upper_layer.association import SocketAssociation
from likecase.network.part10 import Part10File
from likecase.settings import Peer, Settings


def store(settings: Settings, peer: Peer, files: Sequence[Part10File]) -> Iterator[tuple[Path, str]]:
    """Yields each file with the reason why it was refused, or nothing.

    Some peers abort the association over an object that they dislike. The rest then go over a new one, and the
    PeerError follows them. A peer that falls silent is not tried again.
    """
    waiting, broken = deque(files), None
    while waiting:
        metas = [file.meta for file in waiting]
        pairs = dict.fromkeys((m.sop_class, syntax) for m in metas for syntax in (m.syntax, ImplicitVRLittleEndian))
        with associate(settings, peer, [build_context(*pair) for pair in pairs]) as association:
            try:
                while waiting:
                    file = waiting.popleft()
                    yield file.path, _store(association, peer, file)
            except PeerError as error:
                silent = timed_out(association)
                yield file.path, "it did not answer in time" if silent else "it broke off the association"
                if silent:
                    raise
                broken = broken or error
                association.abort()
    if broken:
        raise broken


def echo(settings: Settings, peer: Peer) -> None:
    """Sends a C-ECHO. Raises PeerError unless it succeeds."""
    with associate(settings, peer, [build_context(Verification, ImplicitVRLittleEndian)]) as association:
        status = association.send_c_echo().get("Status")
        if status is None:
            raise no_response_error(peer, association)
        if status:
            raise PeerError(f"{peer.ae_title} answered C-ECHO with status {status:04X}: see its log")


def _store(association: SocketAssociation, peer: Peer, file: Part10File) -> str:
    """Sends one file. Returns the reason why it was not stored, or nothing."""
    accepted = {
        context.transfer_syntax[0]: context.context_id or 0
        for context in association.accepted_contexts
        if context.abstract_syntax == file.meta.sop_class
    }
    if context_id := accepted.get(file.meta.syntax):
        data_set: bytes | None = file.path.read_bytes()[split_dataset(file.path)[1] :]
    elif context_id := accepted.get(ImplicitVRLittleEndian):
        data_set = _as_implicit(file)
    else:
        return f"it does not accept {file.meta.sop_class.name}"
    if not data_set:
        return f"it does not accept {file.meta.syntax.name}, and the object cannot be converted"
    # send_c_store() would decode and encode again what is already in the right syntax.
    request = C_STORE()
    request.Priority = 0
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = file.meta.sop_class, file.meta.uid
    request.DataSet = BytesIO(data_set)
    association.dimse.send_msg(request, context_id)
    status = next_response(peer, association, C_STORE).Status or 0
    # The peer's error comment may name the patient, so only the code is passed on.
    return "" if is_stored(status) or status == DUPLICATE else f"status {status:04X} for {file.meta.sop_class.name}"


def _as_implicit(file: Part10File) -> bytes | None:
    try:
        # pydicom does not swap the bytes of pixel data.
        if not file.meta.syntax.is_little_endian:
            return None
        dataset = dcmread(file.path)
        if file.meta.syntax.is_compressed:
            dataset.decompress(generate_instance_uid=False)
    except (ValueError, RuntimeError, AttributeError):
        return None
    return encode(dataset, True, True)
