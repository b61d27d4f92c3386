"""The node's DICOM port: C-ECHO and C-STORE under both AE titles, for listed peers."""

import json
import socket
import ssl
import threading
from collections.abc import Callable

from pynetdicom import evt

from likecase.cases import Origin
from likecase.network.dimse.contexts import supported_contexts
from likecase.network.dimse.statuses import Rejection
from likecase.network.dimse.upper_layer.association import Connection
from likecase.network.dimse.upper_layer.store_provider import Destination
from likecase.network.listener import Listener, Refusals, is_listed
from likecase.network.spool import Spool
from likecase.network.tls import cause_of, tls_context
from likecase.settings import Settings


class StorageScp:
    """`refused` hears of each refusal that is logged."""

    def __init__(self, settings: Settings, spool: Spool, refused: Callable[[str], None] | None = None) -> None:
        self._settings, self._spool = settings, spool
        self._refusals = Refusals(refused)
        self._tls: ssl.SSLContext | None = None
        self._listener: Listener | None = None
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._admitted: set[Connection] = set()

    def start(self) -> None:
        if self._settings.tls and self._settings.tls.required:
            self._tls = tls_context(self._settings.tls, server=True)
        self._stopping.clear()
        self._listener = Listener(self._settings, self._settings.node.port, self._serve)

    def stop(self) -> None:
        """Lets each object in flight finish, then aborts its association."""
        self._stopping.set()
        if self._listener:
            self._listener.close()
            self._listener = None

    def _serve(self, connection: socket.socket, address: str) -> None:
        if self._tls:
            try:
                connection.settimeout(self._settings.limits.connect_seconds)
                connection = self._tls.wrap_socket(connection, server_side=True)
            except OSError as error:
                self._refusals.report(
                    f"Refused a connection from {address}: {cause_of(error)}. "
                    "The caller must use TLS, with a certificate that tls.trusted vouches for."
                )
                return
        with connection:
            association = Connection(self._settings, "acceptor", connection, address)
            association.stopping = self._stopping
            association.bind(evt.EVT_REQUESTED, lambda _: self._negotiate(association, address))
            try:
                association.run_reactor()
            finally:
                association.dul.finish()
                with self._lock:
                    self._admitted.discard(association)
        if association.requestor.primitive is None and (fault := association.dul.socket.error):
            self._refusals.report(f"Dropped a connection from {address} before it associated: {cause_of(fault)}.")

    def _negotiate(self, association: Connection, address: str) -> None:
        """Until this has run to its end the association supports nothing, so a failure here lets nobody in."""
        request = association.requestor.primitive
        assert request
        calling, called = request.calling_ae_title.strip(), request.called_ae_title.strip()
        if refusal := self._admit(association, calling, called, address):
            rejection, reason = refusal
            association.acse.send_reject(*rejection.value)
            self._refusals.report(f"Refused {_quoted(calling)} at {address}: {reason}")
            association.kill()
            return
        origin = Origin(calling, asks=called == self._settings.node.ask_ae_title)
        association.dimse.destination = Destination(self._spool, origin, self._refusals)
        association.acceptor.supported_contexts = supported_contexts(request.presentation_context_definition_list)

    def _admit(self, association: Connection, calling: str, called: str, address: str) -> tuple[Rejection, str] | None:
        """Takes a place for the association, or says why it gets none."""
        node, limit = self._settings.node, self._settings.limits.associations
        hosts = [peer.host for peer in self._settings.peers if peer.ae_title == calling]
        if not is_listed(address, hosts):
            cause = "that AE title is listed for another host" if hosts else "it is not a listed peer"
            return Rejection.CALLING_AE_TITLE, (
                f"{cause}. To let it in, add to likecase.toml:\n"
                f"[[peers]]\nae_title = {_quoted(calling)}\nhost = {_quoted(address)}"
            )
        if called not in (node.ae_title, node.ask_ae_title):
            return Rejection.CALLED_AE_TITLE, (
                f"it called {_quoted(called)}, but this node is {node.ae_title} and {node.ask_ae_title}."
            )
        with self._lock:
            if sum(not (other.is_released or other.is_aborted) for other in self._admitted) >= limit:
                return Rejection.LOCAL_LIMIT, f"{limit} associations are open. Raise limits.associations to allow more."
            self._admitted.add(association)
        return None


def _quoted(text: str) -> str:
    """A TOML basic string, whose escapes are JSON's."""
    return json.dumps(text)
