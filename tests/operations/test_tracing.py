import itertools
import json

import pytest

from likecase.cases import Origin, Patient
from likecase.demo import objects
from likecase.operations import finding, retrying, tracing
from likecase.pipeline.answering import delivery
from likecase.storage import jobs
from tests.support.library import region
from tests.support.node import (
    admit,
    arrive,
    ask,
    encoded,
    eraser,
    expire,
    likecase,
    make_home,
    mammogram,
    receive,
    study,
    teach,
    work,
)
from tests.support.peers import stand_in_pacs


def trace(home, sought):
    (key,) = finding.find(home.database, home.store, sought).study_keys
    with home.layout.lock("serve"):
        return tracing.trace(home.database, home.store, home.settings.node, key)


def outcome(home, sought):
    (one,) = trace(home, sought).outcomes
    return f"{one.state}: {one.text}"


def events(home, sought):
    return [entry.event for entry in trace(home, sought).history]


def deliver(home):
    delivery.deliver(home.database, home.settings, home.settings.peers[0])


def drawn(name, seed=0, **more):
    phantom, image = mammogram(study(name, **more), seed)
    return image, objects.drawing(image, [phantom.mass], "mass")


def test_a_study_that_only_taught_says_what_it_taught_and_that_nothing_was_asked(home):
    image, drawing = drawn("A")
    teach(home, image)
    assert trace(home, "ACC-A").unlearnt
    teach(home, drawing)
    assert events(home, "ACC-A") == ["received", "received", "learnt"]
    assert trace(home, "ACC-A").history[0].text == "Received 1 mammogram from PACS to LIKECASE"
    assert outcome(home, "ACC-A").startswith("not asked")


def test_a_drawing_sent_to_both_titles_shows_the_request_and_what_it_waits_for(home):
    _, drawing = drawn("A")
    receive(home, [drawing])
    receive(home, [drawing], asks=True)
    work(home)
    assert outcome(home, "ACC-A") == "waiting: PACS asked, and the request is waiting for the images that it names"
    assert [entry.text.split()[-1] for entry in trace(home, "ACC-A").history] == ["LIKECASE", "LIKECASE_ASK"]


def test_a_partial_delivery_is_counted_and_retry_and_dismissal_only_add_to_the_history(taught):
    ask(taught, *drawn("A", 100))
    statuses = itertools.chain([0], itertools.repeat(0xA700))
    with stand_in_pacs(taught.settings.peers[0].port, on_store=lambda event: next(statuses)):
        deliver(taught)
        assert outcome(taught, "ACC-A").startswith("waiting") and "1 of 3 delivered" in outcome(taught, "ACC-A")
        taught.clock.advance(73 * 3600)
        deliver(taught)
    (failed,) = taught.status.problems()["failed"]
    assert (failed["progress"], bool(failed["advice"])) == ("1 of 3 delivered", True)
    before = trace(taught, failed["study"][:12]).history
    assert retrying.dismiss(taught.database, failed["id"], "ada") == 1
    assert (
        retrying.dismiss(taught.database) == retrying.retry(taught.database) == taught.status.summary()["failed"] == 0
    )
    *same, added = trace(taught, failed["id"]).history
    assert (same, added.text) == (before, "Dismissed by ada: the delivery to PACS")


def test_a_corrupt_image_fails_again_when_retried_and_can_be_dismissed(home):
    image = drawn("A")[0]
    arrive(home.inbox, encoded(image)[:-5000], image.SOPInstanceUID, Origin("PACS"))
    admit(home)
    before = trace(home, "ACC-A").history
    home.clock.advance(600)
    retrying.retry(home.database)
    admit(home)
    assert trace(home, "ACC-A").history[:2] == before
    assert events(home, "ACC-A") == ["received", "failed", "retried", "failed"]
    assert retrying.dismiss(home.database) == 1
    assert home.status.summary()["failed"] == 0


def test_a_truncated_copy_between_two_sound_ones_leaves_no_failure(home):
    image = drawn("A")[0]
    for content in (encoded(image), encoded(image)[:-5000], encoded(image)):
        arrive(home.inbox, content, image.SOPInstanceUID, Origin("PACS"))
        admit(home)
    assert home.status.summary()["failed"] == 0


