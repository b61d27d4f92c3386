"""An association's socket."""

import socket
import ssl
import time

from pynetdicom.association import Association
from pynetdicom.transport import T_CONNECT, AssociationSocket

from likecase.network.dimse.upper_layer.protocol import CLOSED, CONNECTED, MAX_PDU_BYTES


class BufferedSocket(AssociationSocket):
    """A connected socket that is read through one buffer, and never blocks for longer than the idle limit."""

    def __init__(self, assoc: Association, connection: socket.socket) -> None:
        super().__init__(assoc, client_socket=connection)
        if assoc.is_requestor:
            self.event_queue.get()  # The base class takes a connected socket for an incoming call.
        self.error: OSError | None = None
        self.connection = connection
        connection.settimeout(assoc.network_timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._buffer = memoryview(bytearray(MAX_PDU_BYTES))
        self._start = self._end = 0

    def connect(self, primitive: T_CONNECT) -> None:
        primitive.result = CONNECTED
        self.provider_queue.put(primitive)

    def close(self) -> None:
        # It stays marked as connected, or a quick rejection would be taken for a failure to connect.
        if self.socket:
            self._shutdown_socket()
            self.socket = None
            self.event_queue.put(CLOSED)

    @property
    def buffered(self) -> bool:
        """Whether bytes wait here or in the TLS layer, where poll() does not see them."""
        return self._start < self._end or (isinstance(self.connection, ssl.SSLSocket) and self.connection.pending() > 0)

    @property
    def ready(self) -> bool:
        """Always false: the base class asks only while closing, when nothing more is worth reading."""
        return False

    def take(self, count: int) -> memoryview:
        """The next bytes, valid until the next call."""
        if self._end - self._start < count:
            self._fill(count)
        self._start += count
        return self._buffer[self._start - count : self._start]

    def _fill(self, count: int) -> None:
        unread = self._end - self._start
        self._buffer[:unread] = self._buffer[self._start : self._end]
        self._start, self._end = 0, unread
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
        """Tells the state machine that the connection is lost, and keeps the first cause."""
        self.error = self.error or error
        self.event_queue.put(CLOSED)

    def free(self) -> None:
        """Frees the socket and buffer now. An association is a cycle of references, which is collected late."""
        self.connection.close()
        self._buffer = memoryview(bytearray())
