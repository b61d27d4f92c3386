"""Delivers answers, with back-off. Each destination has its own thread, so a dead one holds up no other."""

import logging
import math
import time

from likecase.network.sender import send
from likecase.pipeline.home import Home
from likecase.pipeline.worker import outcome_of
from likecase.settings import Peer, Settings

log = logging.getLogger(__name__)

BATCH = 30
LONGEST_BACK_OFF_SECONDS = 300


def destinations(settings: Settings, asker: str) -> list[str]:
    """Where a peer's answers go: where it is set to, or else back to it, or else to the PACS."""
    peer = settings.peer(asker)
    if settings.node.trial or peer is None:
        return []
    return list(peer.answers_to) or [other.ae_title for other in (peer, *settings.peers) if other.reachable][:1]


def post(home: Home, answer: str, asker: str) -> None:
    now = time.time()
    for peer in destinations(home.settings, asker):
        for path in sorted((home.answers / answer).iterdir()):
            home.ledger.run(
                "REPLACE INTO deliveries VALUES (?, ?, ?, 'queued', ?, ?, 0, '')", answer, path.name, peer, now, now
            )


def open_destinations(home: Home) -> list[Peer]:
    """The peers to deliver to. What was queued for any other fails, and the rest is tried at once."""
    titles = dict.fromkeys(peer.ae_title for peer in home.settings.peers)
    peers = [peer for peer in map(home.settings.peer, titles) if peer and peer.reachable]
    with home.ledger.transaction():
        home.ledger.run("UPDATE deliveries SET due = 0 WHERE state = 'queued'")
        for (title,) in home.ledger.run("SELECT DISTINCT peer FROM deliveries WHERE state = 'queued'"):
            if home.settings.node.trial or title not in {peer.ae_title for peer in peers}:
                reason = "trial mode is on" if home.settings.node.trial else "the peer is no longer listed with a port"
                sql = "UPDATE deliveries SET state = 'failed', reason = ? WHERE state = 'queued' AND peer = ?"
                home.ledger.run(sql, reason, title)
    return [] if home.settings.node.trial else peers


def deliver(home: Home, peer: Peer) -> float:
    """Send what is due. Returns the seconds until more is."""
    now = time.time()
    rows = home.ledger.run(
        "SELECT rowid, * FROM deliveries WHERE state = 'queued' AND peer = ? ORDER BY due, rowid LIMIT ?",
        *(peer.ae_title, BATCH),
    )
    unsent = {home.answers / row["answer"] / row["file"]: row for row in rows if row["due"] <= now}
    if not unsent:
        return rows[0]["due"] - now if rows else math.inf
    sent, reason = [], "its file is gone from the answers folder"
    try:
        for path in send(home.settings, peer, [path for path in unsent if path.exists()]):
            sent.append(unsent.pop(path))
    except Exception as error:  # Whatever went wrong must back off, and fail in the end.
        reason = outcome_of(error).reason
    if unsent:
        log.warning("%d objects were not delivered to %s: %s", len(unsent), peer.ae_title, reason)
    which, now = "WHERE answer = ? AND file = ? AND peer = ?", time.time()
    with home.ledger.transaction():
        for row in sent:
            sql = f"UPDATE deliveries SET state = 'sent', reason = '' {which}"
            home.ledger.run(sql, row["answer"], row["file"], peer.ae_title)
        for row in unsent.values():
            state = "failed" if now - row["since"] > home.settings.limits.delivery_hours * 3600 else "queued"
            due = now + min(2 ** min(row["attempts"], 20), LONGEST_BACK_OFF_SECONDS)
            sql = f"UPDATE deliveries SET state = ?, due = ?, attempts = attempts + 1, reason = ? {which}"
            home.ledger.run(sql, state, due, reason, row["answer"], row["file"], peer.ae_title)
    return 0
