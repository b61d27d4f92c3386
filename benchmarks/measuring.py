"""Timing, peak memory, and the rows of the table."""

import multiprocessing
import os
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Bench:
    data: Path
    """The public data: mammo/, reports/, ct-series/ and chest-slices/."""
    work: Path
    """Where generated inputs and large libraries are kept from run to run."""
    scale: float = 1
    earlier: Path | None = None
    """A checkout of an earlier release."""

    def sized(self, count: int) -> int:
        return max(round(count * self.scale), 1)


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None = None

    def __str__(self) -> str:
        took = f"{self.seconds:.3g} s" if self.seconds >= 0.5 else f"{self.seconds * 1000:.3g} ms"
        return f"{took}, {self.megabytes:.0f} MB" if self.megabytes else took


@dataclass(frozen=True)
class Row:
    work: str
    ours: Cost
    peer: str = ""
    theirs: Cost | None = None
    note: str = ""

    HEADER = "| Work | Likecase | Peer | Its cost | Its time over ours | Note |\n|---|---|---|---|---|---|"

    def __str__(self) -> str:
        ratio = f"{self.theirs.seconds / self.ours.seconds:.2f}" if self.theirs else ""
        return f"| {self.work} | {self.ours} | {self.peer} | {self.theirs or ''} | {ratio} | {self.note} |"


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def median_time(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    return statistics.median(timed(work, one) for one in inputs)


@dataclass
class Peak:
    megabytes: float = 0


@contextmanager
def peak_memory(pid: int, every_seconds: float = 0.25) -> Iterator[Peak]:
    """The most private memory that a process and its children hold, which leaves out mapped files."""
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        with suppress(psutil.Error):
            root = psutil.Process(pid)
            while True:
                with suppress(psutil.NoSuchProcess):
                    infos = [process.memory_info() for process in (root, *root.children(recursive=True))]
                    peak.megabytes = max(peak.megabytes, sum(info.rss - info.shared for info in infos) / 2**20)
                if done.wait(every_seconds):
                    return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def isolated(work: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    """Runs `work` in a fresh process. Returns its result and its peak memory."""
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        peak_memory(pool.submit(os.getpid).result()) as peak,
    ):
        result = pool.submit(work, *arguments).result()
        time.sleep(0.3)
    return result, peak.megabytes
