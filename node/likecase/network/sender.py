"""Sending to a listed peer, whichever way it is reached."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from likecase.errors import PeerError
from likecase.network.dicomweb import client
from likecase.network.dimse import storage_scu
from likecase.settings import Peer, Settings


def send(settings: Settings, peer: Peer, paths: Sequence[Path]) -> Iterator[Path]:
    """Yields each file once the peer has stored it. If it refuses some, PeerError comes after the others are sent."""
    if not paths:
        return
    store = client.store if is_web_only(peer) else storage_scu.store
    refusals = []
    for path, refusal in store(settings, peer, paths):
        if refusal:
            refusals.append(refusal)
        else:
            yield path
    if refusals:
        causes = "; ".join(list(dict.fromkeys(refusals))[:3])
        raise PeerError(f"{peer.ae_title} refused {len(refusals)} of {len(paths)} objects: {causes}")


def echo(settings: Settings, peer: Peer) -> None:
    """Tries each way in which the peer is reached. Raises PeerError with the cause and how to fix it."""
    if not is_web_only(peer):
        storage_scu.echo(settings, peer)
    if is_web_only(peer) or peer.fetch == "dicomweb":
        client.probe(settings, peer)


def is_web_only(peer: Peer) -> bool:
    return bool(peer.dicomweb_url) and not peer.port
