"""Delivers answers, with back-off. Each destination has its own thread, so a dead one holds up no other."""

import logging
import math
from dataclasses import replace

from likecase.network.sender import send
from likecase.pipeline.jobs.outcomes import outcome_of
from likecase.settings import Peer, Settings
from likecase.storage import deliveries
from likecase.storage.database import Database

log = logging.getLogger(__name__)

BATCH = 30
LONGEST_BACK_OFF_SECONDS = 300


def destinations(settings: Settings, asker: str) -> list[str]:
    """Where a peer's answers go: where it is set to, or else back to it, or else to the PACS."""
    peer = settings.peer(asker)
    if settings.node.trial or peer is None:
        return []
    return list(peer.answers_to) or [other.ae_title for other in (peer, *settings.peers) if other.reachable][:1]


def open_destinations(database: Database, settings: Settings) -> list[Peer]:
    """Return the peers to deliver to. What was queued for any other fails, and the rest is tried at once."""
    titles = dict.fromkeys(peer.ae_title for peer in settings.peers)
    peers = [peer for peer in map(settings.peer, titles) if peer and peer.reachable and not settings.node.trial]
    reason = "trial mode is on" if settings.node.trial else "the peer is no longer listed with a port"
    with database.transaction():
        deliveries.hurry(database)
        for title in set(deliveries.awaited_peers(database)) - {peer.ae_title for peer in peers}:
            deliveries.fail_queued(database, title, reason)
    return peers


def deliver(database: Database, settings: Settings, peer: Peer) -> float:
    """Send what is due and return 0, or else return the seconds until something is."""
    now, queued = database.clock.now(), deliveries.queued_for(database, peer.ae_title, BATCH)
    unsent = {database.layout.answers / one.answer / one.file: one for one in queued if one.due <= now}
    if not unsent:
        return queued[0].due - now if queued else math.inf
    sent, reason = [], "its file is gone from the answers folder"
    try:
        for path in send(settings, peer, [path for path in unsent if path.exists()]):
            sent.append(unsent.pop(path))
    except Exception as error:  # Whatever went wrong must back off, and fail in the end.
        reason = outcome_of(error).reason
    if unsent:
        log.warning("%d objects were not delivered to %s: %s", len(unsent), peer.ae_title, reason)
    now = database.clock.now()
    with database.transaction():
        for one in sent:
            deliveries.update(database, replace(one, state="sent", reason=""))
        for one in unsent.values():
            given_up = now - one.since > settings.limits.delivery_hours * 3600
            due = now + min(2 ** min(one.attempts, 20), LONGEST_BACK_OFF_SECONDS)
            tried = replace(one, due=due, attempts=one.attempts + 1, reason=reason)
            deliveries.update(database, replace(tried, state="failed") if given_up else tried)
    return 0
