"""A study that does not look whole is answered at once if it is all that the PACS lists."""

import socket

import pytest

from likecase.demo import objects
from likecase.pipeline.answering import completeness, listing
from likecase.storage import releases
from tests.faults.rig import phantom
from tests.support.node import ask, encoded, is_list, make_home, receive, study
from tests.support.peers import HOST, orthanc


@pytest.fixture(autouse=True)
def no_short_wait(monkeypatch):
    monkeypatch.setattr(completeness, "SHORTEST_WAIT_SECONDS", 300)


def home_with(path, **pacs):
    return make_home(path / "home", peers=[{"ae_title": "PACS", "host": HOST, **pacs}], node={"quiet_seconds": 600})


def one_breast(of):
    return [objects.mammogram(of, phantom(0).image, "L", view) for view in ("CC", "MLO")]


def associate(home, datasets):
    receive(home, datasets, asks=True)
    releases.add(home.database, "PACS", [one.SOPInstanceUID for one in datasets])
    return ask(home, minutes=0)


def is_answered(home, datasets):
    """Whether an association brings an answer, once the PACS has replied to every query."""
    answer = associate(home, datasets)
    for _ in range(2):
        listing._thread_for("PACS").submit(int).result()
        answer += ask(home, minutes=0.01)
    return any(map(is_list, answer))


def test_a_study_is_whole_once_all_that_orthanc_lists_has_come(tmp_path, program):
    with orthanc(program, tmp_path / "orthanc", {"LIKECASE": 1}) as pacs:

        def stored(datasets):
            for one in datasets:
                pacs.upload(encoded(one))
            return datasets

        web = home_with(tmp_path / "web", fetch="dicomweb", dicomweb_url=pacs.dicomweb_url)
        for home in (home_with(tmp_path, port=pacs.port), web):
            stored([objects.report(hers := study("A"), "A report is no image.")])
            assert is_answered(home, stored(one_breast(hers)))
            assert [is_answered(home, [one]) for one in stored(one_breast(study("B")))] == [False, True]
            assert not is_answered(home, one_breast(study("Unlisted")))
            # A PACS that forwards each image as it is acquired always lists just what has come.
            assert not any(is_answered(home, stored([one])) for one in one_breast(study("C")))


def test_a_mute_pacs_holds_no_answer_up(tmp_path):
    with socket.create_server((HOST, 0)) as mute:
        home = home_with(tmp_path, port=mute.getsockname()[1])
        assert not associate(home, one_breast(study("A")))
        with mute.accept()[0]:
            assert any(map(is_list, ask(home, minutes=5.5)))
