"""A running node to ask, with DCMTK's storescp to take its answers and Orthanc to compare it with."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.traffic import program, time_sending
from likecase.pipeline.home import Home
from likecase.storage import deliveries
from tests.support.node import make_home, served
from tests.support.peers import HOST, orthanc, storescp, storescu, wait_until


@dataclass(frozen=True)
class Latency:
    """The seconds until the last object of an answer was stored."""

    from_start: float
    """From the start of the first sending program."""
    from_release: float
    """From the end of the last."""


@dataclass(frozen=True)
class Site:
    home: Home
    pid: int
    answers: Path
    orthanc_port: int

    def processor_seconds(self) -> float:
        """What the node's processes have used so far."""
        node, seconds = psutil.Process(self.pid), 0.0
        for process in (node, *node.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:2])
        return seconds

    def await_quiet(self) -> None:
        """Returns once the node has stopped working, so that it slows no peer that is timed."""
        earlier = -1.0
        while abs((used := self.processor_seconds()) - earlier) > 0.03:
            earlier = used
            time.sleep(0.5)

    def teach(self, paths: Sequence[Path]) -> None:
        time_sending(self.home.settings.node.port, "LIKECASE", paths)

    def archive(self, *associations: Sequence[Path]) -> float:
        """Sends each list of files to Orthanc in turn, and returns the seconds that took."""
        return sum(time_sending(self.orthanc_port, "ORTHANC", paths) for paths in associations)

    def ask(self, *associations: Sequence[Path], settled: bool = True) -> Latency:
        """Sends each list of files to the asking title in turn. With `settled`, the disk is flushed first."""
        if settled:
            os.sync()
        before, start = set(self.answers.iterdir()), time.time()
        for paths in associations:
            options = "-pdu", 131_072, "--max-send-pdu", 131_072
            done = storescu(program, self.home.settings.node.port, *options, *paths, called="LIKECASE_ASK")
            assert done.returncode == 0, done.stderr
        released = time.time()
        wait_until(lambda: set(self.answers.iterdir()) - before, 120)
        time.sleep(0.1)
        wait_until(lambda: not deliveries.awaited_peers(self.home.database))
        stored = max(path.stat().st_mtime for path in set(self.answers.iterdir()) - before)
        return Latency(stored - start, stored - released)


@contextmanager
def running_site(path: Path, *, quiet_seconds: float) -> Iterator[Site]:
    """Serves the home at `path`. The peers' folders lie beside it."""
    folder, port = path.parent, make_home(path).settings.node.port
    with (
        storescp(program, folder / "answers") as answers_port,
        orthanc(program, folder / "orthanc", {"LIKECASE": port}, MaximumPduLength=131_072) as archive,
    ):
        peers = [
            {"ae_title": "ORTHANC", "host": HOST, "port": archive.port},
            {"ae_title": "PACS", "host": HOST, "port": answers_port, "fetch": "none"},
        ]
        home = make_home(path, peers=peers, node={"port": port, "quiet_seconds": quiet_seconds})
        with served(home) as node:
            site = Site(home, node.pid, folder / "answers", archive.port)
            site.await_quiet()
            yield site
