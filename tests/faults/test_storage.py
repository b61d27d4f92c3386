"""A full disk, and a full map."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from likecase.cases import Origin, Patient
from likecase.errors import StorageError
from likecase.kinds.registry import open_library
from likecase.pipeline.node import serving
from likecase.storage import disk
from likecase.storage.digests import digest
from likecase.storage.inbox import Arrival
from tests.faults.rig import NO_ROOM, PATIENCE, drawn, lists_by_study, quiet_home, send
from tests.support.library import region
from tests.support.network import receiving
from tests.support.node import await_idle, cases, encoded, eraser, study, work
from tests.support.operations import verify
from tests.support.peers import wait_until

pytestmark = pytest.mark.timeout(3600)

PACS = Origin("PACS")


@pytest.fixture
def filled(tmp_path, monkeypatch):
    """`with filled(bytes left)`, for the folder `disk`: a small tmpfs or, where none can be mounted, a pretence."""
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", folder]
    mounted = subprocess.run(mount, capture_output=True).returncode == 0

    @contextmanager
    def really(left):
        with (folder / "ballast").open("wb", 0) as ballast, suppress(OSError):
            while shutil.disk_usage(folder).free > left:
                ballast.write(bytes(1 << 16))
        yield
        (folder / "ballast").unlink()

    def no_space(path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextmanager
    def in_pretence(left):
        usage = shutil.disk_usage(folder)._replace(free=left)
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda path: usage)
            patch.setattr(disk, "sync", disk.sync if left else no_space)
            yield

    yield really if mounted else in_pretence
    if mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_refuses_in_time_and_the_node_recovers_without_a_restart(tmp_path, filled, pacs, caplog):
    home, asker = quiet_home(tmp_path / "disk" / "home", pacs.port, node={"quiet_seconds": 3000}), study("ASKER")
    image, question = drawn(asker)
    with serving(home):
        assert send(home, *drawn(study("A"))) + send(home, question, asks=True) == [0, 0, 0]
        wait_until(lambda: not home.inbox.names(), PATIENCE)
        with filled(5 << 20):
            assert send(home, image) == [NO_ROOM]

        # Something else takes the reserve too, while there is an object to admit, to learn from and to answer.
        (late := home.path / "late.dcm").write_bytes(encoded(image))
        (home.path / "audit.log").rename(home.path / "audit.log.1")
        with filled(0):
            late.rename(home.inbox.folder / Arrival(time.time_ns(), digest(image.SOPInstanceUID), PACS, ".dcm").name)
            assert send(home, *drawn(study("B"))) == [NO_ROOM, NO_ROOM]
            wait_until(lambda: "wait in the inbox" in caplog.text or not home.inbox.names(), PATIENCE)
            assert list(home.layout.scratch.iterdir()) == []

        assert send(home, *drawn(study("B"))) == [0, 0]
        wait_until(lambda: not home.inbox.names(), PATIENCE)
        home.database.run("UPDATE jobs SET due = 0, revision = revision + 1")
        wait_until(lambda: len(cases(home)) == 2 and lists_by_study(pacs), PATIENCE)
        await_idle(home, PATIENCE)

    assert len(lists_by_study(pacs)[asker.uid]) == len(list(home.layout.answers.iterdir())) == 1
    assert home.status.problems()["failed"] == verify(home) == []
    assert all(json.loads(line) for line in (home.path / "audit.log").read_text().splitlines())


def test_a_full_map_refuses_in_time_and_erasing_makes_room(tmp_path):
    (tmp_path / "home").mkdir()
    store = open_library(tmp_path / "home" / "library", map_bytes=4 << 20)
    home, drafts = quiet_home(tmp_path / "home"), (region(f"R{n}", n, patient=Patient(f"P{n % 4}")) for n in range(999))
    with receiving(home.settings, home.inbox):
        assert send(home, *drawn(study("A"))) == [0, 0]
        while store.has_room():
            home.engine.regions.update([next(drafts)])
        assert send(home, *drawn(study("B"))) == [NO_ROOM, NO_ROOM]
        work(home)
        assert Patient("A") in {case.patient for case in cases(home)}

        before = cases(home)
        with pytest.raises(StorageError, match="MAP_FULL"):
            home.engine.regions.update([next(drafts) for _ in range(40)])
        assert cases(home) == before

        eraser(home).erase_patient(Patient("P0"), "tester")
        assert send(home, *drawn(study("B"))) == [0, 0]
    work(home)
    with store.transaction("regions") as transaction:
        assert transaction.by_patient_id("B")


def test_a_process_has_one_handle_and_ids_may_be_longer_than_lmdbs_keys(tmp_path):
    home, long_id = quiet_home(tmp_path / "home"), "7" * 2000
    assert open_library(home.path / "held" / ".." / "library") is home.store
    home.engine.regions.update([region(long_id, 0, patient=Patient(long_id))])
    with home.store.transaction("regions") as transaction:
        assert transaction.by_patient_id(long_id) == [transaction.by_id(long_id)]


def test_a_killed_reader_does_not_make_the_library_grow(tmp_path):
    store = open_library(tmp_path / "library")
    reader = (
        "import os, pathlib, sys; from likecase.kinds.registry import open_library\n"
        "with open_library(pathlib.Path(sys.argv[1])).transaction('exams'): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", reader, store.folder]).returncode == -9
    for _ in range(50):
        with store.transaction("exams", write=True) as exams:
            exams.tables["material"].put(b"key", bytes(100_000))
    assert (store.folder / "data.mdb").stat().st_size < 1_000_000
