"""Hands the inbox to the intake in batches, and isolates a file that crashes it."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import takewhile

from likecase.cases import Origin
from likecase.pipeline.jobs.outcomes import Crash
from likecase.pipeline.jobs.precedence import Precedence
from likecase.storage.inbox import Arrival, Inbox, is_ask
from likecase.storage.jobs import GAVE_WAY, Retry

log = logging.getLogger(__name__)

BATCH = 100
BATCH_BETWEEN_QUESTIONS = 10
"""After a batch has given way, this many objects are admitted whatever comes, so that learning never stops."""
GATHER_SECONDS = 1.0
"""How long a stream of objects that nobody is waiting for may gather. Each batch's syncs hold up the receiver's own."""
LULL_SECONDS = 0.05
STREAM_OBJECTS, STREAM_SECONDS = 8, 0.01
"""After this many objects without a lull, those to the asking title gather too, while they come at this pace."""


class IntakeBatcher:
    """The loop that empties the inbox. What came to the asking title goes first.

    `admit` takes file names, and a reason to refuse them or none, and `interrupt` has it end in GAVE_WAY.
    `admit_unread` sets one file aside without opening it.
    """

    def __init__(
        self,
        inbox: Inbox,
        admit: Callable[[Sequence[str], str], Retry | Crash | None],
        interrupt: Callable[[], None],
        admit_unread: Callable[[str, str], None],
        precedence: Precedence,
        stopping: threading.Event,
    ) -> None:
        self._inbox, self._admit, self._admit_unread, self._stopping = inbox, admit, admit_unread, stopping
        self._interrupt, self._precedence = interrupt, precedence
        self.arrived = threading.Event()
        self.caught_up = threading.Event()
        """Set once all that lay in the inbox at the start has been admitted."""
        self._asked = threading.Event()
        self._last_arrival = self._last_asked = -math.inf
        self._streamed = 0
        self._unread: list[str] = []
        self._may_interrupt = self._gave_way = False
        inbox.on_arrival = self._note_arrival

    def step(self) -> float:
        """Admit one batch. Returns 0 if that may have brought work for others."""
        was_caught_up = self.caught_up.is_set()
        if not any(map(is_ask, self._unread[:1])):
            self._precedence.give_way(unless=self._asked)
        was_asked = False
        if not self._unread or (was_caught_up and self._asked.is_set()):
            was_asked = self._let_gather()
            self._unread = self._inbox.names()
            self._unread = _asks_first(self._unread) if was_caught_up else self._unread
        asks = list(takewhile(is_ask, self._unread[:BATCH])) if was_caught_up else []
        batch = asks or self._unread[: BATCH_BETWEEN_QUESTIONS if self._gave_way else BATCH]
        self._may_interrupt = was_caught_up and not (self._gave_way or any(map(is_ask, batch)))
        with self._precedence.during("intake") if asks else nullcontext():
            retry = self._admit_batch(batch)
        self._may_interrupt = False
        self._gave_way = self._gave_way if asks else retry == GAVE_WAY
        if self._stopping.is_set():
            return 0
        if not retry:
            del self._unread[: len(batch)]
        elif retry != GAVE_WAY:
            log.warning("Received objects wait in the inbox: %s", retry.reason)
            self._stopping.wait(retry.seconds)
        if not self._unread:
            self.caught_up.set()
        return 0 if batch or was_asked or not was_caught_up else math.inf

    def _let_gather(self) -> bool:
        """Wait for a stream of objects to gather. Returns whether anything has been asked since the last time."""
        deadline = time.monotonic() + GATHER_SECONDS
        while time.monotonic() < min(deadline, self._last_arrival + LULL_SECONDS):
            if self._asked.wait(LULL_SECONDS):
                break
        deadline = time.monotonic() + 2 * LULL_SECONDS
        while self._streamed > STREAM_OBJECTS and time.monotonic() < min(deadline, self._last_asked + STREAM_SECONDS):
            time.sleep(STREAM_SECONDS)
        if was_asked := self._asked.is_set():
            self._asked.clear()
        return was_asked

    def _note_arrival(self, origin: Origin) -> None:
        """Runs in the receiving thread, before the sender is acknowledged."""
        self._last_arrival = time.monotonic()
        if origin.asks:
            self._streamed = self._streamed + 1 if self._last_arrival < self._last_asked + LULL_SECONDS else 1
            self._last_asked = self._last_arrival
            self._precedence.note("arrival")
            self._asked.set()
            if self._may_interrupt:
                self._interrupt()
        self.arrived.set()
        if not origin.asks:
            self._precedence.give_way()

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


def _asks_first(names: list[str]) -> list[str]:
    """The names with those that ask in front. None passes a copy of itself, or a message that may merge its patient."""
    asks = [name for name in names if is_ask(name)]
    if not asks or len(asks) == len(names):
        return names
    keys = {Arrival.named(name).key for name in asks}
    earlier = (name for name in names if name < asks[-1] and not is_ask(name))
    if any(one.suffix != ".dcm" or one.key in keys for one in map(Arrival.named, earlier)):
        return names
    return asks + [name for name in names if not is_ask(name)]
