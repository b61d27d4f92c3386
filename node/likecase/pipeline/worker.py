"""A process that does jobs, so that a decoder which crashes, hangs or swells costs one job and never the node."""

import errno
import logging
import multiprocessing
import os
import resource
import signal
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from likecase import logs
from likecase.errors import LikecaseError, StorageError
from likecase.pipeline.home import Home
from likecase.pipeline.jobs import JobKind, Unfinished, Watch
from likecase.settings import Settings

log = logging.getLogger(__name__)

STORAGE_RETRY_SECONDS = 5
_NICENESS: dict[JobKind, int] = {"answer": 0, "intake": 1, "learn": 5, "train": 8}
"""Requests go first."""


@dataclass(frozen=True)
class Breakdown:
    """A job that ended badly, and the files that it had open."""

    reason: str
    files: Sequence[str] = ()
    died: bool = False
    """The process was lost, which may have had nothing to do with the job."""


Outcome = Unfinished | Breakdown | None


class Worker:
    """Runs one kind of job, one at a time. It starts on demand, and again after it was lost."""

    def __init__(self, home: Home, kind: JobKind) -> None:
        self._home, self._kind = home, kind
        self._process: multiprocessing.process.BaseProcess | None = None

    def start(self) -> None:
        if self._process is None or not self._process.is_alive():
            self.close()
            # Spawned, because neither LMDB's handle nor SQLite's survives a fork.
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            arguments = self._home.path, self._home.settings, self._kind, theirs, logs.level()
            self._process = context.Process(target=_serve, args=arguments, daemon=True)
            self._process.start()
            theirs.close()

    def run(self, subject: str) -> Outcome:
        self.start()
        files: Sequence[str] = ()
        started, limit = False, self._home.settings.limits.job_seconds
        try:
            self._pipe.send(subject)
            # Importing is not the job's fault, so its clock starts with its first message.
            while self._pipe.poll(limit if started else max(limit, 600)):
                message = self._pipe.recv()
                if not isinstance(message, list):
                    return Breakdown(message.reason, files) if isinstance(message, Breakdown) else message
                files, started = message, True
            breakdown = Breakdown(f"it took longer than limits.job_seconds = {limit:g}", files)
        except (EOFError, OSError):
            breakdown = Breakdown("the process that worked on it crashed", files, died=True)
        self.close()
        return breakdown

    def kill(self) -> None:
        """Safe from any thread and at any moment, since every job can be repeated."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if process := self._process:
            process.kill()
            process.join()
            self._pipe.close()
            self._process = None


def end_with_parent() -> None:
    """For a spawned process: leave signals to the parent, use one core, and do not outlive a parent that is killed."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _serve(path: Path, settings: Settings, kind: JobKind, pipe: Connection, log_level: int) -> None:
    end_with_parent()
    logs.configure(log_level)
    os.nice(_NICENESS[kind])
    # The data limit, unlike that on the address space, leaves out LMDB's read-only map.
    limit = settings.limits.job_memory_mb << 20
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))
    home = Home(path, settings)
    from likecase.pipeline.handlers import prepare

    handler = prepare(home, kind)
    watch = _watching(pipe)
    while True:
        subject = pipe.recv()
        pipe.send([])
        try:
            outcome: Outcome = handler(home, subject, watch)
        except Exception as error:
            outcome = outcome_of(error)
        pipe.send(outcome)


def _watching(pipe: Connection) -> Watch:
    last = 0.0

    @contextmanager
    def watch(files: Sequence[str]) -> Iterator[None]:
        nonlocal last
        if files or time.monotonic() - last > 0.1:
            last = time.monotonic()
            pipe.send(list(files))
        yield
        if files:
            pipe.send([])

    return watch


def outcome_of(error: Exception) -> Unfinished | Breakdown:
    """A job waits out a full disk. An unforeseen error is told by type and place, as its text may name a patient."""
    if isinstance(error, StorageError):
        return Unfinished("queued", str(error), STORAGE_RETRY_SECONDS)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE):
        return Unfinished("queued", os.strerror(error.errno), STORAGE_RETRY_SECONDS)
    if isinstance(error, MemoryError):
        return Breakdown("it needed more memory than limits.job_memory_mb allows")
    if isinstance(error, LikecaseError):
        return Breakdown(str(error))
    log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Breakdown(f"an unforeseen {type(error).__name__} occurred; the log shows where")
