"""Receiving from DCMTK's storescu, with the node's workers running, beside Orthanc, DCMTK and stock pynetdicom."""

import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Bench, Cost, Row, peak_memory
from benchmarks.traffic import ct_slices, mammograms, program, time_sending
from tests.support.node import await_idle, make_home, saved, served
from tests.support.peers import HOST, free_port, orthanc, running, storescp, wait_until

ROUNDS = 5
WAYS = {"": {}, ", 4 senders": {"senders": 4}, ", 16 kB PDUs": {"pdu": 16_384}}


def run(bench: Bench) -> Iterator[Row]:
    slices, images = max(bench.sized(400), 4), max(bench.sized(12), 4)
    makers = {
        f"{slices} CT slices": lambda folder: ct_slices(bench, slices, folder),
        f"{images} mammograms of 27 MB": lambda folder: saved(folder, [one for one, _ in mammograms(bench, images)]),
    }
    for name, make in makers.items():
        with TemporaryDirectory(dir=bench.work) as scratch:
            folder = Path(scratch)
            home = make_home(folder / "home", node={"quiet_seconds": 60})
            stock_port = free_port()
            stock = [sys.executable, "-m", "pynetdicom", "storescp", stock_port, "-ba", HOST, "-od", folder / "stock"]
            with (
                served(home) as node,
                orthanc(program, folder / "orthanc", MaximumPduLength=131_072) as pacs,
                storescp(program, folder / "storescp", "--fork", "-pdu", 131_072) as limit,
                running([*stock, "-pdu", 131_072], stock_port, folder / "stock.log"),
            ):
                await_idle(home)
                ports = {
                    "LIKECASE": home.settings.node.port,
                    "ORTHANC": pacs.port,
                    "STORESCP": limit,
                    "STOCK": stock_port,
                }
                for way, options in WAYS.items():
                    times = defaultdict(list)
                    with peak_memory(node.pid) as ours, peak_memory(pacs.process.pid) as theirs:
                        for _ in range(ROUNDS):
                            paths = make(folder / "files")
                            for title, port in ports.items():
                                times[title].append(time_sending(port, title, paths, **options))
                                wait_until(lambda home=home: not home.inbox.names(), 120)
                            # Left queued, the learning of one round would start during a peer's turn in a later one.
                            home.database.run("DELETE FROM jobs")
                            shutil.rmtree(folder / "files")
                    median = {title: statistics.median(taken) for title, taken in times.items()}
                    yield Row(
                        f"Receive {name}{way}",
                        Cost(median["LIKECASE"], ours.megabytes),
                        "Orthanc",
                        Cost(median["ORTHANC"], theirs.megabytes),
                        f"without syncing: DCMTK {Cost(median['STORESCP'])}, pynetdicom {Cost(median['STOCK'])}",
                    )
