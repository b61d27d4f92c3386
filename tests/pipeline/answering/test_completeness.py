"""A request is answered as soon as it looks whole, and what comes late brings one more answer."""

import subprocess

import pytest

from likecase.demo import objects, phantoms
from likecase.pipeline.node import serving
from likecase.storage import releases
from tests.faults.rig import PATIENCE, lists_by_study, phantom
from tests.support.node import ask, is_list, list_text, make_home, receive, saved, study
from tests.support.peers import HOST, stand_in_pacs, wait_until


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path / "home", node={"quiet_seconds": 600, "wait_seconds": 6000})


def views(of):
    return [objects.mammogram(of, phantom(0).image, side, view) for side in "LR" for view in ("CC", "MLO")]


def associate(home, datasets, then_seconds=0, *, released=True):
    """The lists that one association has brought about, some seconds after its end."""
    receive(home, datasets, asks=True)
    if released:
        releases.add(home.database, "PACS", [one.SOPInstanceUID for one in datasets])
    return list(filter(is_list, ask(home, minutes=then_seconds / 60)))


def test_the_usual_views_a_series_and_a_report_are_answered_at_their_release(home):
    series = objects.ct_series(study("B"), phantoms.chest(0)[0])
    for request in (views(study("A")), series, [objects.report(study("C"), "There is emphysema.")]):
        assert len(associate(home, request)) == 1


def test_a_series_with_a_gap_and_an_aborted_association_are_waited_for(home):
    series = objects.ct_series(study("B"), phantoms.chest(0)[0])
    assert associate(home, series[:5] + series[6:]) == associate(home, views(study("A")), released=False) == []
    assert [one.PatientID for one in associate(home, series[5:6], 30)] == ["B"]
    assert [one.PatientID for one in ask(home, minutes=10) if is_list(one)] == ["A"]


def test_a_slow_sender_gets_one_early_answer_which_the_next_names_and_then_none(home):
    first, *others = views(study("A"))
    (early,) = associate(home, [first], 30)
    assert [answer for one in others for answer in associate(home, [one], 30)] == []
    (whole,) = filter(is_list, ask(home, minutes=10))
    (predecessor,) = whole.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID == early.SOPInstanceUID
    assert "This replaces" in list_text([whole])
    assert [len(associate(home, [one], 30)) for one in views(study("B"))] == [0, 0, 0, 1]


def test_a_study_from_dcmtk_is_answered_without_its_quiet_period(tmp_path, program):
    hers = study("A")
    with stand_in_pacs() as pacs:
        home = make_home(tmp_path / "home", pacs.port, node={"quiet_seconds": 10 * PATIENCE})
        with serving(home):
            titles = "-aet", "PACS", "-aec", "LIKECASE_ASK"
            command = [program("storescu"), *titles, HOST, str(home.settings.node.port)]
            subprocess.run([*command, *saved(tmp_path / "study", views(hers))], check=True)
            assert len(wait_until(lambda: lists_by_study(pacs)[hers.uid], PATIENCE)) == 1
