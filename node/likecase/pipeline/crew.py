"""The threads that hand jobs to worker processes and record how they end."""

import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from likecase.cases import Origin
from likecase.pipeline import holdings, jobs, requests
from likecase.pipeline.home import Home
from likecase.pipeline.intake import admit_unread
from likecase.pipeline.jobs import Job, JobKind, Unfinished
from likecase.pipeline.worker import STORAGE_RETRY_SECONDS, Breakdown, Outcome, Worker, outcome_of

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
"""How soon work that another process has queued is noticed. Our own is noticed at once."""
INTAKE_BATCH = 100
GATHER_SECONDS = 1.0
"""How long a stream of objects that nobody is waiting for may gather. Each batch's syncs hold up the receiver's own."""
LULL_SECONDS = 0.05

Step = Callable[[], float]
"""Does some work, and returns the seconds until there is more."""


class Crew:
    """Admits, learns and trains. The node adds its own lanes. Whoever starts a crew must hold the home's work lock."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._stopping = threading.Event()
        self._caught_up = threading.Event()
        self._arrived = threading.Event()
        self._asked = threading.Event()
        self._last_arrival = -math.inf
        self._signals: list[threading.Event] = []
        self._threads: list[threading.Thread] = []
        self._workers: list[Worker] = []
        self._claiming = threading.Lock()
        self._running: set[int] = set()
        self._unread: list[str] = []

    def start(self) -> None:
        self._home.inbox.on_arrival = self._note_arrival
        self._start_thread(partial(self._admit, self._worker("intake", warm=True)), self._arrived)
        for _ in range(self._home.settings.node.workers):
            self.add_workers("learn")
        self.add_workers("train")

    def add_workers(self, kind: JobKind, *, warm: bool = False) -> None:
        worker = self._worker(kind, warm=warm)

        def run(job: Job) -> Outcome:
            outcome = worker.run(job.subject)
            if kind == "train":  # It is seldom needed, and large.
                worker.close()
            return outcome

        self.add_jobs(kind, run)

    def add_jobs(self, kind: JobKind, run: Callable[[Job], Outcome]) -> None:
        self.add_lane(partial(self._run_next, kind, run))

    def add_lane(self, step: Step) -> None:
        self._start_thread(step, threading.Event())

    def stop(self) -> None:
        self._stopping.set()
        self._wake()
        for worker in self._workers:
            worker.kill()
        deadline = time.monotonic() + 5
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _worker(self, kind: JobKind, *, warm: bool) -> Worker:
        self._workers.append(Worker(self._home, kind))
        if warm:
            self._workers[-1].start()
        return self._workers[-1]

    def _wake(self) -> None:
        for signal in self._signals:
            signal.set()

    def _start_thread(self, step: Step, signal: threading.Event) -> None:
        def loop() -> None:
            while not self._stopping.is_set():
                signal.clear()
                try:
                    wait = step()
                except Exception as error:
                    log.warning("Work pauses for a moment: %s", outcome_of(error).reason)
                    self._stopping.wait(STORAGE_RETRY_SECONDS)
                    continue
                if wait > 0:
                    signal.wait(min(wait, POLL_SECONDS))

        self._signals.append(signal)
        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()

    def _admit(self, worker: Worker) -> float:
        if not self._unread:
            self._let_gather()
            self._unread = self._home.inbox.names()
        batch = self._unread[:INTAKE_BATCH]
        wait = self._admit_batch(worker, batch)
        if self._stopping.is_set():
            return 0
        if wait:
            log.warning("Received objects wait in the inbox: %s", wait.reason)
            self._stopping.wait(wait.seconds)
        else:
            del self._unread[:INTAKE_BATCH]
        if not self._unread and not self._caught_up.is_set():
            self._caught_up.set()
            self._wake()
        if not batch and not self._unread:
            return math.inf
        self._wake()
        return 0

    def _let_gather(self) -> None:
        deadline = time.monotonic() + GATHER_SECONDS
        while time.monotonic() < min(deadline, self._last_arrival + LULL_SECONDS) and not self._asked.wait(
            LULL_SECONDS
        ):
            pass
        self._asked.clear()

    def _note_arrival(self, origin: Origin) -> None:
        self._last_arrival = time.monotonic()
        if origin.asks:
            self._asked.set()
        self._arrived.set()

    def _admit_batch(self, worker: Worker, names: list[str]) -> Unfinished | None:
        """A file that breaks the intake is set aside. If none was open at the time, halving finds it."""
        while names:
            outcome = worker.run(" ".join(names))
            if not isinstance(outcome, Breakdown):
                return outcome
            if not outcome.files and (half := len(names) // 2):
                return self._admit_batch(worker, names[:half]) or self._admit_batch(worker, names[half:])
            culprit = (outcome.files or names)[0]
            salvage = worker.run(f"{culprit}\n{outcome.reason}")
            if isinstance(salvage, Unfinished):
                return salvage
            if salvage:
                admit_unread(self._home, culprit, outcome.reason)
            names = [name for name in names if name != culprit]
        return None

    def _run_next(self, kind: JobKind, run: Callable[[Job], Outcome]) -> float:
        # After a restart, the rest of a study may still lie in the inbox.
        if not self._caught_up.is_set():
            return math.inf
        with self._claiming:
            job, wait = jobs.earliest(self._home.ledger, kind, self._running)
            if job is None or wait > 0:
                return wait
            self._running.add(job.id)
        try:
            try:
                outcome = run(job)
            except Exception as error:
                outcome = outcome_of(error)
            if not self._stopping.is_set():
                jobs.settle(
                    self._home.ledger, job, self._blame(job, outcome) if isinstance(outcome, Breakdown) else outcome
                )
        finally:
            with self._claiming:
                self._running.discard(job.id)
        self._wake()
        return 0

    def _blame(self, job: Job, breakdown: Breakdown) -> Unfinished:
        """The files that were open are set aside and the job runs on without them. With none, an asker is told why."""
        log.warning("The %s job %d broke down: %s", job.kind, job.id, breakdown.reason)
        # Each further run has less to do than the last, so the job ends.
        if holdings.set_aside(self._home, breakdown.files, breakdown.reason, failed=True) or (
            job.kind == "answer" and requests.give_up(self._home.ledger, job.subject, breakdown.reason)
        ):
            return Unfinished("queued", breakdown.reason, 0)
        return Unfinished("failed", breakdown.reason)
