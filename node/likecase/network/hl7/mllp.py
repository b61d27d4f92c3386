"""The minimal lower layer protocol, which frames HL7 messages on a TCP connection."""

import socket
import threading
import time
from collections.abc import Callable, Generator

from likecase.network.listener import POLL_SECONDS
from likecase.network.spool import PartialFile

START, END = b"\x0b", b"\x1c"


class MllpConnection:
    """Receives messages into files, and sends replies. Between messages it waits for as long as the peer does."""

    def __init__(self, connection: socket.socket, stall_seconds: float, stopping: threading.Event) -> None:
        self.idle_since: float | None = time.monotonic()
        """When the last message ended. None while one is on its way."""
        self.evicted = False
        """Set it to end the connection once no message is on its way."""
        self._connection, self._stall_seconds, self._stopping = connection, stall_seconds, stopping
        # Probes find a peer that is gone, and keep a firewall from forgetting the connection.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)

    def messages(self, new_file: Callable[[], PartialFile]) -> Generator[PartialFile, None, None]:
        """Each complete message, in a file that is discarded unless it is kept before the next is asked for.

        Raises TimeoutError if the peer stalls in the middle of one.
        """
        file = None
        try:
            while chunk := self._receive():
                for index, piece in enumerate(chunk.split(END)):
                    if index and file:
                        yield file
                        file.discard()
                        file, self.idle_since = None, time.monotonic()
                    # A start byte drops whatever came before it: noise, or a message that its sender gave up.
                    if START in piece:
                        if file:
                            file.discard()
                        file, self.idle_since, piece = new_file(), None, piece.rpartition(START)[2]
                    if file:
                        file.write(piece)
        finally:
            if file:
                file.discard()

    def send(self, message: bytes) -> None:
        self._connection.settimeout(self._stall_seconds)
        self._connection.sendall(START + message + END + b"\r")

    def _receive(self) -> bytes:
        """The next bytes, or none once the connection is to end."""
        self._connection.settimeout(POLL_SECONDS)
        deadline = time.monotonic() + self._stall_seconds
        while not (self._stopping.is_set() or (self.evicted and self.idle_since)):
            try:
                return self._connection.recv(1 << 16)
            except TimeoutError:
                if self.idle_since is None and time.monotonic() > deadline:
                    raise
        return b""
