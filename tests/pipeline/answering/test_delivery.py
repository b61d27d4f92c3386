"""A PACS that is down for days, with the clock in the test's hands."""

import math
import threading

import pytest

from likecase.demo import objects
from likecase.operations import retrying
from likecase.pipeline import retention
from likecase.pipeline.answering import delivery
from likecase.storage.deliveries import queued_for
from tests.faults.rig import quiet_home
from tests.support.node import ask, study
from tests.support.peers import stand_in_pacs


@pytest.fixture
def home(tmp_path):
    return quiet_home(tmp_path / "home", limits={"delivery_hours": 2})


def deliver_to_the_end(home):
    """The waits between the tries."""
    waits = []
    while home.status.pending():
        assert len(waits) < 100
        if wait := delivery.deliver(home.database, home.settings, home.settings.peers[0]):
            waits.append(math.ceil(wait))
            home.clock.advance(wait + 0.01)
    return waits


def test_a_delivery_backs_off_fails_and_is_retried_with_the_same_uids(home):
    (answer,) = ask(home, objects.report(study("A"), "A mass."))
    waits = deliver_to_the_end(home)
    assert waits[:11] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert 7200 <= sum(waits) <= 7500
    (failed,) = home.status.problems()["failed"]
    assert "cannot reach PACS" in failed["reason"]

    offered = []

    def refuse_twice(event):
        offered.append(event.request.AffectedSOPInstanceUID)
        return 0xA700 if len(offered) < 3 else 0

    assert retrying.retry(home.database, failed["id"]) == 1
    with stand_in_pacs(home.settings.peers[0].port, on_store=refuse_twice):
        assert deliver_to_the_end(home) == [1, 2]
    assert offered == [answer.SOPInstanceUID] * 3
    assert home.status.summary()["failed"] == 0


def test_each_object_keeps_its_own_reason_and_one_that_hangs_the_pacs_holds_back_no_other(tmp_path):
    home, done = quiet_home(tmp_path / "home", limits={"idle_seconds": 2}), threading.Event()
    for name in "ABC":
        ask(home, objects.report(study(name), "A mass."))

    def on_store(event):
        return {"A": lambda: done.wait(60) and 0xC000, "B": lambda: 0xA700, "C": lambda: 0}[event.dataset.PatientID]()

    with stand_in_pacs(home.settings.peers[0].port, on_store=on_store) as pacs:
        for _ in range(2):
            delivery.deliver(home.database, home.settings, home.settings.peers[0])
            home.clock.advance(10)
        done.set()
    assert [one.PatientID for one in pacs.stored] == ["C"]
    assert {one.reason.partition("PACS did not store it: ")[2] for one in queued_for(home.database, "PACS", 9)} == {
        "it did not answer in time",
        "status A700 for Comprehensive SR Storage",
    }


def test_an_unforeseen_error_in_sending_also_ends_in_the_failed_state(home, monkeypatch):
    ask(home, objects.report(study("A"), "A mass."))
    monkeypatch.setattr(delivery, "send", lambda *_: {}["Zebedee"])
    deliver_to_the_end(home)
    (failed,) = home.status.problems()["failed"]
    assert failed["reason"] == "an unforeseen KeyError occurred; the log shows where"


def test_retention_spares_an_answer_that_is_still_to_be_delivered(home):
    ask(home, objects.report(study("A"), "A mass."))
    home.clock.advance(31 * 86_400)
    retention.expire(home.database, home.store, home.settings.node.retention_days)
    with stand_in_pacs(home.settings.peers[0].port) as pacs:
        delivery.deliver(home.database, home.settings, home.settings.peers[0])
    retention.expire(home.database, home.store, home.settings.node.retention_days)
    assert (len(pacs.stored), list(home.layout.answers.iterdir())) == (1, [])
