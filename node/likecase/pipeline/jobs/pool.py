"""Where images are described: in this process, in a pool of local processes, or on a Dask cluster."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from likecase import logs
from likecase.errors import LikecaseError, PeerError, UnusableError
from likecase.pipeline.jobs import cluster
from likecase.pipeline.jobs.child_process import end_with_parent, keep_quiet
from likecase.settings import ClusterSettings

T = TypeVar("T")
R = TypeVar("R")

WORTH_PROCESSES = 16
"""With fewer tasks than this, starting local processes costs more than it saves."""


class Pool:
    """Starts processes, or connects, when it is first needed."""

    def __init__(self, settings: ClusterSettings | None = None) -> None:
        self._cluster = settings if settings and settings.scheduler else None
        self._executor: Executor | None = None
        self._width = min(os.cpu_count() or 1, 16)

    def connect(self) -> None:
        """Fail now if there is a cluster and it cannot be used."""
        if self._cluster and self._executor is None:
            self._executor = self._start(0)

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
            self._executor = None

    def map(self, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        """Apply a function to tasks, in order and with a bounded number of tasks under way."""
        return self._run((partial(function, task) for task in tasks), len(tasks))

    def map_files(
        self, function: Callable[[Sequence[Path], T], R], tasks: Sequence[tuple[Sequence[Path], T]]
    ) -> Iterator[R]:
        """Like `map`, for work on files. A cluster is sent their bytes, so its machines need no shared folder."""
        if self._cluster:
            calls = (partial(_on_copies, function, _read_all(paths), task) for paths, task in tasks)
            return self._run(calls, len(tasks))
        return self._run((partial(function, paths, task) for paths, task in tasks), len(tasks))

    def _run(self, calls: Iterable[Callable[[], R]], count: int) -> Iterator[R]:
        if self._executor is None and count:
            self._executor = self._start(count)
        if self._executor is None:
            yield from (call() for call in calls)
            return
        running: deque[Future[R]] = deque()
        try:
            for call in calls:
                running.append(self._executor.submit(call))
                if len(running) > 4 * self._width:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except BrokenExecutor:
            raise LikecaseError("a process crashed on one of the images; what was done so far is kept") from None
        except PeerError:
            self.close()  # The next use connects anew.
            raise

    def _start(self, tasks: int) -> Executor | None:
        if self._cluster:
            executor = cluster.ClusterExecutor(self._cluster)
            self._width = executor.threads
            return executor
        # The node's workers are processes already, and may not start more.
        if tasks < WORTH_PROCESSES or self._width == 1 or multiprocessing.current_process().daemon:
            return None
        return ProcessPoolExecutor(self._width, multiprocessing.get_context("spawn"), _prepare, (logs.level(),))


def _prepare(log_level: int) -> None:
    end_with_parent()
    keep_quiet(log_level)


def _read_all(paths: Sequence[Path]) -> list[bytes]:
    try:
        return [path.read_bytes() for path in paths]
    except OSError as error:
        raise UnusableError(f"an image cannot be read: {error.strerror}") from None


def _on_copies(function: Callable[[Sequence[Path], Any], R], contents: Sequence[bytes], task: object) -> R:
    logs.configure(logs.level())
    with TemporaryDirectory(prefix="likecase-") as folder:
        paths = [Path(folder) / f"{place:06}" for place in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return function(paths, task)
