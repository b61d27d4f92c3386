"""A home of format 1, caught in the middle of its work, migrates whole.

Release 0.1.0 wrote `format-1-busy.tar.xz` from phantoms. Each patient ID in it says what was done to her.
"""

import signal
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
from pydicom import dcmread

from likecase.cases import Patient
from likecase.console.accounts import Accounts
from likecase.demo import objects
from likecase.errors import StorageError
from likecase.pipeline.home import Home
from likecase.storage import instances
from likecase.storage.database import stored_version
from likecase.storage.layout import Layout
from tests.faults.rig import phantom
from tests.support.node import cases, eraser, files_holding, make_home, records, teach, work
from tests.support.operations import verify

KILL_AT_STATEMENT = """
import itertools, os, pathlib, sys
from likecase.clock import Clock
from likecase.storage import database, layout, schema
count, run = itertools.count(), database.Database.run
def run_or_die(*arguments, **named):
    return os.kill(os.getpid(), 9) if next(count) == int(sys.argv[2]) else run(*arguments, **named)
database.Database.run = run_or_die
schema.open_database(layout.Layout(pathlib.Path(sys.argv[1])), Clock())
"""


@pytest.fixture
def busy(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1-busy.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "home"


def opened(path):
    home = make_home(path)
    # The archive's waits are over, and its retention is not, whenever this test runs.
    home.clock.advance(home.database.value("SELECT max(received) FROM instances") - home.clock.now())
    return home


def test_cases_corrections_and_queued_work_survive_a_migration_that_is_killed_again_and_again(busy):
    for statement in (5, 40, 70, 110):
        killed = subprocess.run([sys.executable, "-c", KILL_AT_STATEMENT, busy, str(statement)])
        assert (killed.returncode, stored_version(busy / "ledger.sqlite")) == (-signal.SIGKILL, 1)
    home = opened(busy)
    before = {record.reference for record in records(home)}
    assert [fault for fault in verify(home) if "await training" not in fault] == []
    work(home)
    for patient_id in instances.taught_patient_ids(home.database):
        home.learner().learn(patient_id)
    assert sorted((case.patient.id, case.patient.issuer, case.label, case.pathology) for case in cases(home)) == [
        ("0042", "NORTH", "mass", ""),
        ("0042", "SOUTH", "mass", ""),
        ("ASKED-IMAGE", "", "mass", "malignant"),
        ("DISPLACED", "", "mass", ""),
        ("QUEUED", "", "mass", ""),
        ("RELABELLED", "", "normal", ""),
    ]
    assert before < {record.reference for record in records(home)}
    assert sorted(home.database.column("SELECT patient_id FROM answers")) == ["ASKED-IMAGE", "ASKER", "DISPLACED"]
    assert [row["what"] for row in home.status.problems()["failed"]] == ["object"]
    assert Accounts(home.database).log_in("ada", "a long enough password")


def test_a_case_withdrawn_before_the_migration_stays_out_when_an_older_save_comes(busy):
    home = opened(busy)
    (image,) = (one for one in instances.of_patient(home.database, "WITHDRAWN") if one.instance.kind == "mammogram")
    older = objects.drawing(dcmread(image.path), [replace(phantom(0).mass, x=phantom(0).mass.x + 2)], "mass")
    older.ContentDate = "20200101"
    teach(home, older)
    assert home.store.cases_of("WITHDRAWN") == []


def test_erasure_reaches_what_format_1_kept(busy):
    home = opened(busy)
    (north,) = (record for record in records(home) if record.case.patient.issuer == "NORTH")
    assert files_holding(home, north.reference) != ["audit.log"]
    assert not eraser(home).erase_patient(north.case.patient, "tester").namesakes
    eraser(home).erase_patient(Patient("WITHDRAWN"), "tester")
    assert files_holding(home, north.case.study_uid, "WITHDRAWN") == []
    assert files_holding(home, north.reference) == ["audit.log"]
    assert [record.case.patient.issuer for record in home.store.cases_of("0042")] == ["SOUTH"]


def test_a_home_that_an_earlier_release_is_serving_is_not_migrated(busy):
    before = (busy / "library" / "data.mdb").read_bytes()
    with Layout(busy).lock("serve"), pytest.raises(StorageError, match="stop it"):
        Home(busy).open()
    assert (stored_version(busy / "ledger.sqlite"), (busy / "library" / "data.mdb").read_bytes()) == (1, before)
