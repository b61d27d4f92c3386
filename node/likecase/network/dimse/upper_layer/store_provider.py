"""The DIMSE layer (PS3.7): a C-STORE goes straight to the spool, and every other message on to pynetdicom."""

import queue
import struct
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from pydicom.filereader import data_element_generator
from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu_primitives import P_DATA

from likecase.cases import Origin
from likecase.network.dimse.statuses import Status
from likecase.network.dimse.upper_layer.protocol import ProtocolError, decoding
from likecase.network.listener import POLL_SECONDS, ThrottledLog
from likecase.network.spool import PartialFile, Spool
from likecase.settings import Limits

IMPLEMENTATION_UID = UID("2.25.204816712893404712830519476208143957261")
IMPLEMENTATION_VERSION = "LIKECASE"
MAX_MESSAGE_BYTES = 1 << 22
"""Bytes of a command or an identifier, which are held in memory."""

# PS3.7 E.1: the command's elements
_CLASS, _FIELD, _MESSAGE_ID, _RESPONDS_TO, _DATA_SET_TYPE = 0x0002, 0x0100, 0x0110, 0x0120, 0x0800
_STATUS, _COMMENT, _INSTANCE = 0x0900, 0x0902, 0x1000
_C_STORE_RQ, _C_STORE_RSP, _NO_DATA_SET = b"\x01\x00", b"\x01\x80", b"\x01\x01"
# PS3.8 E.2: the bits of a fragment's first byte
_COMMAND, _LAST = 1, 2


def _even(value: bytes, padding: bytes = b"\0") -> bytes:
    return value + padding * (len(value) % 2)


def file_header(sop_class: bytes, uid: bytes, syntax: str) -> bytes:
    """The preamble and file meta information of PS3.10 7.1. Packed here because pydicom takes 20 times as long."""
    elements = (
        (0x0002, b"UI", _even(sop_class)),
        (0x0003, b"UI", _even(uid)),
        (0x0010, b"UI", _even(syntax.encode())),
        (0x0012, b"UI", _even(IMPLEMENTATION_UID.encode())),
        (0x0013, b"SH", _even(IMPLEMENTATION_VERSION.encode(), b" ")),
    )
    group = struct.pack("<HH2sxxL2s", 2, 0x0001, b"OB", 2, b"\0\1")
    group += b"".join(struct.pack("<HH2sH", 2, tag, vr, len(value)) + value for tag, vr, value in elements)
    return bytes(128) + b"DICM" + struct.pack("<HH2sHL", 2, 0x0000, b"UL", 4, len(group)) + group


def store_response(sop_class: bytes, uid: bytes, message_id: bytes, status: int, comment: str = "") -> bytes:
    """The C-STORE-RSP of PS3.7 9.3.1.2, packed here for the same reason."""
    elements = (
        (_CLASS, _even(sop_class)),
        (_FIELD, _C_STORE_RSP),
        (_RESPONDS_TO, message_id),
        (_DATA_SET_TYPE, _NO_DATA_SET),
        (_STATUS, struct.pack("<H", status)),
        (_COMMENT, _even(comment.encode("ascii", "replace")[:64], b" ")),
        (_INSTANCE, _even(uid)),
    )
    group = b"".join(struct.pack("<HHL", 0, tag, len(value)) + value for tag, value in elements if value)
    return struct.pack("<HHLL", 0, 0, 4, len(group)) + group


@dataclass(frozen=True)
class StoreTarget:
    """Where one association's objects go."""

    spool: Spool
    origin: Origin
    refusals: ThrottledLog


@dataclass(frozen=True)
class _Store:
    context_id: int
    sop_class: bytes
    uid: bytes
    message_id: bytes
    file: PartialFile | None
    """None if the command's UIDs are of no use."""


