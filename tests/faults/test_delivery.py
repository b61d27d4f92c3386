"""A PACS that is down for days, with the clock in the test's hands."""

import time
from types import SimpleNamespace

import pytest

from likecase.demo import objects
from likecase.operations import retrying
from likecase.pipeline import outbox, status, upkeep
from tests.faults.rig import quiet_home
from tests.support.node import ask, study
from tests.support.peers import stand_in_pacs


@pytest.fixture
def home(tmp_path):
    return quiet_home(tmp_path / "home", limits={"delivery_hours": 2})


def deliver_to_the_end(home, monkeypatch):
    """The waits between the tries."""
    clock, waits = time.time(), []
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "time", SimpleNamespace(time=lambda: clock))
        while status.pending(home):
            assert len(waits) < 100
            if wait := outbox.deliver(home, home.settings.peers[0]):
                waits.append(round(wait))
                clock += wait + 0.01
    return waits


def test_a_delivery_backs_off_fails_and_is_retried_with_the_same_uids(home, monkeypatch):
    (answer,) = ask(home, objects.report(study("A"), "A mass."))
    waits = deliver_to_the_end(home, monkeypatch)
    assert waits[:11] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert 7200 <= sum(waits) <= 7500
    (failed,) = status.problems(home)["failed"]
    assert "cannot reach PACS" in failed["reason"]

    offered = []

    def refuse_twice(event):
        offered.append(event.request.AffectedSOPInstanceUID)
        return 0xA700 if len(offered) < 3 else 0

    assert retrying.retry(home, failed["id"]) == 1
    with stand_in_pacs(home.settings.peers[0].port, on_store=refuse_twice):
        assert deliver_to_the_end(home, monkeypatch) == [1, 2]
    assert offered == [answer.SOPInstanceUID] * 3
    assert status.summary(home)["failed"] == 0


def test_an_unforeseen_error_in_sending_also_ends_in_the_failed_state(home, monkeypatch):
    ask(home, objects.report(study("A"), "A mass."))
    monkeypatch.setattr(outbox, "send", lambda *_: {}["Zebedee"])
    deliver_to_the_end(home, monkeypatch)
    (failed,) = status.problems(home)["failed"]
    assert failed["reason"] == "an unforeseen KeyError occurred; the log shows where"


def test_retention_spares_an_answer_that_is_still_to_be_delivered(home):
    ask(home, objects.report(study("A"), "A mass."))
    home.ledger.run("UPDATE answers SET created = 0")
    upkeep.expire(home)
    with stand_in_pacs(home.settings.peers[0].port) as pacs:
        outbox.deliver(home, home.settings.peers[0])
    upkeep.expire(home)
    assert (len(pacs.stored), list(home.answers.iterdir())) == (1, [])
