"""An association that is built from this package's parts."""

import socket
import threading

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.transport import AddressInformation

from likecase.network.dimse.upper_layer.dul import DulProvider
from likecase.network.dimse.upper_layer.protocol import ANNOUNCED_PDU_BYTES
from likecase.network.dimse.upper_layer.store_provider import IMPLEMENTATION_UID, IMPLEMENTATION_VERSION, StoreProvider
from likecase.network.dimse.upper_layer.transport import BufferedSocket
from likecase.settings import Settings


class SocketAssociation(Association):
    """An association on a connected socket. It runs in its user's thread, who must call `dul.finish()` at the end.

    `mode` is "requestor" or "acceptor". Once `stopping` is set, it is aborted as soon as no object is in flight.
    """

    dul: DulProvider
    dimse: StoreProvider

    def __init__(
        self,
        settings: Settings,
        mode: str,
        connection: socket.socket,
        peer_address: str,
        stopping: threading.Event | None = None,
    ) -> None:
        super().__init__(AE(settings.node.ae_title), mode)
        self.dimse = StoreProvider(self, settings.limits)
        self.dul = DulProvider(self, self.dimse, stopping or threading.Event())
        self.acse_timeout = self.dimse_timeout = self.network_timeout = settings.limits.idle_seconds
        self.set_socket(BufferedSocket(self, connection))
        local, remote = (self.requestor, self.acceptor) if self.is_requestor else (self.acceptor, self.requestor)
        local.address_info = AddressInformation.from_tuple(connection.getsockname())
        remote.address_info = AddressInformation(peer_address, 0)
        local.ae_title = settings.node.ae_title
        local.maximum_length = ANNOUNCED_PDU_BYTES
        local.implementation_class_uid = IMPLEMENTATION_UID
        local.implementation_version_name = IMPLEMENTATION_VERSION
        # A requestor serves nothing, so it needs no reactor, which each request would have to pause first.
        self._is_paused = self.is_requestor

    def _bind_defaults(self) -> None:
        """Binds the services' default handlers, but not the handlers that describe every PDU for pynetdicom's log."""
        for event in evt._INTERVENTION_EVENTS:
            self.bind(event, evt.get_default_handler(event))
