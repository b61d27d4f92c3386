"""Takes due jobs from the queue, has them run, and records how they end."""

import logging
import math
import threading
from collections.abc import Callable

from likecase.pipeline.jobs.outcomes import Crash, Outcome, outcome_of
from likecase.storage import history, instances, jobs, requests, studies
from likecase.storage.database import Database
from likecase.storage.jobs import AnswerStudy, Failure, Job, JobKind, Retry

log = logging.getLogger(__name__)


class Dispatcher:
    """Safe to share between threads. Once `stopping` is set, a job that was cut short stays as it was."""

    def __init__(self, database: Database, stopping: threading.Event | None = None) -> None:
        self._database = database
        self._stopping = stopping or threading.Event()
        self._claiming = threading.Lock()
        self._running: set[int] = set()

    def run_next(self, kind: JobKind, run: Callable[[Job], Outcome]) -> float:
        """Run one due job of a kind and return 0, or else return the seconds until one is due."""
        with self._claiming:
            if (job := jobs.earliest(self._database, kind, self._running)) is None:
                return math.inf
            if (wait := job.due - self._database.clock.now()) > 0:
                return wait
            self._running.add(job.id)
        try:
            try:
                outcome = run(job)
            except Exception as error:
                outcome = outcome_of(error)
            if not self._stopping.is_set():
                self._settle(job, self._recover(job, outcome) if isinstance(outcome, Crash) else outcome)
        finally:
            with self._claiming:
                self._running.discard(job.id)
        return 0

    def _settle(self, job: Job, outcome: Retry | Failure | None) -> None:
        with self._database.transaction():
            jobs.settle(self._database, job, outcome)
            if isinstance(outcome, Failure) and (latest := studies.latest_of_job(self._database, job.subject)):
                history.add(
                    self._database, latest.study_name, "failed", f"the {job.subject.kind} job: {outcome.reason}"
                )

    def _recover(self, job: Job, crash: Crash) -> Retry | Failure:
        """Set aside the files that were open, and run the job without them. If none was, an asker is told why."""
        log.warning("The %s job %d broke down: %s", job.subject.kind, job.id, crash.reason)
        # Each further run has less to do than the last, so the job ends.
        if instances.set_aside(self._database, crash.files, crash.reason, failed=True) or (
            isinstance(job.subject, AnswerStudy) and requests.give_up(self._database, job.subject, crash.reason)
        ):
            return Retry(crash.reason, 0)
        return Failure(crash.reason)
