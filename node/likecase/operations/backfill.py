"""Learns from the studies that the PACS already holds, a day at a time. A second run goes on where the first ended."""

import logging
import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TypeVar

from likecase.errors import PeerError, StorageError, UnusableError
from likecase.network.archive import COMPANIONS, open_archive
from likecase.network.sender import echo
from likecase.pipeline import retention
from likecase.settings import Peer, Settings
from likecase.storage import backfill, jobs
from likecase.storage.database import Database
from likecase.storage.digests import digest, study_tag
from likecase.storage.inbox import Inbox

log = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_SECONDS = (1, 5, 30)
FAILURES_IN_A_ROW = 10
MOST_DUE_JOBS, MOST_UNREAD = 20, 1000
SPARE_DISK = 5
"""Backfill leaves this many times `limits.free_disk_mb`, so that live traffic is never refused on its account."""


@dataclass(frozen=True)
class Plan:
    first: date
    last: date
    modalities: tuple[str, ...]
    per_minute: float
    hours: tuple[int, int] = (0, 24)
    """From and until which hour of the local day it may run. They may span midnight."""
    again: bool = False
    """Whether to fetch also what an earlier run has."""

    def days(self) -> list[date]:
        """The days of the plan, newest first, since recent studies are most like those to come."""
        return [self.last - timedelta(days) for days in range((self.last - self.first).days + 1)]

    def allows(self, hour: int) -> bool:
        start, end = self.hours
        return start <= hour < end if start < end else hour >= start or hour < end


@dataclass
class Totals:
    found: int = 0
    earlier: int = 0
    fetched: int = 0
    objects: int = 0
    failed: int = 0


class Backfill:
    """One run of a plan against one peer. `waiting` is told why the run pauses, and nothing when it goes on."""

    def __init__(
        self,
        database: Database,
        inbox: Inbox,
        settings: Settings,
        peer: Peer,
        plan: Plan,
        waiting: Callable[[str], None] = lambda why: None,
    ) -> None:
        self._database, self._inbox, self._settings = database, inbox, settings
        self._peer, self._plan, self._waiting = peer, plan, waiting
        self._archive = open_archive(settings, peer, inbox)
        self._fetched: deque[str] = deque()
        self._next_fetch = 0.0
        self._failures: Counter[str] = Counter()
        self.totals = Totals()

    def run(self, *, dry: bool = False) -> Iterator[date]:
        """Yields each day when it is done. A dry run only counts."""
        # A PACS that cannot be searched at all should end the run now, not after many patient retries.
        echo(self._settings, self._peer)
        self._archive.probe()
        for day in self._plan.days():
            for modality in self._plan.modalities:
                if not self._is_done(f"{day} {modality}"):
                    self._day(day, modality, dry)
            yield day

    def _day(self, day: date, modality: str, dry: bool) -> None:
        if not dry:
            self._await_turn()
        failed_before = self.totals.failed
        studies = self._persist(lambda: self._archive.studies(day, modality), "list", f"the studies of {day}")
        for study_uid in studies or []:
            self.totals.found += 1
            if self._is_done(digest(study_uid, modality)):
                self.totals.earlier += 1
            elif not dry:
                self._study(study_uid, modality)
        if not dry and self.totals.failed == failed_before and day < date.today():
            self._mark_done(f"{day} {modality}")

    def _study(self, study_uid: str, modality: str) -> None:
        time.sleep(max(self._next_fetch - time.monotonic(), 0))
        self._await_turn()
        self._next_fetch = time.monotonic() + 60 / self._plan.per_minute
        what = f"study {study_tag(study_uid)}"
        objects = self._persist(lambda: self._archive.fetch_study(study_uid, (modality, *COMPANIONS)), "fetch", what)
        if objects is not None:
            self._mark_done(digest(study_uid, modality))
            self._fetched.append(study_uid)
            self.totals.fetched += 1
            self.totals.objects += objects

    def _persist(self, call: Callable[[], T], verb: str, what: str) -> T | None:
        """Make a call, with retries. One bad day or study is passed over, but many in a row end the run."""
        for pause in (*RETRY_SECONDS, None):
            try:
                outcome = call()
            except (PeerError, UnusableError) as error:
                log.warning("Could not %s %s: %s", verb, what, error)
                if pause is not None and isinstance(error, PeerError):
                    time.sleep(pause)
                    continue
                self.totals.failed += 1
                self._failures[verb] += 1
                if self._failures[verb] >= FAILURES_IN_A_ROW:
                    raise
                break
            self._failures[verb] = 0
            return outcome
        return None

    def _await_turn(self) -> None:
        while why := self._obstacle():
            self._waiting(why)
            time.sleep(0.25)
        self._waiting("")

    def _obstacle(self) -> str:
        if not self._plan.allows(datetime.now().hour):
            return "outside the allowed hours"
        if jobs.count_due(self._database, "answer", "fetch"):
            return "a request goes first"
        if jobs.count_due(self._database, "learn") > MOST_DUE_JOBS or len(self._inbox.names()) > MOST_UNREAD:
            return "learning is catching up"
        while shutil.disk_usage(self._inbox.folder).free < SPARE_DISK * (self._settings.limits.free_disk_mb << 20):
            if not self._fetched:
                raise StorageError(f"the disk has less than {SPARE_DISK} times limits.free_disk_mb left")
            if self._inbox.names() or not retention.release_study(self._database, self._fetched[0]):
                return "learning, before files are deleted to make room"
            self._fetched.popleft()
        return ""

    def _is_done(self, item: str) -> bool:
        return not self._plan.again and backfill.is_done(self._database, self._peer.ae_title, item)

    def _mark_done(self, item: str) -> None:
        backfill.mark_done(self._database, self._peer.ae_title, item)
