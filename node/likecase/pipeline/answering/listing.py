"""Asks the PACS whether it holds more images of a study than have come. Nothing ever waits for its reply."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

from likecase.cases import Instance
from likecase.pipeline.jobs.outcomes import outcome_of

log = logging.getLogger(__name__)

FIRST_LOOK_SECONDS = 0.02
STALE_SECONDS = 60
"""A query that has waited this long behind others is not made, since its request has been answered."""

SeriesSizes = Mapping[str, int]
"""The number of images in each series of a study, by its UID."""


@dataclass(frozen=True)
class Query:
    """How one study is listed."""

    archive: str
    series_sizes: Callable[[], SeriesSizes]
    now: Callable[[], float]


class Listings:
    """What the PACS has said of one study so far."""

    def __init__(self) -> None:
        self._sizes: SeriesSizes | None = None
        self._unchanged_since = self._asked = 0.0
        self._reply: Future[SeriesSizes] | None = None
        self._look_again = math.inf

    def look_again(self) -> float:
        """The seconds after which to look for the reply that `show_whole` has just missed, if it has."""
        seconds, self._look_again = self._look_again, math.inf
        return seconds

    def show_whole(self, query: Query, sent: Sequence[Instance], last_arrived: float, *, together: bool) -> bool:
        """Whether all that the PACS lists has come. If only a new query can tell, that is started.

        A PACS that forwards each image as it gets it always lists just what has come. So unless the last image came
        `together` with others, it must have been listed before it was sent.
        """
        if self._reply:
            if not self._reply.done():
                self._look_again = max((query.now() - self._asked) / 4, FIRST_LOOK_SECONDS)
                return False
            sizes, self._reply = self._reply.result(), None
            if sizes != self._sizes:
                self._sizes, self._unchanged_since = sizes, self._asked
        if self._sizes is not None:
            come = Counter(series for series, _ in {(one.series_uid, one.uid) for one in sent})
            if not self._sizes or any(come[series] < size for series, size in self._sizes.items()):
                return False
            if self._asked >= last_arrived:
                return together or self._unchanged_since < last_arrived
        self._asked, self._look_again = query.now(), FIRST_LOOK_SECONDS
        self._reply = _thread_for(query.archive).submit(_list, query, self._asked)
        return False


@cache
def _thread_for(archive: str) -> ThreadPoolExecutor:
    """Each archive has its own, so that a dead one holds up no other."""
    return ThreadPoolExecutor(1)


def _list(query: Query, asked: float) -> SeriesSizes:
    try:
        return query.series_sizes() if query.now() - asked < STALE_SECONDS else {}
    except Exception as error:  # Whatever went wrong, the request is answered without the listing.
        log.info("%s did not list the study of a request: %s", query.archive, outcome_of(error).reason)
        return {}