class StoreProvider(DIMSEServiceProvider):
    """Stores in the thread that reads the socket, so that no object waits for another thread."""

    def __init__(self, assoc: Association, limits: Limits) -> None:
        super().__init__(assoc)
        self.target: StoreTarget | None = None
        self.failure = ""
        """Why the last object that was refused could not be kept."""
        self.kept: list[str] = []
        """The UIDs of the objects that came to ask. Those that teach are not listed, as they may be millions."""
        self.message_id = 0
        """The Message ID of the last request sent."""
        self._limits = limits
        self._command = bytearray()
        self._message_bytes = 0
        self._store: _Store | None = None
        self._closed = False

    @property
    def busy(self) -> bool:
        """Whether an object is in flight."""
        return self._store is not None

    def wake(self) -> None:
        """Ends a wait in `get_msg`."""
        self.msg_queue.put((None, None))

    def close(self) -> None:
        """Discards the object in flight, and ends all waiting."""
        if self._store and self._store.file:
            self._store.file.discard()
        self._store, self._closed = None, True
        self.wake()

    def send_msg(self, primitive: Any, context_id: int) -> None:
        if primitive.MessageIDBeingRespondedTo is None:
            primitive.MessageID = self.message_id = self.message_id % 0xFFFF + 1
        super().send_msg(primitive, context_id)

    def get_msg(self, block: bool = False) -> Any:
        """The next message and its context ID, or two Nones. It waits as long as the connection is in use."""
        while True:
            try:
                context_id, message = self.msg_queue.get(block=not self._closed, timeout=POLL_SECONDS)
                # Some peers follow a warning with a second final response, which must not end the next request.
                if message is None or message.MessageIDBeingRespondedTo in (None, self.message_id):
                    return context_id, message
            except queue.Empty:
                if not block or self._closed or self.dul.idle_timer_expired():
                    return None, None

    def receive_fragment(self, context_id: int, fragment: bytes) -> bytes | None:
        """Takes one fragment of a message, and returns the response if it ends a C-STORE.

        Raises ProtocolError if it is out of place.
        """
        if not fragment:
            raise ProtocolError("an empty fragment")
        if store := self._store:
            if fragment[0] & _COMMAND or context_id != store.context_id:
                raise ProtocolError("an interrupted data set")
            if store.file:
                store.file.write(fragment[1:])
            return self._respond(store) if fragment[0] & _LAST else None
        self._message_bytes += len(fragment)
        if self._message_bytes > MAX_MESSAGE_BYTES or context_id not in self.assoc._accepted_cx:
            raise ProtocolError("a message that is too long, or outside the accepted contexts")
        if not fragment[0] & _COMMAND:
            self._pass_on(context_id, bytes(fragment))
            return None
        self._command += fragment[1:]
        if fragment[0] & _LAST:
            command, self._command = bytes(self._command), bytearray()
            self._receive_command(context_id, command)
        return None

    def _pass_on(self, context_id: int, fragment: bytes) -> None:
        primitive = P_DATA()
        primitive.presentation_data_value_list.append((context_id, fragment))
        with decoding("a message"):
            self.receive_primitive(primitive)
        if self.message is None:
            self._message_bytes = 0

    def _receive_command(self, context_id: int, command: bytes) -> None:
        # The values stay raw: pydicom's warnings about a malformed UID would quote it.
        with decoding("a command"):
            values = {
                int(raw.tag): bytes(raw.value or b"") for raw in data_element_generator(BytesIO(command), True, True)
            }
        if values.get(_FIELD) != _C_STORE_RQ:
            self._pass_on(context_id, bytes([_COMMAND | _LAST]) + command)
            return
        has_data_set = values.get(_DATA_SET_TYPE, _NO_DATA_SET) != _NO_DATA_SET
        if not (self.target and has_data_set and len(values.get(_MESSAGE_ID, b"")) == 2):
            raise ProtocolError("an unexpected or malformed C-STORE")
        sop_class, uid = (values.get(tag, b"").strip(b"\0 ") for tag in (_CLASS, _INSTANCE))
        file = None
        if 0 < len(uid) <= 64 and 0 < len(sop_class) <= 64:
            file = PartialFile(self.target.spool, self._limits)
        self._store, self._message_bytes = _Store(context_id, sop_class[:64], uid[:64], values[_MESSAGE_ID], file), 0
        if file:
            file.write(file_header(sop_class, uid, self.assoc._accepted_cx[context_id].transfer_syntax[0]))

    def _respond(self, store: _Store) -> bytes:
        assert self.target
        origin = self.target.origin
        if store.file:
            store.file.keep(store.uid.decode("latin-1"), origin)
            failure = store.file.failure
            if origin.asks and not failure:
                self.kept.append(store.uid.decode("latin-1"))
            status = Status.OUT_OF_RESOURCES if failure else Status.SUCCESS
        else:
            status, failure = Status.CANNOT_UNDERSTAND, "its SOP class or instance UID is missing or too long"
        if failure:
            self.failure = failure
            self.target.refusals.report(f"Refused an object from {origin.peer}: {failure}.")
        self._store = None
        return bytes([_COMMAND | _LAST]) + store_response(store.sop_class, store.uid, store.message_id, status, failure)
