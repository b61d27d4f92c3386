"""A process for whatever may decode an image, under the limits of the node's workers."""

import multiprocessing
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from likecase.errors import LikecaseError, UnusableError
from likecase.pipeline.home import Home
from likecase.pipeline.worker import end_with_parent, keep_quiet, limit_memory, outcome_of, reap, spawn
from likecase.settings import Settings

P = ParamSpec("P")
R = TypeVar("R")


class Sandbox:
    """Makes one call at a time. It starts on demand, and again after it was lost."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._process: multiprocessing.process.BaseProcess | None = None

    def call(self, function: Callable[Concatenate[Home, P], R], *arguments: P.args, **options: P.kwargs) -> R:
        limit = self._home.settings.limits.job_seconds
        with self._lock:
            try:
                self._start()
                self._pipe.send((function, arguments, options))
                self._pipe.recv()  # Starting is not the call's fault, so its clock runs from here.
                if not self._pipe.poll(limit):
                    self.close()
                    raise UnusableError(f"it took longer than limits.job_seconds = {limit:g}")
                outcome = self._pipe.recv()
            except (EOFError, OSError):
                self.close()
                raise UnusableError("the process that worked on it crashed") from None
        if isinstance(outcome, LikecaseError):
            raise outcome
        return outcome

    def close(self) -> None:
        if process := self._process:
            reap(process, self._pipe)
            self._process = None

    def _start(self) -> None:
        if self._process is None or not self._process.is_alive():
            self.close()
            self._process, self._pipe = spawn(_serve, self._home.path, self._home.settings)


def _serve(path: Path, settings: Settings, pipe: Connection, log_level: int) -> None:
    end_with_parent()
    keep_quiet(log_level)
    limit_memory(settings)
    home = Home(path, settings)
    while True:
        try:
            function, arguments, options = pipe.recv()
        except EOFError:
            return
        pipe.send(None)
        try:
            pipe.send(function(home, *arguments, **options))
        except LikecaseError as error:
            pipe.send(error)
        except Exception as error:
            pipe.send(UnusableError(outcome_of(error).reason))
