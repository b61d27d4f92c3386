"""Describing a request's images ahead of its answer, while the rest of them arrive."""

import os
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from likecase.storage.instances import StoredInstance

THREADS = min(os.cpu_count() or 1, 4)
MOST_KEPT = 64
KEPT_SECONDS = 600


class Workspace:
    """One process's threads for describing images, and what it has worked out ahead.

    That lies in memory alone, under keys that name the very content. So losing it costs time and nothing else.
    """

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(THREADS)
        """For arithmetic on pixels. Files are decoded in the job's own thread, where a crash is laid to them."""
        self._kept: dict[Hashable, tuple[float, Any]] = {}
        self._started: list[Future[Any]] = []

    def get(self, key: Hashable) -> Any:
        """What is kept under a key, or None."""
        return self._kept.get(key, (0, None))[1]

    def take(self, key: Hashable) -> Any:
        """Like `get`, and it is kept no longer."""
        return self._kept.pop(key, (0, None))[1]

    def keep(self, key: Hashable, value: object) -> None:
        """Keep a value, in place of the oldest if there are too many."""
        self.take(key)
        self._kept[key] = time.monotonic(), value
        if len(self._kept) > MOST_KEPT:
            self.take(next(iter(self._kept)))

    def expire(self) -> bool:
        """Drop what has not been asked for in time. Returns whether nothing is left."""
        self._kept = {key: one for key, one in self._kept.items() if time.monotonic() - one[0] < KEPT_SECONDS}
        return not self._kept

    def start(self, describe: Callable[..., Any], *arguments: object) -> Future[Any]:
        """Have a thread describe an image. To bound the images in memory, `await_thread` before decoding it."""
        self._started.append(future := self.threads.submit(describe, *arguments))
        return future

    def await_thread(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Return once no image is waiting for a thread."""
        while True:
            meanwhile()
            self._started = [future for future in self._started if not future.done()]
            if len(self._started) <= THREADS:
                return
            wait(self._started, 0.005, FIRST_COMPLETED)


@dataclass(frozen=True, kw_only=True)
class ArrivingRequest:
    """The part of a request that has come so far. Nothing that is done with it may change the answer."""

    sent: Sequence[StoredInstance]
    """The objects that can be read, in the order in which they came."""
    new: Sequence[StoredInstance]
    """Those of them that were not there the last time."""
    indexes: Mapping[str, Any]
    workspace: Workspace
    opening: Callable[[Sequence[StoredInstance]], AbstractContextManager[None]]
    """Wraps work on these objects' files. It swallows an UnusableError, which the answer will meet again."""
    give_way: Callable[[], None]
    """To be called between short steps. It raises InterruptedError if another request is waiting."""
