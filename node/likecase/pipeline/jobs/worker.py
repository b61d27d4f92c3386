"""A supervised process, so that a decoder which crashes, hangs or swells costs one call and never the node."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from likecase import logs
from likecase.errors import LikecaseError, UnusableError
from likecase.pipeline.jobs.child_process import end_with_parent, keep_quiet, limit_memory
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.outcomes import STORAGE_RETRY_SECONDS, Crash, outcome_of
from likecase.settings import Limits
from likecase.storage.jobs import Retry

log = logging.getLogger(__name__)

C = TypeVar("C")
P = ParamSpec("P")
R = TypeVar("R")

START_SECONDS = 600
MOST_CRASHES, MOST_KILLS = 2, 5
"""How often a call may lose its process at one place. A kill comes from outside, so it says less about the call."""


@dataclass(frozen=True)
class _Returned:
    value: Any


@dataclass(frozen=True)
class _Aborted:
    outcome: Retry | Crash
    error: LikecaseError | None = None
    """Only our own errors cross the pipe. Any other may name a patient."""


@dataclass(frozen=True)
class _Lost:
    exit_code: int | None
    files: tuple[str, ...]


class Worker(Generic[C]):
    """Makes one call at a time in a process of its own, which starts on demand, and again after it was lost.

    `prepare` runs once in each such process. A called function gets its result and a heartbeat as first arguments.
    Both must be importable by name.
    """

    def __init__(self, name: str, limits: Limits, prepare: Callable[[], C], niceness: int = 0) -> None:
        self._limits = limits
        self._setup = name, limits, prepare, niceness
        self._process: multiprocessing.process.BaseProcess | None = None
        self._starting, self._calling = threading.Lock(), threading.Lock()
        self._stopped = False

    def start(self) -> None:
        """Start the process now, rather than at the first call."""
        with self._starting:
            if self._stopped or (self._process and self._process.is_alive()):
                return
            self.close()
            # Spawned, because neither LMDB's handle nor SQLite's survives a fork.
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            with theirs:
                process = context.Process(target=_serve, args=(*self._setup, theirs, logs.level()), daemon=True)
                process.start()
            self._process = process

    def attempt(
        self, function: Callable[Concatenate[C, Heartbeat, P], R], *arguments: P.args, **options: P.kwargs
    ) -> R | Retry | Crash:
        """Return the function's result, or else what its error or the loss of its process means for a job."""
        reply = self._exchange((function, arguments, options))
        return reply.value if isinstance(reply, _Returned) else reply.outcome

    def call(self, function: Callable[Concatenate[C, Heartbeat, P], R], *arguments: P.args, **options: P.kwargs) -> R:
        """Return the function's result. Raises its LikecaseError, or UnusableError if it failed in any other way."""
        reply = self._exchange((function, arguments, options))
        if isinstance(reply, _Aborted):
            raise reply.error or UnusableError(reply.outcome.reason)
        return reply.value

    def kill(self) -> None:
        """End the process and start no other. Safe from any thread at any moment, since every job can be repeated."""
        with self._starting:
            self._stopped = True
            if process := self._process:
                process.kill()

    def close(self) -> None:
        """End the process. The next call starts a new one."""
        if process := self._process:
            process.kill()
            process.join()
            self._pipe.close()
            self._process = None

    def _exchange(self, call: object) -> _Returned | _Aborted:
        losses: Counter[Crash] = Counter()
        with self._calling:
            while isinstance(reply := self._exchange_once(call), _Lost):
                killed = reply.exit_code == -signal.SIGKILL
                how = "was killed again and again, probably for lack of memory" if killed else "crashed"
                crash = Crash(f"the process that worked on it {how}", reply.files)
                losses[crash] += 1
                if losses[crash] >= (MOST_KILLS if killed else MOST_CRASHES):
                    return _Aborted(crash)
        return reply

    def _exchange_once(self, call: object) -> _Returned | _Aborted | _Lost:
        self.start()
        if self._stopped or (process := self._process) is None:
            return _Aborted(Retry("the node was stopped", 0))
        files: tuple[str, ...] = ()
        started, hung, limit = False, True, self._limits.job_seconds
        try:
            self._pipe.send(call)
            # Importing is not the call's fault, so its time runs from its first heartbeat.
            while self._pipe.poll(limit if started else max(limit, START_SECONDS)):
                message = self._pipe.recv()
                if not isinstance(message, tuple):
                    return message
                files, started = message, True
        except (EOFError, OSError):
            hung = False
        self.close()
        if not started:
            return _Aborted(Retry("its process ended before it could begin", 1))
        if hung:
            return _Aborted(Crash(f"it took longer than limits.job_seconds = {limit:g}", files))
        return _Lost(process.exitcode, files)


def _serve(
    name: str, limits: Limits, prepare: Callable[[], object], niceness: int, pipe: Connection, log_level: int
) -> None:
    end_with_parent()
    keep_quiet(log_level)
    os.nice(niceness)
    with suppress(OSError):  # Where there is such a file, `top` shows this name.
        Path("/proc/self/comm").write_text(f"likecase-{name}"[:15])
    limit_memory(limits.job_memory_mb)
    try:
        context = prepare()
    except Exception as error:
        reason = f"its process could not start: {outcome_of(error).reason}"
        log.warning("The %s work waits, because %s", name, reason)
        pipe.recv_bytes()
        pipe.send(_Aborted(Retry(reason, STORAGE_RETRY_SECONDS)))
        return
    while True:
        function, arguments, options = pipe.recv()
        heartbeat = _PipeHeartbeat(pipe)
        try:
            pipe.send(_Returned(function(context, heartbeat, *arguments, **options)))
        except Exception as error:
            outcome = outcome_of(error)
            if isinstance(outcome, Crash):
                outcome = replace(outcome, files=heartbeat.files_open_at(error))
            pipe.send(_Aborted(outcome, error if isinstance(error, LikecaseError) else None))


class _PipeHeartbeat:
    """Tells the parent which files are open, and that the call is alive. Of nested blocks, the innermost counts."""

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

    def files_open_at(self, error: Exception) -> tuple[str, ...]:
        return self._raised[1] if self._raised[0] is error else ()
