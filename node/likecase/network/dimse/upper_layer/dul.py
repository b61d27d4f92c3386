"""The DICOM upper layer's thread (PS3.8), which turns bytes into events and events into bytes."""

import contextlib
import queue
import select
import socket
import struct
import threading
from typing import Any

from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.fsm import InvalidEventError
from pynetdicom.pdu import A_ASSOCIATE_AC, P_DATA_TF
from pynetdicom.pdu_primitives import P_DATA

from likecase.logs import log_unforeseen
from likecase.network.dimse.upper_layer.negotiation import Negotiation
from likecase.network.dimse.upper_layer.protocol import (
    CLOSING,
    ESTABLISHED,
    IDLE,
    INVALID_PDU,
    MAX_PDU_BYTES,
    PDU_HEADER,
    RELEASE_REQUESTED,
    ProtocolError,
    decoding,
)
from likecase.network.dimse.upper_layer.store_provider import StoreProvider
from likecase.network.dimse.upper_layer.transport import BufferedSocket
from likecase.network.listener import POLL_SECONDS

_A_ASSOCIATE_RQ, _P_DATA_TF = 0x01, 0x04
_FRAGMENT_HEADER = struct.Struct(">LB")  # PS3.8 9.3.5.1: length and context ID


class DulProvider(DULServiceProvider):
    """Sleeps until the peer or the local user has something for it."""

    socket: BufferedSocket

    def __init__(self, assoc: Association, dimse: StoreProvider, stopping: threading.Event) -> None:
        super().__init__(assoc)
        self._dimse, self._stopping = dimse, stopping
        self.negotiation: Negotiation | None = None
        """The contexts that the caller has proposed."""
        self.daemon = True
        self._run_loop_delay = 0
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)

    def run_reactor(self) -> None:
        # select(), which the base class uses, fails on descriptors above 1023.
        self._poll = select.poll()
        self._poll.register(self._wake_reader, select.POLLIN)
        self._poll.register(self.socket.connection, select.POLLIN)
        try:
            # The user may still be queueing data when the peer aborts.
            with contextlib.suppress(InvalidEventError, queue.Empty):
                super().run_reactor()
        except Exception as error:
            self._report_bug(error)
        finally:
            self._dimse.close()
            self.to_user_queue.put(None)  # type: ignore[arg-type]
            self.socket.free()

    def send_pdu(self, primitive: Any) -> None:
        super().send_pdu(primitive)
        self._wake()

    def kill_dul(self) -> None:
        super().kill_dul()
        self._wake()

    def stop_dul(self) -> bool:
        if self.state_machine.current_state == IDLE:
            self.kill_dul()
        self.join()
        return True

    def finish(self) -> None:
        """Ends the thread, and closes the sockets that wake it."""
        if self.is_alive():
            self.kill_dul()
            self.join()
        self._wake_reader.close()
        self._wake_writer.close()

    def _wake(self) -> None:
        if threading.current_thread() is not self:
            with contextlib.suppress(OSError):  # It has ended, or already has a wake-up to read.
                self._wake_writer.send(b"!")

    def idle_timer_expired(self) -> bool:
        return super().idle_timer_expired() or (self._stopping.is_set() and not self._dimse.busy)

    def _send(self, pdu: Any) -> None:
        if isinstance(pdu, A_ASSOCIATE_AC) and self.negotiation:
            self.assoc._accepted_cx = self.negotiation.accepted
            self.socket.send(self.negotiation.answered(pdu.encode()))
        else:
            super()._send(pdu)
        self._idle_timer.restart()

    def _process_recv_primitive(self) -> bool:
        waiting = self.to_provider_queue.queue
        while waiting and isinstance(data := waiting[0], P_DATA) and self._is_undisturbed():
            self.to_provider_queue.get()
            for context_id, fragment in data.presentation_data_value_list:
                self._send_fragment(context_id, fragment)
        # Events are taken one at a time, so that none is raised twice and the thread never waits with one queued.
        return not self.event_queue.empty() or super()._process_recv_primitive()

    def _is_undisturbed(self) -> bool:
        return self.state_machine.current_state == ESTABLISHED and self.event_queue.empty()

    def _is_transport_event(self) -> bool:
        try:
            return self._wait_for_event()
        except Exception as error:
            self._report_bug(error)
            raise  # The base class aborts the association, but tells only pynetdicom's own log.

    def _report_bug(self, error: Exception) -> None:
        self.socket.error = OSError(0, f"in this node, {log_unforeseen(error)}")

    def _wait_for_event(self) -> bool:
        state = self.state_machine.current_state
        if state == CLOSING:
            return super()._is_transport_event()
        if state == RELEASE_REQUESTED:
            self._dimse.wake()
        if not self.socket.buffered:
            ready = dict(self._poll.poll(POLL_SECONDS * 1000))
            if ready.pop(self._wake_reader.fileno(), None):
                self._wake_reader.recv(4096)
            # A requestor must first ask for the association, whatever the peer has already sent.
            if not ready or state == IDLE:
                self._process_recv_primitive()
                return False
        self._read_pdu_data()
        # Given no event the base class sleeps, and even a sleep of 0 hands the processor to another program.
        self._process_recv_primitive()
        return True

    def _read_pdu_data(self) -> None:
        try:
            self._read_pdu()
            while self._dimse.busy and not (self.event_queue.queue or self.to_provider_queue.queue):
                self._idle_timer.restart()
                self._read_pdu()
        except OSError as error:
            self.socket.fail(error)
        except ProtocolError as error:
            self.socket.error = OSError(0, f"it sent something that is not valid DICOM ({error})")
            self.event_queue.put(INVALID_PDU)

    def _read_pdu(self) -> None:
        kind, length = PDU_HEADER.unpack(self.socket.take(PDU_HEADER.size))
        if not 1 <= kind <= 7 or length > MAX_PDU_BYTES:
            raise ProtocolError("a PDU of unknown type, or too long")
        body = self.socket.take(length)
        if kind == _P_DATA_TF and self.state_machine.current_state == ESTABLISHED:
            # Action DT-2, without the five copies that it would make of every byte.
            with decoding("a PDU"):
                fragments = list(P_DATA_TF._generate_items(body))  # type: ignore[arg-type]
            for context_id, fragment in fragments:
                if response := self._dimse.receive_fragment(context_id, fragment):
                    self._send_fragment(context_id, response)
        else:
            with decoding("a PDU"):
                content = bytes(body)
                if kind == _A_ASSOCIATE_RQ and not self.negotiation:
                    self.negotiation = Negotiation(content)
                    content = self.negotiation.rest
                pdu, event = self._decode_pdu(bytearray(PDU_HEADER.pack(kind, len(content)) + content))
                pdu.to_primitive()  # Some values are checked only here, and the state machine does it unguarded.
            self._recv_pdu.put(pdu)
            self.event_queue.put(event)

    def _send_fragment(self, context_id: int, fragment: bytes) -> None:
        """Action DT-1, without the turn through the queues for which the sender would wait."""
        body = _FRAGMENT_HEADER.pack(len(fragment) + 1, context_id) + fragment
        self.socket.send(PDU_HEADER.pack(_P_DATA_TF, len(body)) + body)
        self._idle_timer.restart()
