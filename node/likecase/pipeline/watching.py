"""Calls the peers now and then, so that an outage is known before an answer waits for it."""

from likecase.errors import LikecaseError
from likecase.network import sender
from likecase.settings import Peer, Settings
from likecase.storage import contacts, work
from likecase.storage.database import Database

UP_SECONDS, DOWN_SECONDS = 300, 20
"""The time between calls to a peer that answers, and to one that does not."""


def echo(database: Database, settings: Settings, peer: Peer) -> str:
    """Call a peer, and record the outcome. Returns why it did not answer, or nothing."""
    reason = ""
    try:
        sender.echo(settings, peer)
    except LikecaseError as error:
        reason = str(error)
    # Answers go to the first host of a title, so a further one says nothing about them.
    if peer == settings.peer(peer.ae_title):
        if reason:
            contacts.record_unreachable(database, peer.ae_title, reason)
        else:
            contacts.record(database, peer.ae_title, "reached")
    return reason


def watch(database: Database, settings: Settings, peer: Peer) -> None:
    """Call a peer, unless it has answered lately and nothing is failing. To be run every DOWN_SECONDS."""
    since = max(database.clock.now() - UP_SECONDS, database.layout.last_start())
    reached = contacts.latest(database, "reached").get(peer.ae_title)
    in_doubt = {
        *contacts.latest(database, "unreachable"),
        *(one.peer for one in work.undelivered(database) if one.reason),
    }
    if not reached or reached.time < since or peer.ae_title in in_doubt:
        echo(database, settings, peer)
