"""Doubts wait for a person, and whatever taught nothing says why."""

import json

import cv2
import numpy as np
import pytest

from likecase.cases import Patient
from likecase.demo import objects
from likecase.errors import MissingError
from likecase.operations.reviewing import decide
from likecase.storage import doubts, uses
from tests.support.breast import MALIGNANT, ONE_MASS, Visit, masses, queue, tell
from tests.support.node import eraser, expire, files_holding, json_lines, likecase, make_home, records, teach

TWO_MASSES = "Left breast: there are two oval masses. BI-RADS 4."


def doubtful(home, patient="A"):
    visit = Visit(patient=patient)
    teach(home, visit.image, visit.drawing(), visit.report(TWO_MASSES))
    return visit


def answer(home, doubt_id, accepted):
    decide(home.learner(), home.audit, doubt_id, accepted, "tester")


def test_a_doubt_has_its_picture_and_sentence_and_stays_one_when_the_drawing_is_saved_again(home):
    visit = doubtful(home)
    (first,) = queue(home)
    teach(home, visit.drawing(shift=2))
    assert [(one.id, one.doubt.sentence) for one in queue(home)] == [(first.id, first.doubt.sentence)]
    assert "two oval masses" in first.doubt.sentence
    picture = cv2.imdecode(np.frombuffer(doubts.picture(home.database, first.id), np.uint8), cv2.IMREAD_COLOR)
    assert picture.shape == (512, 512 + 384, 3) and np.ptp(picture, axis=2).max() > 100


@pytest.mark.parametrize("accepted", [True, False])
def test_a_decision_outlasts_new_saves_new_reports_and_retention_until_it_is_changed(home, accepted):
    visit = doubtful(home)
    answer(home, doubt_id := queue(home)[0].id, accepted)
    teach(home, visit.drawing(shift=2))
    expire(home)
    teach(home, visit.image, visit.drawing(shift=1), visit.report(TWO_MASSES if accepted else ONE_MASS))
    assert (len(masses(home)), queue(home)) == (accepted, [])
    answer(home, doubt_id, not accepted)
    assert len(masses(home)) == (not accepted)


def test_a_doubt_leaves_the_queue_when_later_evidence_settles_it(home):
    visit = doubtful(home)
    (doubt,) = queue(home)
    teach(home, visit.drawing("mass"))
    assert queue(home) == []
    with pytest.raises(MissingError, match="settled"):
        answer(home, doubt.id, True)


@pytest.mark.parametrize("most", [0, 2])
def test_the_queue_is_bounded_and_retention_empties_it(tmp_path, most):
    home = make_home(tmp_path / "home", node={"review_queue": most})
    for patient in "ABC":
        doubtful(home, patient)
    assert home.status.summary()["review"] == most
    expire(home)
    assert queue(home) == []


@pytest.mark.parametrize("decided", [False, True])
def test_doubts_and_decisions_are_erased_with_the_patient(home, decided):
    doubtful(home, "B")
    visit = doubtful(home, "ZEBEDEE")
    if decided:
        answer(home, queue(home)[1].id, False)
    eraser(home).erase_patient(Patient("ZEBEDEE"), "tester")
    assert files_holding(home, "ZEBEDEE", visit.image.SOPInstanceUID) == []
    assert [one.doubt.patient.id for one in queue(home)] == ["B"]


@pytest.mark.parametrize("by_study", [False, True])
def test_a_decision_is_erased_when_retention_has_left_nothing_else_of_her(home, by_study):
    visit = doubtful(home, "ZEBEDEE")
    answer(home, queue(home)[0].id, False)
    expire(home)
    if by_study:
        assert eraser(home).erase_study(visit.study.uid, "tester").found
    else:
        assert eraser(home).erase_patient(Patient("ZEBEDEE"), "tester").found
    assert files_holding(home, "ZEBEDEE", visit.study.uid, visit.image.SOPInstanceUID) == []


def test_a_decision_on_a_biopsy_keeps_nothing_of_its_erased_study(home):
    visit, later = Visit(), Visit("20240201")
    report = later.report("Pathology report. Breast mass, core biopsy: invasive ductal carcinoma.")
    teach(home, visit.image, visit.drawing("mass"), report)
    answer(home, queue(home)[0].id, True)
    assert [mass.pathology for mass in masses(home)] == ["malignant"]
    eraser(home).erase_study(later.study.uid, "tester")
    assert [mass.pathology for mass in masses(home)] == [""]
    assert files_holding(home, later.study.uid, report.SOPInstanceUID) == []


def test_each_report_and_drawing_counts_once_under_what_became_of_it(home):
    visit, undrawn = Visit(), Visit("20200101", patient="B")
    first = visit.report("Left breast: BI-RADS 0.")
    teach(home, visit.image, visit.drawing(), visit.report(ONE_MASS, "preliminary"), first)
    teach(home, undrawn.image, undrawn.report(ONE_MASS), Visit("20210101").report(ONE_MASS))
    tell(home, "Radiograph of the left knee: no fracture.", "20240120")
    summary = home.status.summary()
    assert summary["reports"] == dict.fromkeys(
        ("preliminary", "not_negative", "no_drawing", "no_exam", "other_organ"), 1
    ) | {"taught": 0}
    assert summary["drawings"] == {"taught": 0, "no_mass_reported": 1}

    teach(home, visit.report(ONE_MASS, replaces=[first]), visit.drawing(shift=1))
    tell(home, MALIGNANT)
    assert (home.status.summary()["reports"]["taught"], home.status.summary()["drawings"]) == (2, {"taught": 2})
    outcomes = [use.outcome for use in uses.of_study(home.database, Patient("A"), visit.study.uid)]
    assert sorted(outcomes) == ["preliminary", "replaced", "taught", "taught", "taught"]
    eraser(home).erase_patient(Patient("A"), "tester")
    assert home.status.summary()["reports"] == {"taught": 0, "no_drawing": 1}


def test_the_commands_list_decide_and_show_the_evidence(home):
    visit = doubtful(home)
    teach(home, objects.report(Visit("20210101").study, ONE_MASS))
    said = likecase(home.path, "status").stdout
    assert "1: see `likecase review`" in said and "no mammogram or CT has come" in said
    (listed,) = json_lines(likecase(home.path, "review", "--json"))
    assert (listed["patient"], listed["image_uid"], listed["accepted"]) == ("A", visit.image.SOPInstanceUID, None)
    likecase(home.path, "review", listed["id"], "--accept")
    shown = likecase(home.path, "case", records(home)[0].reference, "--pathology", "benign").stdout
    assert "Accepted in review" in shown and "From staff: proved at biopsy" in shown
    events = {json.loads(line)["event"] for line in home.layout.audit_log.read_text().splitlines()}
    assert {"reviewed", "accepted", "pathology corrected"} <= events
