"""Sending to a listed peer, whichever way it is reached."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from likecase.errors import PeerError, UnusableError
from likecase.network.dicomweb import qido, stow
from likecase.network.dimse import storage_scu
from likecase.network.part10 import open_part10
from likecase.settings import Peer, Settings


def send(
    settings: Settings,
    peer: Peer,
    paths: Sequence[Path],
    failed: Callable[[Path, str], None] = lambda path, reason: None,
) -> Iterator[Path]:
    """Yields each file once the peer has confirmed that it stored it. `failed` hears why one was not.

    A file that is refused or unreadable keeps no other back: the error comes after the rest are sent. That is a
    PeerError, or an UnusableError if only the files were at fault.
    """
    files, unusable = [], []
    for path in paths:
        try:
            files.append(open_part10(path))
        except UnusableError as error:
            unusable.append(error)
            failed(path, str(error))
    store = stow.store if is_web_only(peer) else storage_scu.store
    refusals = []
    for path, refusal in store(settings, peer, files):
        if refusal:
            refusals.append(refusal)
            failed(path, f"{peer.ae_title} did not store it: {refusal}")
        else:
            yield path
    if refusals:
        causes = "; ".join(list(dict.fromkeys(refusals))[:3])
        raise PeerError(f"{peer.ae_title} refused {len(refusals)} of {len(paths)} objects: {causes}")
    if unusable:
        raise UnusableError(f"an object cannot be sent: {unusable[0]}")


def echo(settings: Settings, peer: Peer) -> None:
    """Tries each way in which the peer is reached. Raises PeerError with the cause and how to fix it."""
    if not is_web_only(peer):
        storage_scu.echo(settings, peer)
    if is_web_only(peer) or peer.fetch == "dicomweb":
        qido.probe(settings, peer)


def is_web_only(peer: Peer) -> bool:
    return bool(peer.dicomweb_url) and not peer.port
