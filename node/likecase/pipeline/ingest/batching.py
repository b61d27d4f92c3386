"""Hands the inbox to the intake in batches, and isolates a file that crashes it."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

from likecase.cases import Origin
from likecase.pipeline.jobs.outcomes import Crash
from likecase.storage.inbox import Inbox
from likecase.storage.jobs import Retry

log = logging.getLogger(__name__)

BATCH = 100
GATHER_SECONDS = 1.0
"""How long a stream of objects that nobody is waiting for may gather. Each batch's syncs hold up the receiver's own."""
LULL_SECONDS = 0.05


class IntakeBatcher:
    """The loop that empties the inbox.

    `admit` takes file names, and a reason to refuse them or none. `admit_unread` sets one aside without opening it.
    """

    def __init__(
        self,
        inbox: Inbox,
        admit: Callable[[Sequence[str], str], Retry | Crash | None],
        admit_unread: Callable[[str, str], None],
        stopping: threading.Event,
    ) -> None:
        self._inbox, self._admit, self._admit_unread, self._stopping = inbox, admit, admit_unread, stopping
        self.arrived = threading.Event()
        self.caught_up = threading.Event()
        """Set once all that lay in the inbox at the start has been admitted."""
        self._asked = threading.Event()
        self._last_arrival = -math.inf
        self._unread: list[str] = []
        inbox.on_arrival = self._note_arrival

    def step(self) -> float:
        """Admit one batch. Returns 0 if that may have brought work for others."""
        was_asked = self._asked.is_set()
        if not self._unread:
            self._let_gather()
            self._unread = self._inbox.names()
        batch, was_caught_up = self._unread[:BATCH], self.caught_up.is_set()
        retry = self._admit_batch(batch)
        if self._stopping.is_set():
            return 0
        if retry:
            log.warning("Received objects wait in the inbox: %s", retry.reason)
            self._stopping.wait(retry.seconds)
        else:
            del self._unread[:BATCH]
        if not self._unread:
            self.caught_up.set()
        return 0 if batch or was_asked or not was_caught_up else math.inf

    def _let_gather(self) -> None:
        deadline = time.monotonic() + GATHER_SECONDS
        while time.monotonic() < min(deadline, self._last_arrival + LULL_SECONDS):
            if self._asked.wait(LULL_SECONDS):
                break
        self._asked.clear()

    def _note_arrival(self, origin: Origin) -> None:
        self._last_arrival = time.monotonic()
        if origin.asks:
            self._asked.set()
        self.arrived.set()

    def _admit_batch(self, names: list[str]) -> Retry | None:
        """Admit files, and set aside each that crashes the intake. If none was open at the time, halving finds it."""
        while names:
            outcome = self._admit(names, "")
            if not isinstance(outcome, Crash):
                return outcome
            if not outcome.files and (half := len(names) // 2):
                return self._admit_batch(names[:half]) or self._admit_batch(names[half:])
            culprit = (outcome.files or names)[0]
            salvage = self._admit([culprit], outcome.reason)
            if isinstance(salvage, Retry):
                return salvage
            if salvage:
                self._admit_unread(culprit, outcome.reason)
            names = [name for name in names if name != culprit]
        return None
