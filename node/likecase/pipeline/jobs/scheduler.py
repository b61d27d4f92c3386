"""The threads of a running node. Each repeats one step, and sleeps until that has more to do."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from likecase.pipeline.jobs.outcomes import STORAGE_RETRY_SECONDS, outcome_of
from likecase.pipeline.jobs.worker import Worker

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
"""How soon work that another process has queued is noticed. Our own is noticed at once."""
STOP_SECONDS = 5

Step = Callable[[], float]
"""Does some work and returns 0, or else returns the seconds until there is some."""


class Scheduler:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._signals: list[threading.Event] = []
        self._threads: list[threading.Thread] = []
        self._workers: list[Worker[Any]] = []

    def add_loop(self, step: Step, signal: threading.Event | None = None) -> None:
        """Repeat a step in a thread of its own. It also runs whenever another has done work, or `signal` is set."""
        signal = signal or threading.Event()
        self._signals.append(signal)
        self._threads.append(threading.Thread(target=self._loop, args=(step, signal), daemon=True))
        self._threads[-1].start()

    def add_worker(self, worker: Worker[Any]) -> None:
        """Have a worker killed when the scheduler stops."""
        self._workers.append(worker)

    def stop(self) -> None:
        self.stopping.set()
        self.wake()
        for worker in self._workers:
            worker.kill()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def wake(self) -> None:
        """Have every loop look for work now."""
        for signal in self._signals:
            signal.set()

    def _loop(self, step: Step, signal: threading.Event) -> None:
        while not self.stopping.is_set():
            signal.clear()
            try:
                wait = step()
            except Exception as error:
                log.warning("Work pauses for a moment: %s", outcome_of(error).reason)
                self.stopping.wait(STORAGE_RETRY_SECONDS)
                continue
            if wait > 0:
                signal.wait(min(wait, POLL_SECONDS))
            else:
                self.wake()


def every(seconds: float, work: Callable[[], None]) -> Step:
    """A step that does `work` at once, and again after each interval."""
    due = time.monotonic()

    def step() -> float:
        nonlocal due
        if time.monotonic() >= due:
            work()
            due = time.monotonic() + seconds
        return due - time.monotonic()

    return step
