"""A worker's own process: it makes the calls that come down its pipe, and rests between them."""

import gc
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from likecase.errors import LikecaseError
from likecase.pipeline.jobs.child_process import end_with_parent, keep_quiet, limit_memory
from likecase.pipeline.jobs.memory import release_memory, reuse_freed_memory
from likecase.pipeline.jobs.outcomes import STORAGE_RETRY_SECONDS, Crash, outcome_of
from likecase.settings import Limits
from likecase.storage.jobs import GAVE_WAY, Retry

log = logging.getLogger(__name__)

FIRST_REST_SECONDS, LATER_RESTS_SECONDS = 2, 60


@dataclass(frozen=True)
class Setup:
    name: str
    limits: Limits
    prepare: Callable[[], Any]
    niceness: int
    rest: Callable[[Any], None] | None


@dataclass(frozen=True)
class Returned:
    value: Any


@dataclass(frozen=True)
class Aborted:
    outcome: Retry | Crash
    error: LikecaseError | None = None
    """Only our own errors cross the pipe. Any other may name a patient."""


class _GivingWay(BaseException):
    """Ends a call that the parent has interrupted."""


def serve(setup: Setup, pipe: Connection, log_level: int) -> None:
    """Make calls until the process is killed. A None from the parent interrupts the call under way."""
    end_with_parent()
    keep_quiet(log_level)
    os.nice(setup.niceness)
    with suppress(OSError):  # Where there is such a file, `top` shows this name.
        Path("/proc/self/comm").write_text(f"likecase-{setup.name}"[:15])
    limit_memory(setup.limits.job_memory_mb)
    reuse_freed_memory()
    try:
        context = setup.prepare()
    except Exception as error:
        reason = f"its process could not start: {outcome_of(error).reason}"
        log.warning("The %s work waits, because %s", setup.name, reason)
        pipe.recv_bytes()
        pipe.send(Aborted(Retry(reason, STORAGE_RETRY_SECONDS)))
        return
    gc.collect()
    gc.freeze()  # What was imported stays, and looking through it would stall a call now and then.
    while True:
        pause = FIRST_REST_SECONDS
        while not pipe.poll(pause):
            if setup.rest:
                setup.rest(context)
            gc.collect()
            release_memory()
            pause = LATER_RESTS_SECONDS
        if call := pipe.recv():
            _make(pipe, context, *call)


def _make(pipe: Connection, context: object, function: Callable[..., Any], arguments: Any, options: Any) -> None:
    heartbeat = _PipeHeartbeat(pipe)
    try:
        pipe.send(Returned(function(context, heartbeat, *arguments, **options)))
    except _GivingWay:
        pipe.send(Aborted(GAVE_WAY))
    except Exception as error:
        outcome = outcome_of(error)
        if isinstance(outcome, Crash):
            outcome = replace(outcome, files=heartbeat.files_open_at(error))
        pipe.send(Aborted(outcome, error if isinstance(error, LikecaseError) else None))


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
        if files and self._pipe.poll():
            raise _GivingWay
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
