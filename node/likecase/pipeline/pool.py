"""Spreads the description of many files over processes."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import TypeVar

from likecase import logs
from likecase.errors import LikecaseError
from likecase.pipeline.worker import end_with_parent

T = TypeVar("T")
R = TypeVar("R")

WORTH_A_POOL = 40
"""With fewer tasks than this, starting processes costs more than it saves."""


def spread(function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
    """`map`, in order and with a bounded number of results in hand."""
    cores = min(os.cpu_count() or 1, 16)
    if len(tasks) < WORTH_A_POOL or cores == 1:
        yield from map(function, tasks)
        return
    executor = ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"), _start, (logs.level(),))
    try:
        running: deque[Future[R]] = deque()
        for task in tasks:
            running.append(executor.submit(function, task))
            if len(running) > 16 * cores:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenExecutor:
        raise LikecaseError("a process crashed on one of the images; what was done so far is kept") from None
    finally:
        executor.shutdown(cancel_futures=True)


def _start(log_level: int) -> None:
    end_with_parent()
    logs.configure(log_level)
