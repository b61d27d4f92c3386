"""The loops that hand the inbox and the jobs to worker processes, and keep those no larger than need be."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from likecase.pipeline import handlers
from likecase.pipeline.home import Home
from likecase.pipeline.ingest.batching import IntakeBatcher
from likecase.pipeline.jobs.dispatcher import Dispatcher
from likecase.pipeline.jobs.outcomes import Outcome
from likecase.pipeline.jobs.precedence import Precedence
from likecase.pipeline.jobs.scheduler import Scheduler
from likecase.pipeline.jobs.worker import Worker
from likecase.storage.jobs import Job, JobKind, Retry

LINGER_SECONDS = 5
"""How long after its last job a process counts as idle."""
DELIVERY_SECONDS = 0.03
"""How long learning gives way to the delivery of an answer."""
ANSWERING_MB, GROWTH_MB = 200, 20
"""An idle answering process is replaced once it holds more than the first, and the second more than a new one did."""


class Loops:
    """Admits, learns and trains until `stack` closes. Whoever starts these must hold the home's work lock."""

    def __init__(self, home: Home, stack: ExitStack) -> None:
        self._home = home
        self.scheduler = Scheduler()
        stack.callback(self.scheduler.stop)
        self._dispatcher = Dispatcher(home.database, self.scheduler.stopping)
        self._precedence = Precedence()
        intake = self._worker("intake")
        intake.start()
        self._batcher = IntakeBatcher(
            home.inbox,
            lambda names, refusal: intake.attempt(handlers.admit, names, refusal),
            intake.interrupt,
            partial(handlers.admit_unread, home),
            self._precedence,
            self.scheduler.stopping,
        )
        self.scheduler.add_loop(self._batcher.step, self._batcher.arrived)
        for _ in range(home.settings.node.workers):
            self.add_worker("learn")
        self.add_worker("train")

    def add_answering(self) -> None:
        """Answer in a process that stays ready, and let that go before what is sent to learn from."""
        worker, weigh_at, new_mb = self._worker("answer"), time.monotonic() + LINGER_SECONDS, 0.0
        worker.start()

        def run(job: Job) -> Outcome:
            nonlocal weigh_at
            with self._precedence.during("answer"):
                outcome = worker.attempt(handlers.run_job, job.subject)
            if outcome is None:
                self._precedence.note("delivery", DELIVERY_SECONDS)
            weigh_at = time.monotonic() + LINGER_SECONDS
            return outcome

        def megabytes() -> float:
            return held if isinstance(held := worker.attempt(handlers.weigh), float) else 0

        def step() -> float:
            nonlocal weigh_at, new_mb
            wait = self._run_next("answer", run)
            if wait == math.inf and time.monotonic() > weigh_at:
                weigh_at = math.inf
                # Compiling the search's kernels, for one, takes memory that only the process's end gives back.
                if megabytes() > max(ANSWERING_MB, new_mb + GROWTH_MB):
                    worker.close()
                    new_mb = megabytes()
            return wait

        self.scheduler.add_loop(step)

    def add_worker(self, kind: JobKind) -> None:
        """Run the jobs of a kind in one more process, which ends when there is nothing to do, since it is large."""
        worker, last_run = self._worker(kind), -math.inf

        def run(job: Job) -> Outcome:
            nonlocal last_run
            if kind == "erase" and self._home.layout.is_locked("erasure"):
                return Retry("`likecase forget` or a backup is at work", 1)
            outcome = worker.attempt(handlers.run_job, job.subject)
            last_run = time.monotonic()
            if kind != "learn":
                worker.close()
            return outcome

        def step() -> float:
            wait = self._run_next(kind, run)
            if wait > self._home.settings.node.quiet_seconds and time.monotonic() > last_run + LINGER_SECONDS:
                worker.close()
            return wait

        self.scheduler.add_loop(step)

    def add_jobs(self, kind: JobKind, run: Callable[[Job], Outcome]) -> None:
        """Run the jobs of a kind in one more thread."""
        self.scheduler.add_loop(partial(self._run_next, kind, run))

    def _run_next(self, kind: JobKind, run: Callable[[Job], Outcome]) -> float:
        # After a restart, the rest of a study may still lie in the inbox.
        return self._dispatcher.run_next(kind, run) if self._batcher.caught_up.is_set() else math.inf

    def _worker(self, name: str) -> Worker[Home]:
        worker = handlers.home_worker(self._home, name)
        self.scheduler.add_worker(worker)
        return worker
