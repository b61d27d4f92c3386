"""From a drawing's C-STORE to the last answer object stored, beside Orthanc receiving the drawing's image."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import Dataset, dcmread

from benchmarks.asking import Latency, running_site
from benchmarks.libraries import full_library
from benchmarks.measuring import Bench, Cost, Row, peak_memory
from benchmarks.traffic import ct_slices, mammograms
from likecase.cases import Box
from likecase.demo import objects
from likecase.dicom.reading.instances import read_instance
from likecase.pipeline.home import Home
from likecase.settings import LabelWords
from likecase.storage import jobs
from tests.support.node import COMMAND, await_idle, saved
from tests.support.peers import wait_until

REST_SECONDS = 3
"""Long enough for the workers to give their memory back."""


def run(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=bench.work) as scratch:
        folder, made = Path(scratch), mammograms(bench, 9)
        images, shifts = saved(folder / "images", [image for image, _ in made]), count()
        nodule = _nodule(bench)

        def drawings(marked: Sequence[tuple[Dataset, Box]] = made) -> list[Path]:
            """New drawings, each a little beside the last, so that no answer is merely repeated."""
            shift = next(shifts) / 4
            return saved(folder / "drawn", [objects.drawing(on, [replace(box, x=box.x + shift)]) for on, box in marked])

        with running_site(full_library(bench, folder / "home"), quiet_seconds=0.5) as site:
            receiving = Cost(statistics.median(site.archive([path]) for path in images))
            for _ in range(bench.sized(20)):
                site.archive(ct_slices(bench, 100, folder / "ct"))
            site.teach([*images, *saved(folder / "ct", nodule[:1])])
            await_idle(site.home)
            time.sleep(REST_SECONDS)
            first = site.ask(drawings()[:1])
            with peak_memory(site.pid) as memory:
                idle = _median(site.ask([path]) for path in drawings() + drawings())
            peer = "Orthanc receiving that image"
            yield _row("Answer a drawing on a stored 27 MB image", idle, peer, receiving, memory.megabytes)
            yield _row("The same, as the first question after a start", first, peer, receiving)
            rested = _median(time.sleep(REST_SECONDS) or site.ask([path]) for path in drawings()[:5])
            yield _row(f"The same, after {REST_SECONDS} idle seconds", rested, peer, receiving)
            on_ct = _median(site.ask([path]) for _ in range(9) for path in drawings([nodule]))
            yield _row("Answer a drawing of a nodule", on_ct)
            for work, during in (("a backfill of CT from Orthanc", _backfill), ("training", _training)):
                paths = drawings() + drawings()
                with during(site.home) as goes_on:
                    busy = _median(takewhile(lambda _: goes_on(), (site.ask([path], settled=False) for path in paths)))
                yield _row(f"A drawing during {work}", busy, "Likecase when idle", Cost(idle.from_release))


def _nodule(bench: Bench) -> tuple[Dataset, Box]:
    """The slice of a real series on which its nodule is largest, and the nodule."""
    series = bench.data / "ct-series/LIDC-IDRI-0001"
    slices = {one.SOPInstanceUID: one for one in map(dcmread, series.glob("ct-*"))}
    outlines = (one for path in series.glob("seg*") for one in read_instance(path, LabelWords()).drawings)
    largest = max(outlines, key=lambda one: one.box.width * one.box.height)
    (image := slices[largest.image_uid]).decompress(generate_instance_uid=False)
    return image, largest.box


def _median(latencies: Iterable[Latency]) -> Latency:
    return Latency(*map(statistics.median, zip(*map(astuple, latencies), strict=True)))


def _row(work: str, ours: Latency, peer: str = "", theirs: Cost | None = None, megabytes: float | None = None) -> Row:
    return Row(work, Cost(ours.from_release, megabytes), peer, theirs, f"{Cost(ours.from_start)} with the sending")


@contextmanager
def _backfill(home: Home) -> Iterator[Callable[[], bool]]:
    """Yields, once the node is learning from a backfill, a test of whether that still fetches."""
    learnt, days = home.store.state("exams").count(), ("--from", "2000-01-01", "--to", "2000-01-01")
    command = ["backfill", "--peer", "ORTHANC", "--modality", "CT", *days, "--per-minute", "6000"]
    with subprocess.Popen([*COMMAND, "--home", home.path, *command], stdout=subprocess.DEVNULL) as backfill:
        wait_until(lambda: home.store.state("exams").count() > learnt or backfill.poll() is not None, 120)
        held = len(list(home.layout.instances.iterdir()))
        yield lambda: backfill.poll() is None
        assert len(list(home.layout.instances.iterdir())) > held, "the backfill ended before the questions began"
    await_idle(home)


@contextmanager
def _training(home: Home) -> Iterator[Callable[[], bool]]:
    """Has the node train on the regions anew, and yields a test of whether it still does."""
    with home.store.transaction("regions", write=True) as cases:
        cases.update_state(index_config=cases.state.index_config | {"votes": "outdated"})
    jobs.schedule(home.database, training := jobs.TrainKind("regions"))
    time.sleep(REST_SECONDS)
    yield lambda: bool(jobs.find(home.database, training))
