"""A process that does jobs, so that a decoder which crashes, hangs or swells costs one job and never the node."""

import errno
import fcntl
import logging
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path

from likecase import logs
from likecase.errors import LikecaseError, PeerError, SettingsError, StorageError
from likecase.pipeline.home import Home
from likecase.pipeline.jobs import JobKind, Unfinished
from likecase.settings import Settings

log = logging.getLogger(__name__)

STORAGE_RETRY_SECONDS = 5
MOST_CRASHES, MOST_KILLS = 2, 5
"""How often a job may lose its process at one place. A kill comes from outside, so it says less about the job."""
_PASSING_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EMFILE, errno.ENFILE)
_NICENESS: dict[JobKind, int] = {"answer": 0, "intake": 1, "learn": 5, "train": 8}
"""Requests go first."""


@dataclass(frozen=True)
class Breakdown:
    """A job that ended badly, and the files that it had open."""

    reason: str
    files: Sequence[str] = ()


Outcome = Unfinished | Breakdown | None


@dataclass(frozen=True)
class _Loss:
    exit_code: int | None
    files: tuple[str, ...]


class Worker:
    """Runs one kind of job, one at a time. It starts on demand, and again after it was lost."""

    def __init__(self, home: Home, kind: JobKind) -> None:
        self._home, self._kind = home, kind
        self._process: multiprocessing.process.BaseProcess | None = None
        self._starting = threading.Lock()
        self._stopped = False

    def start(self) -> None:
        with self._starting:
            if self._stopped or (self._process and self._process.is_alive()):
                return
            self.close()
            process, self._pipe = spawn(_serve, self._home.path, self._home.settings, self._kind)
            self._process = process

    def run(self, subject: str) -> Outcome:
        losses: Counter[Breakdown] = Counter()
        while isinstance(outcome := self._run_once(subject), _Loss):
            killed = outcome.exit_code == -signal.SIGKILL
            how = "was killed again and again, probably for lack of memory" if killed else "crashed"
            breakdown = Breakdown(f"the process that worked on it {how}", outcome.files)
            losses[breakdown] += 1
            if losses[breakdown] >= (MOST_KILLS if killed else MOST_CRASHES):
                return breakdown
        return outcome

    def _run_once(self, subject: str) -> Outcome | _Loss:
        self.start()
        if self._stopped or (process := self._process) is None:
            return Unfinished("queued", "the node was stopped", 0)
        files: tuple[str, ...] = ()
        started, hung, limit = False, True, self._home.settings.limits.job_seconds
        try:
            self._pipe.send(subject)
            # Importing is not the job's fault, so its clock starts with its first message.
            while self._pipe.poll(limit if started else max(limit, 600)):
                message = self._pipe.recv()
                if not isinstance(message, tuple):
                    return message
                files, started = message, True
        except (EOFError, OSError):
            hung = False
        self.close()
        if not started:
            return Unfinished("queued", "its process ended before it could begin", 1)
        if hung:
            return Breakdown(f"it took longer than limits.job_seconds = {limit:g}", files)
        return _Loss(process.exitcode, files)

    def kill(self) -> None:
        """For good. Safe from any thread and at any moment, since every job can be repeated."""
        with self._starting:
            self._stopped = True
            if process := self._process:
                process.kill()

    def close(self) -> None:
        if process := self._process:
            reap(process, self._pipe)
            self._process = None


def spawn(serve: Callable[..., None], *arguments: object) -> tuple[multiprocessing.process.BaseProcess, Connection]:
    """Start a process in which `serve` gets the arguments, its end of the returned pipe, and the log's level."""
    # Spawned, because neither LMDB's handle nor SQLite's survives a fork.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with theirs:
        process = context.Process(target=serve, args=(*arguments, theirs, logs.level()), daemon=True)
        process.start()
    return process, ours


def reap(process: multiprocessing.process.BaseProcess, pipe: Connection) -> None:
    process.kill()
    process.join()
    pipe.close()


def end_with_parent() -> None:
    """For a spawned process: leave signals to the parent, and do not outlive a parent that is killed."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if (parent := multiprocessing.parent_process()) is None:
        return
    # A hung decoder lets no other thread run, so the kernel is asked for a fatal SIGIO when the parent's pipe closes.
    fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def keep_quiet(log_level: int) -> None:
    """For a spawned process: let out only our log. A decoder's output or a core dump may hold patient data."""
    logs.configure(log_level)
    for handler in logging.getLogger("likecase").handlers:
        if isinstance(handler, logging.StreamHandler):
            handler.setStream(os.fdopen(os.dup(sys.stderr.fileno()), "w"))
    with Path(os.devnull).open("wb") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def limit_memory(settings: Settings) -> None:
    # The data limit, unlike that on the address space, leaves out LMDB's read-only map.
    limit = settings.limits.job_memory_mb << 20
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))


def _serve(path: Path, settings: Settings, kind: JobKind, pipe: Connection, log_level: int) -> None:
    end_with_parent()
    keep_quiet(log_level)
    os.nice(_NICENESS[kind])
    with suppress(OSError):  # Where there is such a file, `top` shows this name.
        Path("/proc/self/comm").write_text(f"likecase-{kind}"[:15])
    limit_memory(settings)
    try:
        from likecase.pipeline.handlers import prepare

        home = Home(path, settings)
        handler = prepare(home, kind)
    except Exception as error:
        reason = f"its process could not start: {outcome_of(error).reason}"
        log.warning("The %s work waits, because %s", kind, reason)
        pipe.recv()
        pipe.send(Unfinished("queued", reason, STORAGE_RETRY_SECONDS))
        return
    while True:
        subject, watch = pipe.recv(), _Watch(pipe)
        try:
            outcome: Outcome = handler(home, subject, watch)
        except Exception as error:
            outcome = outcome_of(error)
            if isinstance(outcome, Breakdown):
                outcome = replace(outcome, files=watch.files_behind(error))
        pipe.send(outcome)


class _Watch:
    """Tells the parent which files are open, and that the job is alive. Of nested watches, the innermost counts."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._raised: tuple[Exception | None, tuple[str, ...]] = None, ()
        self._tell(())

    def _tell(self, files: tuple[str, ...]) -> None:
        self._open, self._told = files, time.monotonic()
        self._pipe.send(files)

    @contextmanager
    def __call__(self, files: Sequence[str]) -> Iterator[None]:
        outer = self._open
        if files or time.monotonic() - self._told > 0.1:
            self._tell(tuple(files) or outer)
        try:
            yield
        except Exception as error:
            if self._raised[0] is not error:
                self._raised = error, self._open
            raise
        finally:
            if files:
                self._tell(outer)

    def files_behind(self, error: Exception) -> tuple[str, ...]:
        return self._raised[1] if self._raised[0] is error else ()


def outcome_of(error: Exception) -> Unfinished | Breakdown:
    """A job waits out a full disk or a lost cluster.

    An unforeseen error is told by type and place, as its text may name a patient.
    """
    if isinstance(error, StorageError | PeerError | SettingsError):
        return Unfinished("queued", str(error), STORAGE_RETRY_SECONDS)
    if isinstance(error, OSError) and error.errno in _PASSING_FAULTS:
        return Unfinished("queued", os.strerror(error.errno), STORAGE_RETRY_SECONDS)
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return Breakdown("it needed more memory than limits.job_memory_mb allows")
    if isinstance(error, LikecaseError):
        return Breakdown(str(error))
    log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Breakdown(f"an unforeseen {type(error).__name__} occurred; the log shows where")
