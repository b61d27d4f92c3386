"""The console's parts, without a running node."""

import os
import resource

from likecase.cases import Merge, Patient
from likecase.console import studies
from likecase.console.sandbox import Sandbox
from likecase.demo import objects
from likecase.pipeline import identities
from tests.support.node import ask, make_home, study


def chatter(home):
    os.write(2, b"a decoder quotes Zebedee\n")
    return resource.getrlimit(resource.RLIMIT_CORE)


def test_the_sandbox_lets_out_neither_a_decoders_words_nor_a_core_dump(tmp_path, capfd):
    sandbox = Sandbox(make_home(tmp_path / "home"))
    try:
        assert sandbox.call(chatter) == (0, 0)
    finally:
        sandbox.close()
    assert "Zebedee" not in capfd.readouterr().err


def test_a_study_keeps_its_answers_when_its_patient_is_merged(tmp_path):
    home, hers = make_home(tmp_path / "home"), study("OLD")
    ask(home, objects.report(hers, "There is emphysema."))
    identities.merge(home.ledger, Merge(Patient("OLD"), Patient("NEW")))
    story = studies.story(home, "tester", studies.key_of(home, hers.uid, "NEW"))
    assert (story.patient.id, len(story.answers)) == ("NEW", 1)
