"""A TCP port with a thread for each caller, for DICOM and HL7 alike."""

import contextlib
import ipaddress
import logging
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from likecase.errors import LikecaseError
from likecase.network.tls import cause_of
from likecase.settings import Settings

TICK = 0.5
"""Seconds between a waiting thread's looks at its timers."""

log = logging.getLogger(__name__)


def address_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def is_listed(address: str, hosts: Collection[str]) -> bool:
    """Whether a caller's address is one of the hosts'. Names are resolved each time, since addresses change."""
    return address in hosts or any(_resolves_to(host, address) for host in hosts)


def _resolves_to(host: str, address: str) -> bool:
    try:
        return any(_plain(str(entry[4][0])) == address for entry in socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        return False


def _plain(address: str) -> str:
    """An IPv4 caller of an IPv6 socket appears as ::ffff:a.b.c.d."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


class Refusals:
    """Reports each refusal once a minute and at most 20 in a minute, so that no caller can flood the log."""

    def __init__(self, listen: Callable[[str], None] | None = None) -> None:
        self._listen = listen
        self._lock = threading.Lock()
        self._told: set[str] = set()
        self._since = time.monotonic()

    def report(self, message: str) -> None:
        with self._lock:
            if time.monotonic() - self._since > 60:
                self._told, self._since = set(), time.monotonic()
            if message in self._told or len(self._told) >= 20:
                return
            self._told.add(message)
        log.warning("%s", message)
        if self._listen:
            self._listen(message)


class Listener(socketserver.TCPServer):
    """Listens from the moment it is made, and calls `serve(connection, address)` once a caller has sent a byte.

    A load balancer's bare probe therefore costs one short-lived thread and nothing else.
    """

    allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, settings: Settings, port: int, serve: Callable[[socket.socket, str], None]) -> None:
        self._limits, self._serve = settings.limits, serve
        self._lock = threading.Lock()
        self._threads: set[threading.Thread] = set()
        self._silent: set[socket.socket] = set()
        host = settings.node.host
        self.address_family = address_family(host)
        try:
            super().__init__((host, port), socketserver.BaseRequestHandler)
        except OSError as error:
            raise LikecaseError(
                f"cannot listen on {host} port {port}: {cause_of(error)}. "
                "Stop the program that uses the port, or set another host or port in likecase.toml"
            ) from None
        threading.Thread(target=self.serve_forever, args=(0.1,), name=f"port {port}", daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        thread = threading.Thread(target=self._attend, args=(request, _plain(client_address[0])), daemon=True)
        with self._lock:
            thread.start()
            self._threads.add(thread)
            self._silent.add(request)

    def _attend(self, connection: socket.socket, address: str) -> None:
        try:
            with contextlib.suppress(OSError):
                connection.settimeout(self._limits.idle_seconds)
                if connection.recv(1, socket.MSG_PEEK):
                    with self._lock:
                        self._silent.discard(connection)
                    self._serve(connection, address)
        finally:
            with self._lock:
                self._silent.discard(connection)
                self._threads.discard(threading.current_thread())
            connection.close()

    def close(self) -> None:
        """Takes no more callers, and waits for those being served, up to limits.idle_seconds."""
        self.shutdown()
        self.server_close()
        with self._lock:
            threads = list(self._threads)
            for connection in self._silent:
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + self._limits.idle_seconds
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
