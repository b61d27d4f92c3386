"""The node's DICOM port: C-ECHO and C-STORE under both AE titles, for listed peers."""

import json
import socket
import threading
from collections.abc import Callable, Sequence

from pynetdicom import evt

from likecase.cases import Origin
from likecase.logs import log_unforeseen
from likecase.network.dimse.contexts import chosen_syntax, is_served
from likecase.network.dimse.statuses import Rejection
from likecase.network.dimse.upper_layer.association import SocketAssociation
from likecase.network.dimse.upper_layer.store_provider import StoreTarget
from likecase.network.listener import Listener, is_listed
from likecase.network.spool import Spool
from likecase.network.tls import cause_of
from likecase.settings import Settings


class StorageScp(Listener):
    """Receives objects into the spool. When it stops, each object in flight finishes and its association is aborted."""

    def __init__(
        self,
        settings: Settings,
        spool: Spool,
        refused: Callable[[str], None] | None = None,
        released: Callable[[str, Sequence[str]], None] = lambda peer, uids: None,
    ) -> None:
        """`released` is told the peer and the UIDs of each association to the asking title that ends in a release."""
        super().__init__(
            settings, settings.node.port, tls=bool(settings.tls and settings.tls.required), refused=refused
        )
        self._spool, self._released = spool, released
        self._lock = threading.Lock()
        self._admitted: set[SocketAssociation] = set()

    def serve(self, connection: socket.socket, address: str) -> None:
        association = SocketAssociation(self.settings, "acceptor", connection, address, self.stopping)
        association.bind(evt.EVT_REQUESTED, lambda _: self._on_request(association, address))
        try:
            association.run_reactor()
        finally:
            association.dul.finish()
            with self._lock:
                self._admitted.discard(association)
        if association.is_released and (target := association.dimse.target) and association.dimse.kept:
            self._released(target.origin.peer, association.dimse.kept)
        if (fault := association.dul.socket.error) and association.requestor.primitive:
            self.faults.report(f"Lost an association with {address}: {cause_of(fault)}.")
        elif fault:
            self.refusals.report(f"Dropped a connection from {address} before it associated: {cause_of(fault)}.")

    def _on_request(self, association: SocketAssociation, address: str) -> None:
        try:
            self._negotiate(association, address)
        except Exception as error:  # pynetdicom would tell only its own log.
            log_unforeseen(error)

    def _negotiate(self, association: SocketAssociation, address: str) -> None:
        """Admits or rejects the caller. It is offered no context until the last line, so a failure lets nobody in."""
        request = association.requestor.primitive
        assert request and association.dul.negotiation
        calling, called = request.calling_ae_title.strip(), request.called_ae_title.strip()
        if refusal := self._admit(association, calling, called, address):
            rejection, reason = refusal
            association.acse.send_reject(*rejection.value)
            self.refusals.report(f"Refused {_quoted(calling)} at {address}: {reason}")
            association.kill()
            return
        origin = Origin(calling, asks=called == self.settings.node.ask_ae_title)
        association.dimse.target = StoreTarget(self._spool, origin, self.refusals)
        association.dul.negotiation.decide(is_served, chosen_syntax)

    def _admit(
        self, association: SocketAssociation, calling: str, called: str, address: str
    ) -> tuple[Rejection, str] | None:
        """Takes a place for the association, or says why it gets none."""
        node, limit = self.settings.node, self.settings.limits.associations
        hosts = [peer.host for peer in self.settings.peers if peer.ae_title == calling]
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
