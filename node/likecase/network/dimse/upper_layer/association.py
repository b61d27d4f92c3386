"""Narrow subclasses that make pynetdicom wait instead of poll, and read in large blocks.

Its state machine, negotiation and services stay in charge. These classes lean on private names, so pyproject.toml
bounds its version and tests/network/test_hooks.py notices when one moves.
"""

import contextlib
import logging
import queue
import select
import socket
import ssl
import struct
import threading
import time
from typing import Any

from pynetdicom import AE, _config
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.fsm import InvalidEventError
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.transport import T_CONNECT, AddressInformation, AssociationSocket

from likecase.network.dimse.upper_layer.store_provider import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION, Intake
from likecase.network.listener import TICK
from likecase.settings import Settings

MAXIMUM_PDU = 1 << 18
"""The length that peers are asked to keep to."""
LARGEST_PDU = 1 << 19
"""The length past which a PDU is refused unread. 128 contexts of 100 syntaxes each fit."""

_HEADER = struct.Struct(">BxL")  # PS3.8 9.3: type and length
_P_DATA_TF = 0x04
# PS3.8 9.2: the states and events of the upper layer
_IDLE, _ESTABLISHED, _RELEASE_ASKED, _CLOSING = "Sta1", "Sta6", "Sta8", "Sta13"
_CONNECTED, _CLOSED, _INVALID_PDU = "Evt2", "Evt17", "Evt19"

