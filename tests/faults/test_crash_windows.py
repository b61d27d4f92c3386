"""Moments that are too short for random kills to find, set up by hand."""

import pytest

from likecase.cases import Patient
from likecase.demo import objects, phantoms
from likecase.pipeline import handlers, node
from likecase.pipeline.answering import answerer
from likecase.pipeline.jobs.heartbeat import no_heartbeat
from likecase.search.index import CaseIndex
from likecase.storage import jobs, requests
from tests.faults.rig import drawn, quiet_home
from tests.support.node import admit, ask, cases, eraser, receive, study, teach, work


class Killed(BaseException):
    pass


def die(*_, **__):
    raise Killed


@pytest.fixture
def home(tmp_path):
    home = quiet_home(tmp_path / "home", node={"quiet_seconds": 60})
    teach(home, *drawn(study("TEACHER")))
    return home


def answers(home):
    return home.database.value("SELECT count(*) FROM answers")


def test_a_drawings_image_is_no_second_request_after_a_long_stop(home, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(answerer.Answerer, "_answer_rest", die)
        ask(home, *drawn(study("A")), minutes=0)
    home.clock.advance(3600)
    node.restart_quiet_periods(home.database, 60)
    home.clock.advance(60)
    work(home, minutes=0)
    assert answers(home) == 1


@pytest.mark.parametrize("resent", [0, 1], ids=["image", "drawing"])
def test_the_object_whose_acknowledgement_a_crash_lost_brings_no_second_answer(home, resent):
    request = drawn(study("A"), 1)
    receive(home, request, asks=True)
    home.layout.record_start(home.clock.now())
    work(home, minutes=0)
    teach(home, *drawn(study("NEW"), 2))
    ask(home, request[resent], minutes=0)
    work(home)
    assert answers(home) == 1


def test_a_study_is_not_quiet_while_the_rest_of_it_lies_in_the_inbox(home):
    hers = study("A")
    receive(home, [drawn(hers)[0], drawn(hers, 1)[0]], asks=True)
    admit(home, home.inbox.names()[:1])
    home.clock.advance(60)
    job = jobs.earliest(home.database, "answer")
    assert handlers.run_job(home, no_heartbeat, job.subject).parked is False
    work(home)
    assert answers(home) == len({ask.answer for ask in requests.of_study(home.database, job.subject)}) == 1


def test_admitting_a_request_again_opens_no_second_one(home, monkeypatch):
    receive(home, drawn(study("A")), asks=True)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(home, "audit", die)
        work(home)
    work(home)
    assert (
        answers(home),
        len(home.database.run("SELECT * FROM asks")),
        len(list(home.layout.instances.iterdir())),
    ) == (1, 2, 4)


def test_an_erasure_that_is_cut_short_leaves_her_in_no_answer_and_no_lasting_model(home, monkeypatch):
    teach(home, *objects.ct_series(study("TEACHER"), phantoms.chest(0)[0]))
    home.engine.exams.train()
    ask(home, *drawn(study("A")))
    erase = CaseIndex.erase

    def erase_and_die(index, *arguments):
        removed = erase(index, *arguments)
        return die() if index.kind == "exams" else removed

    monkeypatch.setattr(CaseIndex, "erase", erase_and_die)
    with pytest.raises(Killed):
        eraser(home).erase_patient(Patient("TEACHER"), "tester")
    assert cases(home) == cases(home, "exams") == list(home.layout.answers.iterdir()) == []
    assert home.engine.exams.needs_training()
