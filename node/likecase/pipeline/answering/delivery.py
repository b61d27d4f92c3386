"""Delivers answers, with back-off. Each destination has its own thread, so a dead one holds up no other."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from likecase.network.sender import send
from likecase.pipeline.jobs.outcomes import outcome_of
from likecase.settings import USUAL_OBJECTS, Peer, Settings
from likecase.storage import contacts, deliveries
from likecase.storage.database import Database

log = logging.getLogger(__name__)

BATCH = 30
LONGEST_BACK_OFF_SECONDS = 300


def destinations(settings: Settings, asker: str) -> dict[str, Sequence[str]]:
    """Where a peer's answers go, and the objects chosen there: where it is set to, or back to it, or to the PACS."""
    peer = settings.peer(asker)
    reachable = [other.ae_title for other in (peer, *settings.peers) if other.reachable] if peer else []
    # With nowhere to go, the answer is queued for the asker all the same, so that its failure is counted.
    titles = list(peer.answers_to if peer else ()) or reachable[:1] or [asker]
    return {title: listed.objects if (listed := settings.peer(title)) else USUAL_OBJECTS for title in titles}


def reachable_peers(settings: Settings) -> list[Peer]:
    """The peers to deliver to."""
    titles = dict.fromkeys(peer.ae_title for peer in settings.peers)
    return [peer for peer in map(settings.peer, titles) if peer and peer.reachable and not settings.node.trial]


def fail_unreachable(database: Database, settings: Settings) -> float:
    """Fail what is queued for a peer that gets no deliveries. It is a step that never has more to do."""
    reason = "trial mode is on" if settings.node.trial else "the peer is not listed with a port"
    for title in set(deliveries.awaited_peers(database)) - {peer.ae_title for peer in reachable_peers(settings)}:
        deliveries.fail_queued(database, title, reason)
    return math.inf


def deliver(database: Database, settings: Settings, peer: Peer) -> float:
    """Send what is due and return 0, or else return the seconds until something is."""
    now, queued = database.clock.now(), deliveries.queued_for(database, peer.ae_title, BATCH)
    unsent = {database.layout.answers / one.answer / one.file: one for one in queued if one.due <= now}
    if not unsent:
        return queued[0].due - now if queued else math.inf
    sent, reason = [], "its file is gone from the answers folder"
    own_reasons: dict[Path, str] = {}
    try:
        for path in send(settings, peer, [path for path in unsent if path.exists()], own_reasons.__setitem__):
            sent.append(unsent.pop(path))
    except Exception as error:  # Whatever went wrong must back off, and fail in the end.
        reason = outcome_of(error).reason
    if unsent:
        log.warning("%d objects were not delivered to %s: %s", len(unsent), peer.ae_title, reason)
    now = database.clock.now()
    with database.transaction():
        if sent:
            contacts.record(database, peer.ae_title, "delivered")
        for one in sent:
            deliveries.update(database, replace(one, state="sent", reason=""))
        news = {one.answer for one in sent}
        for path, one in unsent.items():
            given_up = now - one.since > settings.limits.delivery_hours * 3600
            due = now + min(2 ** min(one.attempts, 20), LONGEST_BACK_OFF_SECONDS)
            due -= 0.001 * (path not in own_reasons)  # The untried go first, past one that hangs the peer.
            tried = replace(one, due=due, attempts=one.attempts + 1, reason=own_reasons.get(path, reason))
            deliveries.update(database, replace(tried, state="failed") if given_up else tried)
            if given_up or not one.attempts or tried.reason != one.reason:
                news.add(one.answer)
        for answer_id in news:
            deliveries.record_progress(database, answer_id, peer.ae_title)
    return 0
