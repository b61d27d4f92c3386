"""Describing a request's images ahead of its answer, while the rest of them arrive."""

import os
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from likecase.storage.instances import StoredInstance

THREADS = min(os.cpu_count() or 1, 4)
MOST_KEPT = 200
"""A described CT slice takes about 0.6 MB, and a scanned mammogram less."""
KEPT_SECONDS = 600


class _Kept(NamedTuple):
    owner: Hashable
    since: float
    value: Any


class Workspace:
    """One process's threads for describing images, and what it has worked out ahead.

    That lies in memory alone, under keys that name the very content. So losing it costs time and nothing else.
    """

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(THREADS)
        """For arithmetic on pixels. Files are decoded in the job's own thread, where a crash is laid to them."""
        self._kept: dict[Hashable, _Kept] = {}
        self._started: list[Future[Any]] = []

    def get(self, key: Hashable) -> Any:
        """What is kept under a key, or None."""
        return kept.value if (kept := self._kept.get(key)) else None

    def keep(self, owner: Hashable, key: Hashable, value: object) -> None:
        """Keep a value for the request `owner`, in place of the oldest if there are too many."""
        self._kept.pop(key, None)
        self._kept[key] = _Kept(owner, time.monotonic(), value)
        if len(self._kept) > MOST_KEPT:
            del self._kept[next(iter(self._kept))]

    def drop(self, owner: Hashable) -> None:
        """Let go of all that is kept for a request."""
        self._kept = {key: one for key, one in self._kept.items() if one.owner != owner}

    def expire(self) -> bool:
        """Drop what has been kept for too long. Returns whether nothing is left."""
        self._started = [future for future in self._started if not future.done()]
        self._kept = {key: one for key, one in self._kept.items() if time.monotonic() - one.since < KEPT_SECONDS}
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
    workspace: Workspace
    keep: Callable[[Hashable, object], None]
    """Leaves a value in the workspace until the request is closed. The key must name the content that it comes from."""
    opening: Callable[[Sequence[StoredInstance]], AbstractContextManager[None]]
    """Wraps work on these objects' files. It swallows an UnusableError, which the answer will meet again."""
    give_way: Callable[[], None]
    """To be called between short steps. It raises InterruptedError if another request is waiting."""
