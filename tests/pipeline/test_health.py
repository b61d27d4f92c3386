from dataclasses import replace

import pytest

from likecase.cases import Origin
from likecase.demo import objects
from likecase.operations import checks, retrying
from likecase.pipeline import health, watching
from likecase.pipeline.answering import delivery
from likecase.storage import contacts
from tests.support.node import admit, arrive, ask, make_home, receive, study, teach
from tests.support.peers import HOST, stand_in_pacs


def problems(home):
    """Each problem of a running node, as its severity and its detail."""
    with home.layout.lock("serve"):
        return {one.name: f"{one.severity} {one.detail}".strip() for one in home.status.health()}


def report(name="P"):
    return objects.report(study(name), "There is emphysema.")


def deliver(home):
    delivery.deliver(home.database, home.settings, home.settings.peers[0])


def test_a_node_that_is_stopped_or_has_no_peer_is_not_healthy(home):
    assert home.status.summary()["faults"] == ["the DICOM node is not running"]
    assert problems(home) == {}
    home.status = replace(home.status, settings=home.settings.model_copy(update={"peers": ()}))
    assert problems(home) == {"no_peer": "fault"}


def test_an_outage_is_a_fault_for_the_pacs_a_warning_for_a_workstation_and_ends_by_itself(tmp_path, home):
    pacs, station = home.settings.peers[0], {"ae_title": "STATION", "host": HOST, "port": home.settings.node.port}
    watching.watch(home.database, home.settings, pacs)
    since = problems(home)["peer_down"]
    home.clock.advance(3 * 86_400)
    watching.watch(home.database, home.settings, pacs)
    assert problems(home) == {"peer_down": since} and since.startswith("fault PACS, since")

    with stand_in_pacs(pacs.port):
        watching.watch(home.database, home.settings, pacs)
        assert problems(home) == {}
        two = make_home(tmp_path / "two", peers=[{"ae_title": "PACS", "host": HOST, "port": pacs.port}, station])
        for peer in two.settings.peers:
            watching.watch(two.database, two.settings, peer)
    assert problems(two)["peer_down"].startswith("warning STATION")


def test_an_undelivered_answer_warns_then_is_a_fault_and_a_retry_does_not_hide_it(home):
    ask(home, report())
    deliver(home)
    assert problems(home)["undelivered"].startswith("warning 1 for PACS")
    home.clock.advance(health.LATE_SECONDS)
    retrying.retry(home.database)
    assert problems(home)["undelivered"].startswith("fault 1 for PACS")


def test_objects_that_are_not_read_and_requests_that_are_not_answered_become_late(home):
    receive(home, [report()], asks=True)
    assert problems(home) == {}
    home.clock.advance(health.LATE_SECONDS + 1)
    assert list(problems(home)) == ["unread"]
    admit(home)
    home.clock.advance(health.LATE_SECONDS + home.settings.node.wait_seconds + 1)
    assert problems(home) == {"unanswered": "fault 1 waiting"}


@pytest.mark.parametrize("asks", [False, True])
def test_a_pacs_that_routes_nothing_more_has_gone_silent_even_if_it_still_asks(home, asks):
    teach(home, report())
    home.clock.advance(home.settings.node.silence_hours * 3600)
    assert problems(home)["silent"].startswith("warning PACS has sent nothing")
    receive(home, [report("Q")], asks=asks)
    admit(home)
    assert ("silent" in problems(home)) == asks


def test_refusals_are_bounded_and_warn_until_a_restart(home):
    for number in range(2 * contacts.MOST_REFUSALS):
        contacts.record_refusal(home.database, f"Refused {number}")
    assert len(contacts.refusals(home.database)) == contacts.MOST_REFUSALS
    assert problems(home)["refused"].endswith("Refused 99")
    home.layout.record_start(home.clock.now() + 1)
    assert problems(home) == {}


def test_check_tells_of_every_problem_that_status_does(tmp_path):
    with stand_in_pacs(on_store=lambda event: 0xA700) as pacs:
        home = make_home(tmp_path / "home", pacs.port)
        ask(home, report())
        arrive(home.inbox, b"no DICOM", "1.2.3", Origin("PACS"))
        admit(home)
        deliver(home)
        contacts.record_refusal(home.database, "Refused STRANGER")
        said = " ".join(check.detail for check in checks.run_checks(home))
    found = [problem for problem in home.status.health() if problem.name != "stopped"]
    assert {problem.name for problem in found} == {"undelivered", "failed", "refused"}
    assert all(str(problem) in said for problem in found)


def test_the_checklist_ticks_itself_off_and_ends_with_the_first_delivery(home):
    def done():
        return [step["title"] for step in home.status.summary()["checklist"] if step["done"]]

    assert done() == ["List the PACS"]
    with stand_in_pacs(home.settings.peers[0].port), home.layout.lock("serve"):
        watching.watch(home.database, home.settings, home.settings.peers[0])
        assert done()[1:] == ["Start the node", "Reach the PACS"]
        teach(home, objects.report(study("P"), "CT of the chest. There is emphysema of the lungs."))
        ask(home, report("Q"))
        assert {"Receive a study", "Ask"} < set(done())
        deliver(home)
    assert home.status.summary()["checklist"] == []
