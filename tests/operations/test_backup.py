"""A backup shows one moment and leaves nothing half written. A restore is all or nothing."""

import shutil
import signal
import sqlite3
import threading

import pytest

from likecase.cases import Patient
from likecase.errors import StorageError
from likecase.operations.backup import back_up, restore
from likecase.operations.verifying import verify
from likecase.pipeline.home import Home
from likecase.storage import instances
from likecase.storage.database import Database
from likecase.storage.layout import Layout
from tests.support import signals
from tests.support.node import admit, cases, eraser, labelled_studies, make_home, receive, teach, work


def signalled(number, steps, home, *arguments):
    """Runs the command line, which gets a signal just before its n-th rename or copy of a file."""
    return signals.signalled(
        number, steps, ["os.rename", "shutil.copyfile"], signals.command, "--home", home, *arguments
    )


@pytest.fixture
def backup(home, tmp_path):
    teach(home, *labelled_studies(1))
    back_up(home.database, home.store, tmp_path / "backup")
    return tmp_path / "backup"


def state(home):
    summary = home.status.summary()
    return summary["cases"], summary["instances"], len(list(home.layout.instances.iterdir()))


@pytest.mark.parametrize(
    ("number", "opened"), [(signal.SIGTERM, False), (signal.SIGKILL, False), (signal.SIGKILL, True)]
)
def test_a_restore_cut_short_at_any_step_gives_all_or_nothing_and_can_be_run_again(
    home, backup, tmp_path, number, opened
):
    outcomes = set()
    for steps in range(0, 40, 2 if opened else 4):
        path = tmp_path / f"new{steps}"
        if opened:
            make_home(path).database.close()
        else:
            path.mkdir()
            shutil.copy(home.layout.settings, path)
        settings = (path / "likecase.toml").read_text()
        if not signalled(number, steps, path, "restore", backup):
            break
        assert number == signal.SIGKILL or not list(path.glob("*.partial-*"))
        outcomes.add(found := state(Home(path)))
        if found == (0, 0, 0):
            restore(backup, Layout(path))
        assert state(Home(path)) == state(home)
        assert (path / "likecase.toml").read_text() == settings
        assert not [entry for entry in path.glob("restore.*") if entry.is_dir()]
    assert outcomes == {(0, 0, 0), state(home)}


def test_a_restore_into_a_new_folder_that_was_killed_is_simply_run_again(home, backup, tmp_path):
    for steps in range(0, 40, 3):
        if not signalled(signal.SIGKILL, steps, path := tmp_path / f"new{steps}", "restore", backup):
            break
        restore(backup, Layout(path))
        assert cases(Home(path)) == cases(home)
    assert steps > 8


def test_a_restore_never_replaces_data(home, backup):
    with pytest.raises(StorageError, match="already holds data"):
        restore(backup, home.layout)


def test_a_terminated_backup_leaves_nothing_and_the_next_clears_what_a_killed_one_left(home, backup, tmp_path):
    (others := tmp_path / "all" / "notes.partial-abcdefgh").mkdir(parents=True)
    (others / "notes.txt").touch()
    assert signalled(signal.SIGTERM, 2, home.path, "backup", tmp_path / "all" / "monday")
    assert list(others.parent.iterdir()) == [others]
    assert signalled(signal.SIGKILL, 2, home.path, "backup", tmp_path / "all" / "tuesday")
    assert list(others.parent.glob("tuesday.partial-*"))
    back_up(home.database, home.store, tmp_path / "all" / "wednesday")
    assert {path.name for path in others.parent.iterdir()} == {others.name, "wednesday"}


def back_up_amid(home, target, monkeypatch, action, seconds):
    """Starts `action` before the database is copied, and gives it so many seconds. Returns the backup as a home."""
    thread, copy = threading.Thread(target=action), Database.copy

    def copy_later(database, path):
        thread.start()
        thread.join(seconds)
        copy(database, path)

    monkeypatch.setattr(Database, "copy", copy_later)
    back_up(home.database, home.store, target)
    thread.join()
    return Home(target)


def test_a_backup_amid_learning_has_no_case_without_evidence_and_loses_no_work(home, tmp_path, monkeypatch):
    receive(home, labelled_studies(1))
    admit(home)
    copy = back_up_amid(home, tmp_path / "backup", monkeypatch, lambda: teach(home, *labelled_studies(1, 1)), 600)
    assert cases(copy) == [] and not instances.of_patient(copy.database, "P1")
    copy.clock = copy.database.clock = home.clock
    work(copy)
    assert cases(copy) == [case for case in cases(home) if case.patient.id == "P0"] != []


def test_a_backup_amid_an_erasure_has_all_of_her(home, tmp_path, monkeypatch):
    teach(home, *labelled_studies(1))
    before = state(home)
    erase = lambda: eraser(home).erase_patient(Patient("P0"), "tester")  # noqa: E731
    copy = back_up_amid(home, tmp_path / "backup", monkeypatch, erase, 0.5)
    assert state(copy) == before and state(home) == (0, 0, 0)
    assert not verify(copy.database, copy.engine)


def test_a_sqlite_that_is_too_old_is_named(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.26.0")
    with pytest.raises(StorageError, match=r"SQLite 3\.26\.0, and Likecase needs 3\.34"):
        Home(home.path).open()
