"""From a drawing's C-STORE to the last answer object stored, beside Orthanc receiving the drawing's image."""

import shutil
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
from benchmarks.measuring import Bench, Cost, Row, peak_memory
from benchmarks.traffic import ct_slices, mammograms
from likecase.cases import Box
from likecase.chest.version import DESCRIPTOR_VERSION
from likecase.demo import objects
from likecase.dicom.reading.instances import read_instance
from likecase.mammo.version import encoder_version
from likecase.nodules.version import descriptor_version
from likecase.pipeline.home import Home
from likecase.settings import LabelWords
from likecase.storage import jobs
from tests.support.node import COMMAND, await_idle, likecase, make_home, saved
from tests.support.peers import wait_until

REST_SECONDS = 3
"""Long enough for the workers to give their memory back."""


def real_library(bench: Bench, folder: Path) -> Path:
    """A new home with the real regions, trained."""
    kept = bench.work / f"real-{encoder_version()}"
    if not kept.exists():
        home = make_home(bench.work / "importing")
        likecase(home.path, "import", "regions", bench.data / "mammo/library.csv")
        likecase(home.path, "train")
        home.path.rename(kept)
    shutil.copytree(kept / "library", folder / "library")
    return folder


def full_library(bench: Bench, folder: Path) -> Path:
    """A new home with the real regions, nodules and exams, trained. Each real series stands for three patients."""
    kept = bench.work / f"ct-{DESCRIPTOR_VERSION}-{descriptor_version()}-{encoder_version()}"
    if not kept.exists():
        with TemporaryDirectory(dir=bench.work) as scratch:
            home, volumes = make_home(real_library(bench, Path(scratch) / "home")), Path(scratch) / "volumes.csv"
            series = sorted(path for path in (bench.data / "ct-series").iterdir() if path.is_dir()) * 3
            rows = (f"V{n},V{n},{path},There is a nodule in the lung.\n" for n, path in enumerate(series))
            volumes.write_text("id,patient,image,report\n" + "".join(rows))
            likecase(home.path, "import", "nodules", bench.data / "nodules/library.csv")
            for table in (bench.data / "chest-slices/exams.csv", volumes):
                likecase(home.path, "import", "exams", table)
            likecase(home.path, "train")
            home.path.rename(kept)
    shutil.copytree(kept / "library", folder / "library")
    return folder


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
