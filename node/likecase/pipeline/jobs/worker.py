"""A supervised process, so that a decoder which crashes, hangs or swells costs one call and never the node."""

import multiprocessing
import signal
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Concatenate, Generic, ParamSpec, TypeVar

from likecase import logs
from likecase.errors import UnusableError
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.jobs.outcomes import Crash
from likecase.pipeline.jobs.worker_process import Aborted, Returned, Setup, serve
from likecase.settings import Limits
from likecase.storage.jobs import Retry

C = TypeVar("C")
P = ParamSpec("P")
R = TypeVar("R")

START_SECONDS = 600
MOST_CRASHES, MOST_KILLS = 2, 5
"""How often a call may lose its process at one place. A kill comes from outside, so it says less about the call."""


@dataclass(frozen=True)
class _Lost:
    exit_code: int | None
    files: tuple[str, ...]


class Worker(Generic[C]):
    """Makes one call at a time in a process of its own, which starts on demand, and again after it was lost.

    `prepare` runs once in each such process. A called function gets its result and a heartbeat as first arguments.
    `rest` gets that result now and then while the process is idle. All must be importable by name.
    """

    def __init__(
        self,
        name: str,
        limits: Limits,
        prepare: Callable[[], C],
        niceness: int = 0,
        rest: Callable[[C], None] | None = None,
    ) -> None:
        self._limits = limits
        self._setup = Setup(name, limits, prepare, niceness, rest)
        self._process: multiprocessing.process.BaseProcess | None = None
        self._starting, self._calling = threading.Lock(), threading.Lock()
        self._sending = threading.Lock()
        self._stopped = self._interruptible = False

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
                process = context.Process(target=serve, args=(self._setup, theirs, logs.level()), daemon=True)
                process.start()
            self._process = process

    def attempt(
        self, function: Callable[Concatenate[C, Heartbeat, P], R], *arguments: P.args, **options: P.kwargs
    ) -> R | Retry | Crash:
        """Return the function's result, or else what its error or the loss of its process means for a job."""
        reply = self._exchange((function, arguments, options))
        return reply.value if isinstance(reply, Returned) else reply.outcome

    def call(self, function: Callable[Concatenate[C, Heartbeat, P], R], *arguments: P.args, **options: P.kwargs) -> R:
        """Return the function's result. Raises its LikecaseError, or UnusableError if it failed in any other way."""
        reply = self._exchange((function, arguments, options))
        if isinstance(reply, Aborted):
            raise reply.error or UnusableError(reply.outcome.reason)
        return reply.value

    def interrupt(self) -> None:
        """Have the call under way, if any, end in GAVE_WAY before it opens another file. Safe from any thread."""
        with self._sending, suppress(OSError):
            if self._interruptible:
                self._interruptible = False
                self._pipe.send(None)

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

    def _exchange(self, call: object) -> Returned | Aborted:
        losses: Counter[Crash] = Counter()
        with self._calling:
            while isinstance(reply := self._exchange_once(call), _Lost):
                killed = reply.exit_code == -signal.SIGKILL
                how = "was killed again and again, probably for lack of memory" if killed else "crashed"
                crash = Crash(f"the process that worked on it {how}", reply.files)
                losses[crash] += 1
                if losses[crash] >= (MOST_KILLS if killed else MOST_CRASHES):
                    return Aborted(crash)
        return reply

    def _exchange_once(self, call: object) -> Returned | Aborted | _Lost:
        self.start()
        if self._stopped or (process := self._process) is None:
            return Aborted(Retry("the node was stopped", 0))
        files: tuple[str, ...] = ()
        started, hung, limit = False, True, self._limits.job_seconds
        try:
            with self._sending:
                self._pipe.send(call)
                self._interruptible = True
            # Importing is not the call's fault, so its time runs from its first heartbeat.
            while self._pipe.poll(limit if started else max(limit, START_SECONDS)):
                message = self._pipe.recv()
                if not isinstance(message, tuple):
                    return message
                files, started = message, True
        except (EOFError, OSError):
            hung = False
        finally:
            with self._sending:
                self._interruptible = False
        self.close()
        if not started:
            return Aborted(Retry("its process ended before it could begin", 1))
        if hung:
            return Aborted(Crash(f"it took longer than limits.job_seconds = {limit:g}", files))
        return _Lost(process.exitcode, files)
