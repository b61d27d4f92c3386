"""Starting the console for its first caller, and searching a tomosynthesis volume in it."""

import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import dcmread

from benchmarks import objects
from benchmarks.libraries import real_library
from benchmarks.measuring import Bench, Cost, Row, median_time, peak_memory, timed
from likecase.cases import Box
from tests.support.console import PASSWORD, Client, Site
from tests.support.node import await_idle, make_home, served
from tests.support.peers import free_port

SETTLE_SECONDS = 10


def run(bench: Bench) -> Iterator[Row]:
    image, box = objects.real_slice(bench)
    with TemporaryDirectory(dir=bench.work) as scratch:
        site = Site(make_home(real_library(bench, Path(scratch) / "home"), console={"port": free_port()}))
        site.accounts.add("ada", "admin", PASSWORD)
        with served(site.home) as node:
            time.sleep(SETTLE_SECONDS)
            api = site.with_token("ada")
            yield Row("The console's first reply, which starts it", Cost(timed(_get, api, "/health")))
            time.sleep(SETTLE_SECONDS)
            with peak_memory(node.pid) as memory:
                seconds = median_time(partial(_get, api), ["/health"] * 9)
            yield Row("`/health` from then on", Cost(seconds, memory.megabytes), note="the whole idle node's memory")
            for count in (max(bench.sized(slices), 2) for slices in objects.SLICES):
                path = objects.kept_volume(bench, image, count)
                objects.send_volume(site.home.settings.node.port, path)
                await_idle(site.home)
                address = f"/api/images/{site.image_key(dcmread(path, stop_before_pixels=True).PatientID)}"
                yield from _volume(api, address, count, box)


def _volume(api: Client, address: str, count: int, box: Box) -> Iterator[Row]:
    def search(shift: int) -> None:
        api.post(f"{address}/search?slice=0", json=asdict(replace(box, x=box.x + shift))).raise_for_status()

    yield Row(f"Open a volume of {count} slices", Cost(timed(_get, api, f"{address}/display")))
    slices = [f"{address}/pixels?slice={place}" for place in range(min(count, 5))]
    yield Row("Get another slice of it", Cost(median_time(partial(_get, api), slices)))
    yield Row("Search a box on a slice", Cost(median_time(search, range(5))))


def _get(api: Client, address: str) -> None:
    assert api.get(address).ok or address == "/health"  # The benchmark's PACS is down.
