"""What was received never changes, and neither a question nor a damaged copy displaces what taught."""

import copy

import pytest
from pydicom import dcmread
from pydicom.encaps import encapsulate
from pydicom.uid import JPEG2000Lossless

from likecase.cases import Origin
from likecase.demo import objects, phantoms
from likecase.operations.retrying import retry
from likecase.pipeline.answering import delivery
from likecase.pipeline.answering.building import AnswerBuilder
from likecase.storage import instances, receipts
from tests.faults.rig import drawn
from tests.support.hospital import audit_log
from tests.support.node import (
    admit,
    arrive,
    ask,
    cases,
    encoded,
    list_text,
    make_home,
    receive,
    records,
    study,
    teach,
    work,
)
from tests.support.peers import HOST


def copy_with(image, fault):
    other = copy.deepcopy(image)
    if fault == "other pixels":
        other.PixelData = image.pixel_array[::-1].tobytes()
    elif fault == "header only":
        del other.PixelData
    elif fault == "undecodable":
        other.file_meta.TransferSyntaxUID = JPEG2000Lossless
        other.PixelData, other["PixelData"].VR = encapsulate([b"\xff\x4f\xff\x51" + bytes(60)]), "OB"
    elif fault == "another patient":
        other.PatientID = "STRANGER"
    return encoded(other)[: -100 if fault == "truncated" else None]


def send_copy(home, image, fault, *, asks):
    arrive(home.inbox, copy_with(image, fault), image.SOPInstanceUID, Origin("PACS", asks))


@pytest.mark.parametrize("asks", [True, False], ids=["asked again", "taught again"])
def test_a_resend_while_a_drawing_is_being_answered_takes_no_file_away(home, monkeypatch, asks):
    image, drawing = drawn(study("A"))
    build = AnswerBuilder.build

    def build_amid_resends(*arguments):
        monkeypatch.undo()
        receive(home, [image, drawing], asks=asks)
        send_copy(home, image, "other pixels", asks=asks)
        admit(home)
        return build(*arguments)

    monkeypatch.setattr(AnswerBuilder, "build", build_amid_resends)
    assert len(ask(home, image, drawing)) == 3


@pytest.mark.parametrize(
    ("fault", "asks"),
    [
        (fault, asks)
        for fault in ("header only", "undecodable", "truncated", "another patient")
        for asks in (True, False)
    ]
    + [("other pixels", True)],
)
def test_a_copy_that_asks_or_is_damaged_changes_no_case(home, fault, asks):
    image, drawing = drawn(study("A"))
    teach(home, image, drawing)
    before = records(home)
    send_copy(home, image, fault, asks=asks)
    ask(home, drawing)
    teach(home, drawing)
    assert records(home) == before != []


def test_an_image_that_only_asked_gives_no_case_until_it_is_routed(home):
    image, drawing = drawn(study("A"))
    chest = study("A", accession="CT")
    series = objects.ct_series(chest, phantoms.chest(0)[0])
    ask(home, image, *series)
    teach(home, drawing, objects.report(chest, "There is emphysema."))
    assert cases(home) == cases(home, "exams") == []
    teach(home, image)
    assert len(cases(home)) == 1


def test_a_question_under_a_uid_does_not_keep_out_the_object_that_teaches(home):
    image, drawing = drawn(study("A"))
    send_copy(home, image, "another patient", asks=True)
    teach(home, image, drawing)
    assert [case.patient.id for case in cases(home)] == ["A"]


def test_a_rejection_note_that_only_asks_withdraws_no_case(home):
    hers = study("A")
    image, drawing = drawn(hers)
    teach(home, image, drawing)
    ask(home, objects.selection(hers, [image], objects.REJECTED_FOR_QUALITY))
    teach(home, drawing)
    assert len(cases(home)) == 1


def test_one_content_is_one_file_with_a_receipt_for_each_arrival(home):
    image = drawn(study("A"))[0]
    teach(home, image, image)
    receive(home, [image], asks=True, peer="VIEWER")
    admit(home)
    (stored,) = instances.of_patient(home.database, "A")
    came = [(one.peer, bool(one.asks)) for one in receipts.of_version(home.database, stored.version)]
    assert came == [("PACS", False), ("PACS", False), ("VIEWER", True)]
    assert list(home.layout.instances.iterdir()) == [stored.path]


def test_a_damaged_copy_counts_as_failed_until_a_sound_one_follows_and_a_retry_adds_no_history(home):
    image = drawn(study("A"))[0]
    teach(home, image)
    send_copy(home, image, "truncated", asks=True)
    work(home)
    history = len(audit_log(home)), home.database.run("SELECT * FROM receipts")
    assert retry(home.database) == 1
    work(home)
    assert (len(audit_log(home)), home.database.run("SELECT * FROM receipts")) == history
    assert home.status.summary()["failed"] == 1
    teach(home, image)
    assert [home.status.summary()[key] for key in ("failed", "instances")] == [0, 1]


def test_the_nodes_own_output_is_not_kept_when_it_is_routed_back(home):
    answer = ask(home, *drawn(study("A")))
    teach(home, *answer)
    assert sorted(dcmread(path).Modality for path in home.layout.instances.iterdir()) == ["MG", "SR"]


def test_a_request_whose_file_has_gone_counts_as_failed(home):
    receive(home, [objects.report(study("A"), "There is emphysema.")], asks=True)
    admit(home)
    home.database.run("UPDATE instances SET file = ''")
    assert ask(home) == []
    assert "send it again" in home.status.problems()["failed"][0]["reason"]


def test_an_answer_with_nowhere_to_go_counts_as_failed(tmp_path):
    home = make_home(tmp_path / "home", peers=[{"ae_title": "PACS", "host": HOST}])
    assert "Decision support" in list_text(ask(home, objects.report(study("A"), "There is emphysema.")))
    delivery.fail_unreachable(home.database, home.settings)
    assert [home.status.summary()[key] for key in ("failed", "pending")] == [1, 0]


def test_a_drawing_sent_with_an_undecodable_copy_is_answered_from_the_sound_one(home):
    image, drawing = drawn(study("A"))
    teach(home, image)
    send_copy(home, image, "undecodable", asks=True)
    assert len(ask(home, drawing)) == 3
