"""A home that an earlier release wrote stays readable, and one from a later release is left alone."""

import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import lmdb
import pytest

from likecase.demo import objects, phantoms
from likecase.errors import StorageError
from likecase.library import migrations as library_migrations
from likecase.pipeline.answering import delivery
from likecase.pipeline.home import Home
from likecase.pipeline.jobs.heartbeat import no_heartbeat
from likecase.pipeline.learning import retraining
from likecase.storage import migrations
from tests.faults.rig import drawn, quiet_home
from tests.support.node import ask, cases, list_text, study, work
from tests.support.operations import verify
from tests.support.peers import stand_in_pacs


def unpacked(folder, version=1):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "home"


def references(home, kind):
    with home.engine.indexes[kind].transaction() as transaction:
        return {record.reference: record.case.patient.id for record in transaction.records()}


def patients_shown(home, kind, answer):
    return {patient for reference, patient in references(home, kind).items() if reference in list_text(answer)}


def schema(home):
    """Each table's columns, indexes and triggers, however their statements were spaced or commented."""
    statements = home.database.column("SELECT sql FROM sqlite_master WHERE sql NOT NULL")
    return sorted(re.sub(r'--.*|[\s"]', "", statement) for statement in statements)


@pytest.mark.parametrize("version", range(1, library_migrations.FORMAT_VERSION + 1))
def test_a_home_of_each_format_is_opened_verified_retrained_and_searched(tmp_path, version):
    home = quiet_home(unpacked(tmp_path, version))
    assert schema(home) == schema(quiet_home(tmp_path / "new"))
    now = home.status.summary()
    assert (now["regions"]["mass"], now["regions"]["normal"], now["exams"]["with_report"]) == (3, 3, 2)
    assert (now["answers"], now["generations"]) == (
        1,
        {"regions": version, "exams": version, "nodules": 2 * (version > 1)},
    )
    assert now["nodules"]["cases"] == (version > 1)
    # Another encoder or terminology is no other format: the node then trains by itself, as here.
    assert [fault for fault in verify(home) if "await training" not in fault] == []
    before = references(home, "regions")
    for kind, index in home.engine.indexes.items():
        retraining.train(home.engine, home.pool, kind, no_heartbeat)
        index.train()
    assert (verify(home), references(home, "regions")) == ([], before)

    work(home)
    with stand_in_pacs(home.settings.peers[0].port) as pacs:
        delivery.deliver(home.database, home.settings, home.settings.peers[0])
    assert [one.PatientID for one in pacs.stored] == ["ASKER"]
    assert (len(cases(home)), home.status.pending()) == (7, 0)
    assert patients_shown(home, "regions", ask(home, *drawn(study("P0"), 4))) == {"P1", "P2", "WAITING"}
    series = objects.ct_series(study("NEW"), phantoms.chest(1)[0])
    # The slice that the nodule was drawn on is an exam too.
    assert patients_shown(home, "exams", ask(home, *series)) == {"P3", "P4", *["PHANTOM-N0"] * (version > 1)}


def newer_store(path):
    with lmdb.open(str(path / "library"), max_dbs=64) as environment, environment.begin(write=True) as transaction:
        transaction.put(b"format", b"%d" % (library_migrations.FORMAT_VERSION + 1))


def newer_ledger(path):
    with closing(sqlite3.connect(path / "ledger.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {migrations.format_version() + 1}")


def newer_ledger_after_a_crash(path):
    with closing(sqlite3.connect(path / "ledger.sqlite")) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA user_version = {migrations.format_version() + 1}")
        crashed = {name: (path / name).read_bytes() for name in ("ledger.sqlite", "ledger.sqlite-wal")}
    for name, content in crashed.items():
        (path / name).write_bytes(content)


@pytest.mark.parametrize("make_newer", [newer_store, newer_ledger, newer_ledger_after_a_crash])
def test_a_newer_format_is_refused_with_every_byte_untouched(tmp_path, make_newer):
    def contents():
        """Without the two files in which LMDB and SQLite note who is reading."""
        files = (file for file in path.rglob("*") if file.name not in ("lock.mdb", "ledger.sqlite-shm"))
        return {file: file.is_file() and file.read_bytes() for file in files}

    make_newer(path := unpacked(tmp_path))
    before = contents()
    with pytest.raises(StorageError, match="upgrade Likecase"):
        Home(path).open()
    assert contents() == before
