"""A TCP port with a thread for each caller, for DICOM and HL7 alike."""

import contextlib
import ipaddress
import logging
import socket
import socketserver
import ssl
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from likecase.errors import LikecaseError
from likecase.logs import log_unforeseen
from likecase.network.tls import cause_of, tls_context
from likecase.settings import Settings

POLL_SECONDS = 0.5
"""Seconds between a waiting thread's looks at its timers."""

log = logging.getLogger(__name__)


def address_family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def is_listed(address: str, hosts: Collection[str]) -> bool:
    """Whether a caller's address is one of the hosts'. Names are resolved each time, since addresses change."""
    return address in hosts or any(_resolves_to(host, address) for host in hosts)


def _resolves_to(host: str, address: str) -> bool:
    try:
        return any(_canonical(str(entry[4][0])) == address for entry in socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        _unresolved.report(f"The listed host {host} does not resolve to an address.")
        return False


def _canonical(address: str) -> str:
    """The address in one spelling. An IPv4 caller of an IPv6 socket appears as ::ffff:a.b.c.d."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


class ThrottledLog:
    """Logs each message once a minute and at most 20 in a minute, so that no caller can flood the log."""

    def __init__(self, on_report: Callable[[str], None] | None = None) -> None:
        self._on_report = on_report
        self._lock = threading.Lock()
        self._reported: set[str] = set()
        self._since = time.monotonic()

    def report(self, message: str) -> None:
        with self._lock:
            if time.monotonic() - self._since > 60:
                self._reported, self._since = set(), time.monotonic()
            if message in self._reported or len(self._reported) >= 20:
                return
            self._reported.add(message)
        log.warning("%s", message)
        if self._on_report:
            self._on_report(message)


_unresolved = ThrottledLog()


class Listener(ABC):
    """A service on one port. A subclass says how to serve a caller, and ends its waiting once `stopping` is set."""

    def __init__(self, settings: Settings, port: int, *, tls: bool, refused: Callable[[str], None] | None) -> None:
        """With `tls`, callers must show a trusted certificate. `refused` hears of each refusal that is logged."""
        self.settings, self.refusals, self.stopping = settings, ThrottledLog(refused), threading.Event()
        self.faults = ThrottledLog()
        self._port, self._tls = port, settings.tls if tls else None
        self._server: _Server | None = None

    @abstractmethod
    def serve(self, connection: socket.socket, address: str) -> None:
        """Serves one caller, in a thread of its own."""

    def may_stay_silent(self, address: str) -> bool:
        """Whether a caller is served at once, rather than dropped if it sends nothing for limits.idle_seconds."""
        return False

    def start(self) -> None:
        """Opens the port. Raises LikecaseError if it is taken, or if the certificates cannot be used."""
        context = tls_context(self._tls, server=True) if self._tls else None
        self.stopping.clear()
        # A caller over TLS is never silent: it starts with the handshake.
        may_stay_silent = (lambda address: False) if context else self.may_stay_silent
        self._server = _Server(self.settings, self._port, partial(self._serve_secured, context), may_stay_silent)

    def stop(self) -> None:
        """Closes the port, and lets what is in flight finish for up to limits.idle_seconds."""
        self.stopping.set()
        if self._server:
            self._server.close()
            self._server = None

    def _serve_secured(self, context: ssl.SSLContext | None, connection: socket.socket, address: str) -> None:
        if context:
            try:
                connection.settimeout(self.settings.limits.connect_seconds)
                connection = context.wrap_socket(connection, server_side=True)
            except OSError as error:
                self.refusals.report(
                    f"Refused a connection from {address}: {cause_of(error)}. "
                    "The caller must use TLS, with a certificate that tls.trusted vouches for."
                )
                return
        with connection:
            try:
                self.serve(connection, address)
            except OSError as error:
                self.faults.report(f"Lost a connection from {address}: {cause_of(error)}.")


class _Server(socketserver.TCPServer):
    """Listens from the moment it is made, and calls `serve(connection, address)` once a caller has sent a byte.

    A load balancer's bare probe therefore costs one short-lived thread and nothing else.
    """

    allow_reuse_address = True
    request_queue_size = 1024

    def __init__(
        self,
        settings: Settings,
        port: int,
        serve: Callable[[socket.socket, str], None],
        may_stay_silent: Callable[[str], bool],
    ) -> None:
        self._limits, self._serve, self._may_stay_silent = settings.limits, serve, may_stay_silent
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
        thread = threading.Thread(
            target=self._run_connection, args=(request, _canonical(client_address[0])), daemon=True
        )
        with self._lock:
            thread.start()
            self._threads.add(thread)
            self._silent.add(request)

    def _run_connection(self, connection: socket.socket, address: str) -> None:
        try:
            if self._may_stay_silent(address) or self._sends_a_byte(connection):
                with self._lock:
                    self._silent.discard(connection)
                self._serve(connection, address)
        except Exception as error:
            log_unforeseen(error)
        finally:
            with self._lock:
                self._silent.discard(connection)
                self._threads.discard(threading.current_thread())
            connection.close()

    def _sends_a_byte(self, connection: socket.socket) -> bool:
        try:
            connection.settimeout(self._limits.idle_seconds)
            return bool(connection.recv(1, socket.MSG_PEEK))
        except OSError:  # A probe may end in any way.
            return False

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
