"""What the tests of faults share: a quick sender, small patients, and a look at the node's processes."""

import os
import socket
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from likecase.demo import objects, phantoms
from tests.support.node import encoded, is_list, make_home
from tests.support.wire import ACCEPTED, Wire

PATIENCE = 900
"""Seconds. The workers run at a low priority, and the machine may be busy."""
NO_ROOM = 0xA700


def quiet_home(path, pacs_port=None, **sections):
    return make_home(path, pacs_port, console={"enabled": False}, **sections)


@cache
def phantom(seed, mass=True):
    return phantoms.mammogram(seed, mass, size=320)


def drawn(study, seed=0, label="mass"):
    """A small mammogram, and a drawing of its mass."""
    image = objects.mammogram(study, phantom(seed).image)
    return image, objects.drawing(image, [phantom(seed).mass], label)


def body(file):
    """A Part 10 file's data set."""
    return file[144 + int.from_bytes(file[140:144], "little") :]


@contextmanager
def sending(home, *, asks=False, calling="PACS"):
    """Yields `store(uid, data set)`, which gives the status. A node that has gone raises ConnectionError."""
    with Wire(home.settings.node.port) as wire:
        wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wire.socket.settimeout(PATIENCE)

        def store(uid, data):
            chunks = [data[at : at + 16_000] for at in range(0, len(data), 16_000)]
            try:
                return wire.store(uid.encode(), chunks).Status
            except TypeError:  # No response came.
                raise ConnectionResetError from None

        reply = wire.associate(calling=calling, called="LIKECASE_ASK" if asks else "LIKECASE")
        if reply is None or reply[0] != ACCEPTED:
            raise ConnectionRefusedError
        yield store


def send(home, *datasets, **titles):
    with sending(home, **titles) as store:
        return [store(dataset.SOPInstanceUID, body(encoded(dataset))) for dataset in datasets]


def lists_by_study(pacs):
    """The distinct list SRs that a PACS has stored."""
    lists = defaultdict(dict)
    for dataset in filter(is_list, list(pacs.stored)):
        lists[dataset.StudyInstanceUID][dataset.SOPInstanceUID] = dataset
    return defaultdict(list, {study: list(found.values()) for study, found in lists.items()})


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    is_worker: bool
    threads: int
    handles: int
    megabytes: float
    """Its own memory, without the files that it maps."""


def processes(group):
    """The living members of a process group."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, KeyError):
            if os.getpgid(int(folder.name)) == group:
                state = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
                found.append(
                    Process(
                        pid=int(folder.name),
                        name=state["Name"].strip().removeprefix("likecase-"),
                        is_worker=b"spawn_main" in (folder / "cmdline").read_bytes(),
                        threads=int(state["Threads"]),
                        handles=len(list((folder / "fd").iterdir())),
                        megabytes=int(state["RssAnon"].split()[0]) / 1024,
                    )
                )
    return found
