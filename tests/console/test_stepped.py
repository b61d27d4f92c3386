"""The console's parts, without a running node."""

import os
import resource

from likecase.cases import Merge, Patient
from likecase.console import studies
from likecase.demo import objects
from likecase.pipeline.handlers import home_worker
from likecase.storage import identities
from likecase.storage.studies import key_of
from tests.support.node import ask, make_home, study


def chatter(home, heartbeat):
    os.write(2, b"a decoder quotes Zebedee\n")
    return resource.getrlimit(resource.RLIMIT_CORE)


def test_the_worker_lets_out_neither_a_decoders_words_nor_a_core_dump(tmp_path, capfd):
    worker = home_worker(make_home(tmp_path / "home"), "console")
    try:
        assert worker.call(chatter) == (0, 0)
    finally:
        worker.close()
    assert "Zebedee" not in capfd.readouterr().err


def test_a_study_keeps_its_answers_when_its_patient_is_merged(tmp_path):
    home, hers = make_home(tmp_path / "home"), study("OLD")
    ask(home, objects.report(hers, "There is emphysema."))
    identities.merge(home.database, Merge(Patient("OLD"), Patient("NEW")))
    history = studies.StudyBrowser(home.database, home.store, home.settings.console, home.audit, "tester").history(
        key_of(home.database, hers.uid, "NEW")
    )
    assert (history.patient.id, len(history.answers)) == ("NEW", 1)
