"""From a whole study's release to its stored answer, beside Orthanc receiving it. Also the idle node's memory."""

import shutil
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.asking import Site, running_site
from benchmarks.libraries import full_library
from benchmarks.measuring import Bench, Cost, Row, peak_memory, timed
from benchmarks.traffic import ct_slices, mammograms
from likecase.demo import objects
from tests.support.node import await_idle, saved

IDLE_SECONDS = 10


def run(bench: Bench) -> Iterator[Row]:
    with TemporaryDirectory(dir=bench.work) as scratch:
        folder, rounds = Path(scratch), max(bench.sized(5), 2)
        made, sent = mammograms(bench, 4 * (rounds + 2)), folder / "sent"
        *studies, one_by_one, one_side = (
            saved(sent, [image for image, _ in made[first : first + 4]]) for first in range(0, len(made), 4)
        )
        with running_site(full_library(bench, folder / "home"), quiet_seconds=5) as site:
            yield _idle("An idle node, just started", site)
            yield _row("Answer four 27 MB views", site, studies)
            yield _row("The same, one association an image", site, [one_by_one], apart=True)
            yield _row("Answer two views, which are all that the PACS lists", site, [one_side[::2]])
            yield _row("Answer 300 CT slices", site, [ct_slices(bench, 300, sent) for _ in range(rounds)])
            yield _row("The same, one association a slice", site, [ct_slices(bench, 300, sent)], apart=True)
            shutil.rmtree(sent)
            count = bench.sized(3000)
            yield _row(f"Answer {count:,} CT slices", site, [ct_slices(bench, count, sent)])
            image, box = mammograms(bench, 1)[0]
            site.teach([*saved(sent, [image, objects.drawing(image, [box], "mass")]), *ct_slices(bench, 300, sent)])
            await_idle(site.home)
            yield _idle("An idle node, after all that and learning", site)


def _row(work: str, site: Site, studies: Sequence[Sequence[Path]], *, apart: bool = False) -> Row:
    """Each study goes to Orthanc, which is the PACS, and then to the node. `apart` gives each file an association."""
    theirs, ours = [], []
    with peak_memory(site.pid) as memory:
        for paths in studies:
            associations = [[path] for path in paths] if apart else [paths]
            site.await_quiet()
            theirs.append(site.archive(*associations))
            ours.append(site.ask(*associations))
    released = Cost(statistics.median(one.from_release for one in ours), memory.megabytes)
    whole = Cost(statistics.median(one.from_start for one in ours))
    return Row(work, released, "Orthanc receiving them", Cost(statistics.median(theirs)), f"{whole} with the sending")


def _idle(work: str, site: Site) -> Row:
    time.sleep(IDLE_SECONDS)
    before = site.processor_seconds()
    with peak_memory(site.pid) as memory:
        seconds = timed(time.sleep, 2)
    used = (site.processor_seconds() - before) / seconds
    return Row(work, Cost(used, memory.megabytes), note="processor time in each second")
