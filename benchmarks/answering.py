"""From a drawing's C-STORE to the last answer object stored, beside Orthanc receiving the drawing's image."""

import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Bench, Cost, Row, peak_memory
from benchmarks.traffic import ct_slices, mammograms, program, time_sending
from likecase.demo import objects
from likecase.mammo.version import encoder_version
from likecase.pipeline.home import Home
from tests.support.node import COMMAND, await_idle, likecase, make_home, saved, served
from tests.support.peers import HOST, orthanc, storescp, storescu, wait_until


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


def run(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=bench.work) as scratch:
        folder, made = Path(scratch), mammograms(bench, 9)
        images = saved(folder / "images", [image for image, _ in made])
        drawings = [
            saved(folder / "drawings", [objects.drawing(image, [replace(box, x=box.x + shift)]) for image, box in made])
            for shift in (0, 1)
        ]
        home = make_home(real_library(bench, folder / "home"))
        titles = {"LIKECASE": home.settings.node.port}
        with storescp(program, folder / "answers") as port, orthanc(program, folder / "orthanc", titles) as archive:
            receiving = Cost(statistics.median(time_sending(archive.port, "ORTHANC", [path]) for path in images))
            for _ in range(bench.sized(12)):
                time_sending(archive.port, "ORTHANC", ct_slices(bench, 100, folder / "ct"))
            peers = [
                {"ae_title": "PACS", "host": HOST, "port": port, "fetch": "none"},
                {"ae_title": "ORTHANC", "host": HOST, "port": archive.port},
            ]
            home = make_home(home.path, peers=peers, node={"port": home.settings.node.port})
            with served(home) as node, peak_memory(node.pid) as memory:
                time_sending(home.settings.node.port, "LIKECASE", images)
                await_idle(home)
                idle = _median_latency(home, drawings[0], folder / "answers")
                busy = _during_backfill(home, drawings[1], folder / "answers")
    peer = "Orthanc receiving that image"
    yield Row("Answer a drawing on a held 27 MB image", Cost(idle, memory.megabytes), peer, receiving)
    yield Row("The same during a backfill", Cost(busy), peer, receiving, "CT series from Orthanc by C-MOVE")


def _during_backfill(home: Home, drawings: Sequence[Path], answers: Path) -> float:
    held = len(list(home.layout.instances.iterdir()))
    options = [
        "--peer",
        "ORTHANC",
        "--modality",
        "CT",
        "--from",
        "2000-01-01",
        "--to",
        "2000-01-01",
        "--per-minute",
        "6000",
    ]
    with subprocess.Popen([*COMMAND, "--home", home.path, "backfill", *options], stdout=subprocess.DEVNULL) as backfill:
        wait_until(lambda: len(list(home.layout.instances.iterdir())) > held + 150 or backfill.poll() is not None, 120)
        latency = _median_latency(home, drawings, answers)
        assert backfill.poll() is None, "the backfill ended before the requests did"
    return latency


def _median_latency(home: Home, drawings: Sequence[Path], answers: Path) -> float:
    latencies = []
    for drawing in drawings:
        before, start = set(answers.iterdir()), time.time()
        storescu(program, home.settings.node.port, drawing, called="LIKECASE_ASK")
        wait_until(lambda before=before: len(set(answers.iterdir()) - before) == 3, 60)
        time.sleep(0.1)
        latencies.append(max(path.stat().st_mtime for path in set(answers.iterdir()) - before) - start)
    return statistics.median(latencies)
