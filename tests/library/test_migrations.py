"""The library's migration runner."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import lmdb
import pytest

from likecase.errors import StorageError
from likecase.library.migrations import migrate


def opened(folder):
    return lmdb.open(str(folder), max_dbs=8)


def first_format(folder):
    with opened(folder) as environment:
        migrate(environment, [])
        for kind in (b"toys", b"other.toys"):
            with environment.begin(write=True, db=environment.open_db(kind + b".records")) as transaction:
                transaction.put(b"key", b"1")
    return folder


def contents(folder):
    """The format, and the one value of each kind."""
    with opened(folder) as environment:
        tables = [environment.open_db(kind + b".records") for kind in (b"toys", b"other.toys")]
        with environment.begin() as transaction:
            return int(transaction.get(b"format")), *(transaction.get(b"key", db=table) for table in tables)


def appending(suffix):
    def step(kinds):
        for tables in kinds.values():
            tables["records"].put(b"key", bytes(tables["records"].get(b"key")) + suffix)

    return step


STEPS = [appending(b"2"), appending(b"3")]


def test_each_missing_step_runs_once_and_in_order_however_many_open_the_library(tmp_path):
    with opened(first_format(tmp_path)) as environment, ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: migrate(environment, STEPS), range(8)))
    assert contents(tmp_path) == (3, b"123", b"123")


def test_a_new_library_has_the_latest_format_without_any_step(tmp_path):
    with opened(tmp_path) as environment:
        migrate(environment, [pytest.fail, pytest.fail])
    assert contents(tmp_path) == (3, None, None)


def killed_in_the_second_step(folder):
    def step(kinds):
        STEPS[1](kinds)
        os.kill(os.getpid(), signal.SIGKILL)

    migrate(opened(folder), [STEPS[0], step])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_in_mid_step_leaves_the_format_before_it_and_the_next_run_goes_on(tmp_path):
    process = get_context("fork").Process(target=killed_in_the_second_step, args=(first_format(tmp_path),))
    process.start()
    process.join()
    assert (process.exitcode, contents(tmp_path)) == (-signal.SIGKILL, (2, b"12", b"12"))
    with opened(tmp_path) as environment:
        migrate(environment, STEPS)
    assert contents(tmp_path) == (3, b"123", b"123")


def test_a_newer_format_is_refused_with_both_versions_named(tmp_path):
    with opened(first_format(tmp_path)) as environment:
        migrate(environment, STEPS)
        with pytest.raises(StorageError, match="format version 3 and this release reads 2: upgrade Likecase"):
            migrate(environment, STEPS[:1])
    assert contents(tmp_path) == (3, b"123", b"123")