def test_trial_mode_is_given_as_the_cause(tmp_path):
    home = make_home(tmp_path / "home", node={"trial": True})
    ask(home, objects.report(study("A"), "There is emphysema."))
    assert outcome(home, "ACC-A").startswith("not sent") and "trial mode" in outcome(home, "ACC-A")


def test_her_erasure_takes_her_history_and_anothers_says_only_that_a_copy_was_erased(taught):
    ask(taught, *drawn("B", 100))
    with stand_in_pacs(taught.settings.peers[0].port):
        deliver(taught)
    shown = taught.store.find_case(trace(taught, "ACC-B").answers[0]["cited"][0])
    eraser(taught).erase_patient(shown.case.patient, "test")
    assert "3 of 3 delivered to PACS. The node's copy was erased" in outcome(taught, "ACC-B")
    assert events(taught, "ACC-B")[-3:] == ["answered", "delivered", "erased"]
    rows = str([tuple(row) for row in taught.database.run("SELECT * FROM history")])
    assert not any(secret in rows for secret in (shown.reference, shown.case.study_uid, repr(shown.case.patient.id)))

    taught.clock.advance(31 * 86_400)
    expire(taught)
    assert not taught.database.run("SELECT 1 FROM history")


def test_a_namesakes_jobs_are_not_on_her_page(home):
    teach(home, drawn("SAME", issuer="NORTH", accession="N1")[0])
    image, drawing = drawn("SAME", 1, issuer="SOUTH", accession="S1")
    receive(home, [image])
    receive(home, [drawing], asks=True)
    admit(home)
    assert sorted(job.what for job in trace(home, "S1").work) == ["answer job", "learn job"]
    assert trace(home, "N1").work == []


def test_a_failed_job_names_its_study_its_time_and_what_to_do(home):
    receive(home, drawn("A"))
    admit(home)
    jobs.settle(home.database, jobs.earliest(home.database, "learn"), jobs.Failure("it broke"))
    (failed,) = json.loads(likecase(home.path, "jobs", "--json").stdout)["failed"]
    assert failed["time"] and failed["advice"]
    printed = likecase(home.path, "trace", failed["study"][:12]).stdout
    assert "Study ACC-A" in printed and "learning has failed: it broke" in printed
    assert "Nothing on record" in likecase(home.path, "trace", "ACC-B", check=False).stderr


@pytest.mark.parametrize("form", ["{}", "case {}", "Case: {}.", "{letters}", " {lower} ", "imported-7", "mrn 12"])
def test_find_takes_a_case_in_any_form(taught, form):
    taught.engine.regions.update([region("imported-7", 1, patient=Patient("MRN 12"))])
    (record,) = taught.store.cases_of("MRN 12")
    sought = form.format(record.reference, letters=record.reference[2:], lower=record.reference.lower())
    assert finding.find(taught.database, taught.store, sought).cases == [record]


def test_find_takes_a_study_in_any_form_and_gives_both_that_share_a_number(home):
    first, second = drawn("A", accession="Shared")[0], drawn("A", 1, accession="SHARED")[0]
    receive(home, [first, second])
    admit(home)
    counts = {"shared": 2, "accession SHARED": 2, "a": 2, first.StudyInstanceUID: 1, second.SOPInstanceUID: 1, "": 0}
    assert {sought: len(finding.find(home.database, home.store, sought).study_keys) for sought in counts} == counts


@pytest.mark.parametrize(("trial", "cause"), [(False, "answers are not being delivered"), (True, "trial mode is on")])
def test_a_retry_says_what_still_stands_in_its_way(home, trial, cause):
    ask(home, objects.report(study("A"), "There is emphysema."))
    home.clock.advance(73 * 3600)
    deliver(home)
    printed = likecase(make_home(home.path, node={"trial": trial}).path, "retry").stdout
    assert "Queued 1 again" in printed and f"But {cause}" in printed
