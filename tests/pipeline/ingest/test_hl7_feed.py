"""From a message on the HL7 port to the exam that it belongs to."""

import base64
import socket

import pytest

from likecase.demo import objects, phantoms
from likecase.pipeline.ingest.hl7_feed import receiving_hl7
from tests.support.hl7 import acknowledgement, message, obr, obx
from tests.support.node import cases, likecase, make_home, study, teach, work
from tests.support.peers import HOST, free_port


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    """A home with one exam of patient P, and a way to send it her results."""
    home = make_home(tmp_path_factory.mktemp("feed") / "home", hl7={"hosts": [HOST], "port": free_port()})
    teach(home, *objects.ct_series(study("P", accession="A240017"), phantoms.chest(0)[0]))

    def tell(*segments):
        with socket.create_connection((HOST, home.settings.hl7.port), 120) as connection:
            code, _, _ = acknowledgement(connection, message("PID|||P", *segments))
        work(home)
        return code

    with receiving_hl7(home.settings, home.settings.hl7, home.inbox, home.database, print):
        yield home, tell


def order(day, status="F", **fields):
    return obr(status, **{"f18": "A240017", "f22": f"202405{day:02}", **fields})


def reports(home):
    return [exam.report for exam in cases(home, "exams")]


def test_a_report_finds_its_exam_whichever_field_holds_the_accession_number(feed):
    home, tell = feed
    tell(order(1, f18="4711", f3="A240017"), obx("Left effusion."))
    tell(order(2, f18="4711", f3="A240099"), obx("Normal knee."))
    assert reports(home) == ["Left effusion."]


def test_u_makes_the_preliminary_report_final_and_alone_changes_nothing(feed):
    home, tell = feed
    tell(order(3), obx("Emphysema."))
    tell(order(4), obx("", "U"))
    tell(order(5, "P"), obx("Right pneumothorax.", "P"))
    assert reports(home) == ["Emphysema."]
    tell(order(6), obx("", "U"))
    assert reports(home) == ["Right pneumothorax."]


def test_a_huge_text_costs_only_its_own_message_and_status_counts_it(feed):
    home, tell = feed
    assert tell(order(7, f18="KNEE1"), obx(base64.b64encode(bytes(800_000)).decode())) == "AA"
    assert tell(order(7, f18="KNEE2"), obx("word " * 200_000)) == "AE"
    tell(order(8), obx("Cardiomegaly."))
    assert (reports(home), home.status.summary()["failed"]) == (["Cardiomegaly."], 0)
    said = likecase(home.path, "status").stdout
    assert "1 no_text" in said and "1 error" in said
