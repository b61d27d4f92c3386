"""The commands that read the whole library, at two sizes, and learning from a patient with many studies."""

import subprocess
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import copies
from benchmarks.measuring import Bench, Cost, Row, median_time, peak_memory
from likecase.demo import objects, phantoms
from tests.support.node import COMMAND, make_home, study, teach

SIZES = {"regions": 4630, "nodules": 1451, "exams": 100}
STUDIES = (100, 200, 400, 800)
REPORT = "Left breast: an irregular, spiculated mass of 18 mm. Right breast: no mass. BI-RADS 4."


def run(bench: Bench) -> Iterator[Row]:
    for kind, size in SIZES.items():
        small, large = (_commands(bench, kind, times * bench.sized(size)) for times in (1, 10))
        for command, cost in large.items():
            note = f"{(cost.megabytes or 0) / (small[command].megabytes or 1):.2f} times the memory"
            work = f"`{command}`, {10 * bench.sized(size):,} {kind}"
            yield Row(work, cost, f"Likecase at {bench.sized(size):,}", small[command], note)


def _commands(bench: Bench, kind: str, size: int) -> dict[str, Cost]:
    library = copies.library(bench, kind, size)
    with TemporaryDirectory(dir=bench.work) as scratch:
        home, backup, restored = (Path(scratch) / name for name in ("home", "backup", "restored"))
        home.mkdir()
        (home / "library").symlink_to(library)
        with make_home(home).store.transaction(kind) as cases:
            patient_id = next(cases.records()).case.patient.id
        costs = {
            "train": _cost(home, "train"),
            "verify": _cost(home, "verify", expected=copies.BORROWED),
            "backup": _cost(home, "backup", backup),
            "restore": _cost(restored, "restore", backup),
        }
        if kind != "exams":  # There it trains again, which is timed already.
            costs["forget"] = _cost(restored, "forget", "--patient", patient_id)
    return costs


def _cost(home: Path, *arguments: str | Path, expected: str = "") -> Cost:
    """A command's time and peak memory. It may fail only with the `expected` words."""
    command, start = [*COMMAND, "--home", home, *arguments], time.perf_counter()
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process,
        peak_memory(process.pid, every_seconds=0.02) as peak,
    ):
        said = process.communicate()[0]
    assert not process.returncode or (expected and expected in said), said
    return Cost(time.perf_counter() - start, peak.megabytes)


def run_learning(bench: Bench) -> Iterator[Row]:
    """Each study has a phantom mammogram, a drawing and a report. All of them are read again for every job."""
    phantom, costs, taught = phantoms.mammogram(0, mass=True, size=200), {}, 0
    assert phantom.mass
    with TemporaryDirectory(dir=bench.work) as scratch:
        home = make_home(Path(scratch) / "home")
        for count in map(bench.sized, STUDIES):
            datasets = []
            for number in range(taught, count):
                one = study("P1", accession=f"A{number}", date=f"{date(1990, 1, 1) + timedelta(10 * number):%Y%m%d}")
                image = objects.mammogram(one, phantom.image)
                datasets += [image, objects.drawing(image, [phantom.mass], "mass"), objects.report(one, REPORT)]
            teach(home, *datasets)
            taught = count
            assert home.store.state("regions").count("mass") == count
            costs[count] = Cost(median_time(home.learner().learn, ["P1"] * 3))
    (fewest, first), *others = costs.items()
    for count, cost in others:
        note = f"{cost.seconds / count / (first.seconds / fewest):.2f} times the time a study"
        yield Row(f"Learn again from a patient with {count} studies", cost, f"Likecase at {fewest}", first, note)