# pynetdicom logs UIDs and whole identifiers, some of them as errors. Failures are reported in our own words.
logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class Link(AssociationSocket):
    """A connected socket that is read through one buffer, and never blocks for longer than the idle limit."""

    def __init__(self, assoc: Association, connection: socket.socket) -> None:
        super().__init__(assoc, client_socket=connection)
        if assoc.is_requestor:
            self.event_queue.get()  # The base class takes a connected socket for an incoming call.
        self.error: OSError | None = None
        self.connection = connection
        connection.settimeout(assoc.network_timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._buffer = memoryview(bytearray(LARGEST_PDU))
        self._start = self._end = 0

    def connect(self, primitive: T_CONNECT) -> None:
        primitive.result = _CONNECTED
        self.provider_queue.put(primitive)

    def close(self) -> None:
        # It stays marked as connected, or a quick rejection would be taken for a failure to connect.
        if self.socket:
            self._shutdown_socket()
            self.socket = None
            self.event_queue.put(_CLOSED)

    @property
    def buffered(self) -> bool:
        return self._start < self._end or (isinstance(self.connection, ssl.SSLSocket) and self.connection.pending() > 0)

    @property
    def ready(self) -> bool:
        """Asked only while closing, when nothing more is worth reading."""
        return False

    def take(self, count: int) -> memoryview:
        """The next bytes, valid until the next call."""
        if self._end - self._start < count:
            self._fill(count)
        self._start += count
        return self._buffer[self._start - count : self._start]

    def _fill(self, count: int) -> None:
        held = self._end - self._start
        self._buffer[:held] = self._buffer[self._start : self._end]
        self._start, self._end = 0, held
        deadline = time.monotonic() + (self.assoc.network_timeout or 0)
        while self._end < count:
            if time.monotonic() > deadline:
                raise TimeoutError
            if not (received := self.connection.recv_into(self._buffer[self._end :])):
                raise ConnectionResetError(0, "it closed the connection")
            self._end += received

    def send(self, bytestream: bytes) -> None:
        try:
            self.connection.sendall(bytestream)
            # A peer without TCP_NODELAY holds its reply's tail until we acknowledge the head, which Linux delays 40 ms.
            if hasattr(socket, "TCP_QUICKACK"):
                self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        except OSError as error:
            self.fail(error)

    def fail(self, error: OSError) -> None:
        self.error = self.error or error
        self.event_queue.put(_CLOSED)

    def free(self) -> None:
        """An association is a cycle of references, which would hold these until the next full collection."""
        self.connection.close()
        self._buffer = memoryview(bytearray())


class Provider(DULServiceProvider):
    """The upper layer's thread. It sleeps until the peer or the local user has something for it."""

    socket: Link
    assoc: "Connection"

    def __init__(self, assoc: Association) -> None:
        super().__init__(assoc)
        self.daemon = True
        self._run_loop_delay = 0
        self._bell, self._button = socket.socketpair()
        self._button.setblocking(False)

    def run_reactor(self) -> None:
        # select(), which the base class uses, fails on descriptors above 1023.
        self._poll = select.poll()
        self._poll.register(self._bell, select.POLLIN)
        self._poll.register(self.socket.connection, select.POLLIN)
        try:
            # The user may still be queueing data when the peer aborts.
            with contextlib.suppress(InvalidEventError, queue.Empty):
                super().run_reactor()
        finally:
            self.assoc.dimse.close()
            self.to_user_queue.put(None)  # type: ignore[arg-type]
            self.socket.free()

    def send_pdu(self, primitive: Any) -> None:
        super().send_pdu(primitive)
        self._ring()

    def kill_dul(self) -> None:
        super().kill_dul()
        self._ring()

    def stop_dul(self) -> bool:
        if self.state_machine.current_state == _IDLE:
            self.kill_dul()
        self.join()
        return True

    def finish(self) -> None:
        if self.is_alive():
            self.kill_dul()
            self.join()
        self._bell.close()
        self._button.close()

    def _ring(self) -> None:
        if threading.current_thread() is not self:
            with contextlib.suppress(OSError):
                self._button.send(b"!")

    def idle_timer_expired(self) -> bool:
        return super().idle_timer_expired() or (self.assoc.stopping.is_set() and not self.assoc.dimse.busy)

    def _send(self, pdu: Any) -> None:
        super()._send(pdu)
        self._idle_timer.restart()

    def _process_recv_primitive(self) -> bool:
        # Events are taken one at a time, so that none is raised twice and the thread never waits with one queued.
        return not self.event_queue.empty() or super()._process_recv_primitive()

    def _is_transport_event(self) -> bool:
        state = self.state_machine.current_state
        if state == _CLOSING:
            return super()._is_transport_event()
        if state == _RELEASE_ASKED:
            self.assoc.dimse.wake()
        if not self.socket.buffered:
            ready = dict(self._poll.poll(TICK * 1000))
            if ready.pop(self._bell.fileno(), None):
                self._bell.recv(4096)
            # A requestor must first ask for the association, whatever the peer has already sent.
            if not ready or state == _IDLE:
                self._process_recv_primitive()
                return False
        self._read_pdu_data()
        # Given no event the base class sleeps, and even a sleep of 0 hands the processor to another program.
        self._process_recv_primitive()
        return True

    def _read_pdu_data(self) -> None:
        try:
            self._read_pdu()
            while self.assoc.dimse.busy and not (self.event_queue.queue or self.to_provider_queue.queue):
                self._idle_timer.restart()
                self._read_pdu()
        except OSError as error:
            self.socket.fail(error)
        except Exception:  # pynetdicom's and pydicom's decoders raise many kinds.
            self.socket.error = OSError(0, "it sent something that is not valid DICOM")
            self.event_queue.put(_INVALID_PDU)

    def _read_pdu(self) -> None:
        kind, length = _HEADER.unpack(self.socket.take(_HEADER.size))
        if not 1 <= kind <= 7 or length > LARGEST_PDU:
            raise ValueError("not a PDU")
        body = self.socket.take(length)
        if kind == _P_DATA_TF and self.state_machine.current_state == _ESTABLISHED:
            # Action DT-2, without the five copies that it would make of every byte.
            for context_id, fragment in P_DATA_TF._generate_items(body):  # type: ignore[arg-type]
                self.assoc.dimse.receive_fragment(context_id, fragment)
        else:
            pdu, event = self._decode_pdu(bytearray(_HEADER.pack(kind, length)) + body)
            self._recv_pdu.put(pdu)
            self.event_queue.put(event)


class Connection(Association):
    """An association on a connected socket. It runs in its user's thread, who must call `dul.finish()` at the end."""

    dul: Provider
    dimse: Intake

    def __init__(self, settings: Settings, mode: str, connection: socket.socket, peer_address: str) -> None:
        super().__init__(AE(settings.node.ae_title), mode)
        self.stopping = threading.Event()
        self.dul, self.dimse = Provider(self), Intake(self, settings.limits)
        self.acse_timeout = self.dimse_timeout = self.network_timeout = settings.limits.idle_seconds
        self.set_socket(Link(self, connection))
        local, remote = (self.requestor, self.acceptor) if self.is_requestor else (self.acceptor, self.requestor)
        local.address_info = AddressInformation.from_tuple(connection.getsockname())
        remote.address_info = AddressInformation(peer_address, 0)
        local.ae_title = settings.node.ae_title
        local.maximum_length = MAXIMUM_PDU
        local.implementation_class_uid = IMPLEMENTATION_UID
        local.implementation_version_name = IMPLEMENTATION_VERSION
        # A requestor serves nothing, so it needs no reactor, which each request would have to pause first.
        self._is_paused = self.is_requestor
