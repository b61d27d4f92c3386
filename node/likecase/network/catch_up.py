"""Telling a PACS that the node is up, so that it sends what it could not during an outage.

DICOM has no message for that, and no query for what was stored since a given time. So the routing rule in
deploy/orthanc keeps what failed, and waits for a query for one agreed study. To any other PACS that query is a look-up
that matches nothing.
"""

import logging
import math

from likecase.errors import PeerError
from likecase.network.dimse.query_retrieve import searching
from likecase.settings import Peer, Settings

CATCH_UP_UID = "2.25.106301740921658841093752266310487125943"
CATCH_UP_SECONDS = 60

log = logging.getLogger(__name__)


class CatchUp:
    """Announces the node to one peer. It logs a failure once, not at every try."""

    def __init__(self, settings: Settings, peer: Peer) -> None:
        self.interval = math.inf if peer.fetch == "none" else CATCH_UP_SECONDS
        """The seconds between announcements. A peer that is not to be searched gets only the first."""
        self._settings, self._peer = settings, peer
        self._failure = ""

    def announce(self) -> None:
        try:
            with searching(self._settings, self._peer) as find:
                find("STUDY", {"StudyInstanceUID": CATCH_UP_UID})
        except PeerError as error:
            if str(error) != self._failure:
                log.info("%s was not asked for what the node has missed: %s.", self._peer.ae_title, error)
            self._failure = str(error)
        else:
            self._failure = ""


def catch_ups(settings: Settings) -> list[CatchUp]:
    """One for each peer with a port, unless it has catch_up = false."""
    return [CatchUp(settings, peer) for peer in settings.peers if peer.catch_up and peer.port]
