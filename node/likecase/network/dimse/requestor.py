"""Associations that the node asks for."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pynetdicom.dimse_primitives import DIMSEPrimitive
from pynetdicom.pdu_primitives import SCP_SCU_RoleSelectionNegotiation
from pynetdicom.presentation import PresentationContext

from likecase.errors import PeerError
from likecase.network.dimse.contexts import MAX_CONTEXTS
from likecase.network.dimse.statuses import Rejection
from likecase.network.dimse.upper_layer.association import SocketAssociation
from likecase.network.tls import cause_of, tls_context
from likecase.settings import Peer, Settings

_Response = TypeVar("_Response", bound=DIMSEPrimitive)


@contextmanager
def associate(
    settings: Settings,
    peer: Peer,
    contexts: Sequence[PresentationContext],
    roles: Sequence[SCP_SCU_RoleSelectionNegotiation] = (),
) -> Iterator[SocketAssociation]:
    """An established association, released afterwards or aborted on an error. Raises PeerError if there is none."""
    connection, address = _connect(settings, peer)
    with connection:
        association = SocketAssociation(settings, "requestor", connection, address)
        try:
            association.acceptor.ae_title = peer.ae_title
            for index, context in enumerate(contexts[:MAX_CONTEXTS]):
                context.context_id = 2 * index + 1
            association.requestor.requested_contexts = list(contexts[:MAX_CONTEXTS])
            for role in roles:
                association.requestor.add_negotiation_item(role)
            association.request()
            if not association.is_established:
                raise PeerError(_why_not_established(settings, peer, association))
            yield association
            association.acse_timeout = settings.limits.connect_seconds
            association.release()
        finally:
            if association.is_established:
                association.abort()
            association.dul.finish()


def next_response(peer: Peer, association: SocketAssociation, kind: type[_Response]) -> _Response:
    """Waits for a response with a status. Raises PeerError if none comes, or a message of another kind."""
    _, response = association.dimse.get_msg(block=True)
    if response is None:
        raise no_response_error(peer, association)
    if not (isinstance(response, kind) and response.Status is not None):
        raise PeerError(f"{peer.ae_title} answered {kind.__name__.replace('_', '-')} with another kind of message")
    return response


def no_response_error(peer: Peer, association: SocketAssociation) -> PeerError:
    """The error for a request that got no response."""
    error = TimeoutError() if timed_out(association) else association.dul.socket.error
    return PeerError(f"{peer.ae_title} broke off: {cause_of(error) if error else 'it aborted the association'}")


def timed_out(association: SocketAssociation) -> bool:
    """Whether a request that got no response met silence, rather than an abort or a closed connection."""
    error = association.dul.socket.error
    return isinstance(error, TimeoutError) if error else not association.dul.peek_next_pdu()


def _connect(settings: Settings, peer: Peer) -> tuple[socket.socket, str]:
    if not peer.port:
        raise PeerError(f"{peer.ae_title} has no port: add the port that it listens on to its [[peers]] entry")
    tls = tls_context(settings.tls, server=False) if peer.tls and settings.tls else None
    where = f"{peer.ae_title} at {peer.host} port {peer.port}"
    try:
        connection = socket.create_connection((peer.host, peer.port), settings.limits.connect_seconds)
        address = connection.getpeername()[0]
    except (OSError, UnicodeError) as error:
        cause = cause_of(error) if isinstance(error, OSError) else "that is not a host name"
        raise PeerError(
            f"cannot reach {where}: {cause}. Check that it runs, its host and port, and any firewall between"
        ) from None
    try:
        return tls.wrap_socket(connection, server_hostname=peer.host) if tls else connection, address
    except OSError as error:
        raise PeerError(
            f"no TLS with {where}: {cause_of(error)}. "
            "Check that the port speaks TLS, that its certificate names this host and that tls.trusted vouches for it"
        ) from None


def _why_not_established(settings: Settings, peer: Peer, association: SocketAssociation) -> str:
    reply = association.acceptor.primitive
    if reply is None:
        hint = "that it trusts tls.certificate" if peer.tls else "whether it needs tls = true"
        return f"{no_response_error(peer, association)}. Check that port {peer.port} is its DICOM port, and {hint}"
    if not association.is_rejected:
        classes = {context.abstract_syntax.name for context in association.rejected_contexts if context.abstract_syntax}
        return f"{peer.ae_title} accepts none of: {', '.join(sorted(classes)[:5])}. Allow these for this node there"
    if reply.result == 2:
        advice = "It is busy: try again later"
    elif (reply.result, reply.result_source, reply.diagnostic) == Rejection.CALLED_AE_TITLE.value:
        advice = "Correct ae_title in its [[peers]] entry"
    else:
        advice = f"Register {settings.node.ae_title} and this machine's address there"
    return f"{peer.ae_title} refused the association ({reply.reason_str}). {advice}"
