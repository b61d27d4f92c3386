"""`Store.scrub` leaves no byte of a removed record, while other processes go on, and wherever it is killed."""

import os
import random
import shutil
import signal
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from likecase.errors import StorageError
from likecase.library import files
from likecase.library.store import open_store
from likecase.library.tables import TABLE_NAMES
from tests.support.signals import signalled

SIZES = (0, 30, 300, 1900, 2100, 4000, 9000, 70_000)
"""Values within a page, on one overflow page, and on many."""
ROUNDS = int(os.environ.get("LIKECASE_TEST_SCRUBS", "6"))


class Schema:
    def __init__(self, name):
        self.name = name


def library(folder, kinds=("things",)):
    return open_store(folder, map(Schema, kinds))


def item(owner, number):
    """A table, a key and a value. Both bear the owner's mark all through."""
    chance, mark = random.Random(f"{owner}/{number}"), b"<%s>" % owner.encode()
    value = (mark * 20_000)[: chance.choice(SIZES) + chance.randrange(9)]
    return chance.choice(TABLE_NAMES[1:]), chance.randbytes(2) + mark * 3 + b"%d" % number, value


def write(store, owner, numbers, *, delete=False):
    with store.transaction("things", write=True) as cases:
        for table, key, value in (item(owner, number) for number in numbers):
            cases.tables[table].delete(key) if delete else cases.tables[table].put(key, value)


def items(cases):
    return {(name, key, bytes(value)) for name, table in cases.tables.items() for key, value in table.scan()}


def contents(store):
    with store.transaction("things") as cases:
        return items(cases)


def marks_in(folder):
    # Another process searches, as closing LMDB's lock file would drop this one's locks on it.
    return subprocess.run(["grep", "-rlaF", "<gone", folder], capture_output=True).stdout.split()


def keep_working(folder, name):
    """Reads and writes among the others' records until told to stop. Returns what it should have left there."""
    store, number = library(folder), 0
    while number < 20 or not (folder.parent / "stop").exists():
        write(store, name, [number])
        write(store, name, [number - 10], delete=True)
        (folder.parent / name).touch()
        number += 1
        left = {item(name, kept) for kept in range(max(number - 10, 0), number)}
        with store.transaction("things") as cases:
            assert all(cases.tables[table].get(key) == value for table, key, value in left)
    return left


def test_no_removed_byte_is_left_or_comes_back_while_other_processes_write_and_none_of_theirs_is_lost(tmp_path):
    store = library(folder := tmp_path / "library")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        others = [pool.submit(keep_working, folder, name) for name in "AB"]
        try:
            while not all((tmp_path / name).exists() or other.done() for name, other in zip("AB", others, strict=True)):
                write(store, "kept", [0])
            for turn in range(ROUNDS):
                for first in range(0, 200, 20):
                    write(store, f"gone{turn}", range(first, first + 20))
                    write(store, "kept", [first])
                write(store, f"gone{turn}", range(200), delete=True)
                assert marks_in(folder)
                store.scrub()
                assert not marks_in(folder)
        finally:
            (tmp_path / "stop").touch()
        theirs = set().union(*(other.result() for other in others))
    assert not marks_in(folder)
    assert contents(store) == theirs | {item("kept", number) for number in range(0, 200, 20)}


@pytest.fixture
def store(tmp_path):
    """A library with some records, from which others were removed."""
    store = library(tmp_path / "library")
    write(store, "gone0", range(60))
    write(store, "kept", range(60))
    write(store, "gone0", range(60), delete=True)
    return store


def scrub(folder):
    library(folder).scrub()


def test_a_scrub_killed_at_any_step_loses_nothing_for_those_who_have_the_library_open(store):
    expected, calls = contents(store), ["os.rename", "os.unlink", "os.fsync"]
    for steps in range(40):
        with store.transaction("things") as before:
            exit_code = signalled(signal.SIGKILL, steps, calls, scrub, store.folder)
            assert contents(store) == expected
            write(store, "kept", [100 + steps])
            assert items(before) == expected
        expected.add(item("kept", 100 + steps))
        if exit_code != -signal.SIGKILL:
            break
    assert steps > 6 and exit_code == 0
    assert contents(store) == expected
    assert not marks_in(store.folder)
    assert not [path for path in store.folder.iterdir() if path.is_dir()]


def test_what_is_written_and_removed_during_the_copy_is_carried_over(store, monkeypatch):
    settled = files.settled

    def write_first(folder):
        monkeypatch.undo()
        write(store, "kept", range(30), delete=True)
        write(store, "late", range(30))
        with store.transaction("things", write=True) as cases:
            cases.tables[item("kept", 40)[0]].put(item("kept", 40)[1], b"changed")
        expected.update(contents(store))
        return settled(folder)

    expected = set()
    monkeypatch.setattr(files, "settled", write_first)
    store.scrub()
    assert contents(store) == expected != set()


def test_the_replaced_file_takes_no_room_while_an_idle_process_keeps_it_open(store):
    with (store.folder / "data.mdb").open("rb") as old:
        store.scrub()
        assert b"<gone0>" not in (rest := old.read()) and len(rest) < 200_000


def test_the_cases_of_a_kind_that_is_not_installed_stay(tmp_path):
    write(library(tmp_path), "kept", range(9))
    library(tmp_path, ["others"]).scrub()
    assert contents(library(tmp_path)) == {item("kept", number) for number in range(9)}


def test_a_copy_has_no_removed_byte_and_a_temporary_one_goes_with_the_next_scrub(store):
    with store.temporary_copy() as folder:
        copy = library(folder)
        assert contents(copy) == contents(store) and not marks_in(folder)
        store.scrub()
        assert not folder.exists()
        with pytest.raises(StorageError, match="was deleted"):
            contents(copy)


def test_a_scrub_without_room_for_its_copy_says_so(store, monkeypatch):
    usage = shutil.disk_usage(store.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000))
    with pytest.raises(StorageError, match="MB of free disk"):
        store.scrub()
