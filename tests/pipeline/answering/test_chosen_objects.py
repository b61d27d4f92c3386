"""Peers that choose different objects of one answer."""

import pytest
from pydicom import uid

from likecase.cases import Origin
from likecase.demo import objects
from likecase.dicom.writing.envelope import role_of
from likecase.errors import SettingsError
from likecase.pipeline.answering import delivery
from likecase.storage import deliveries
from tests.support.answers import assert_valid
from tests.support.node import arrive, ask, cases, encoded, eraser, make_home, mammogram, receive, study, work
from tests.support.peers import HOST, free_port, orthanc, stand_in_pacs

BREAST = ["presentation-state", "cad"]


def peer(title, **more):
    return {"ae_title": title, "host": HOST, "port": free_port(), "fetch": "none", **more}


def delivered(home, title):
    with stand_in_pacs(home.settings.peer(title).port) as pacs:
        delivery.deliver(home.database, home.settings, home.settings.peer(title))
    return [role_of(one) for one in pacs.stored]


def test_each_peer_gets_its_own_choice_and_the_node_ignores_what_comes_back(tmp_path):
    peers = [peer("PACS", answers_to=["PACS", "BREAST"]), peer("BREAST", objects=BREAST)]
    home, (phantom, image) = make_home(tmp_path / "home", peers=peers), mammogram(study("A"))
    answer = ask(home, image)
    assert delivered(home, "BREAST") == BREAST
    assert set(delivered(home, "PACS")) == {"list", "overlay", "montage"}
    (folder,) = home.layout.answers.iterdir()
    assert {(one.peer, one.state, one.objects) for one in deliveries.progress(home.database, folder.name)} == {
        ("BREAST", "sent", 2),
        ("PACS", "sent", len(answer) - 2),
    }

    receive(home, [image, *answer, objects.report(study("A"), "A mass in the left breast. BI-RADS 4.")])
    assert ask(home, *answer) == cases(home) == []
    assert (home.status.pending(), home.status.summary()["failed"]) == (0, 0)

    ask(home, objects.drawing(image, [phantom.mass]))
    assert delivered(home, "BREAST") == ["presentation-state"]
    eraser(home).erase_patient(study("A").patient, "test")
    assert (home.status.pending(), list(home.layout.answers.iterdir())) == (0, [])


def test_a_peer_whose_choice_leaves_nothing_gets_the_answer_as_a_page_of_text(tmp_path, program):
    home = make_home(tmp_path / "home", peers=[peer("PACS", objects=BREAST)])
    (page,) = ask(home, objects.report(study("A"), "A mass."))
    assert_valid(program, [page])
    assert (page.SOPClassUID, page.pixel_array.max() > 200) == (uid.SecondaryCaptureImageStorage, True)
    assert delivered(home, "PACS") == ["page"]


def test_a_question_asked_again_after_the_choice_changed_gets_the_new_objects(tmp_path):
    report, pacs = objects.report(study("A"), "A mass."), peer("PACS")
    for chosen, role in (("cad", "page"), ("list", "list")):
        home = make_home(tmp_path / "home", peers=[pacs | {"objects": [chosen]}])
        ask(home, report, minutes=0.1)
        home.clock.advance(1)
        assert delivered(home, "PACS") == [role]


def test_a_damaged_view_is_a_failed_detection_and_the_objects_reach_a_dicomweb_peer(tmp_path, program):
    hers = study("A")
    sound, damaged = mammogram(hers)[1], mammogram(hers, 1, view="MLO")[1]
    with orthanc(program, tmp_path / "pacs") as pacs:
        web = {"ae_title": "PACS", "host": HOST, "dicomweb_url": f"{pacs.url}/dicom-web", "objects": BREAST}
        home = make_home(tmp_path / "home", peers=[web])
        arrive(home.inbox, encoded(damaged)[:-1000], damaged.SOPInstanceUID, Origin("PACS", True))
        _, cad = ask(home, sound)
        work(home)
        delivery.deliver(home.database, home.settings, home.settings.peers[0])
        assert sorted(one["MainDicomTags"]["Modality"] for one in pacs.rest("GET", "/series?expand").json()) == [
            "PR",
            "SR",
        ]
    assert_valid(program, [cad])
    assert cad.ContentSequence[3].ConceptCodeSequence[0].CodeMeaning == "Partially Succeeded"


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ([["gsps"]], "peers.1.objects: 'gsps' is not an object that Likecase writes: choose from list, overlay"),
        ([[]], "at least one of list"),
        (["cad"], "give a list"),
        ([["cad"], ["list"]], "PACS is listed again with other objects"),
    ],
)
def test_a_bad_choice_is_refused_with_the_choices(tmp_path, chosen, words):
    with pytest.raises(SettingsError, match=words):
        make_home(tmp_path / "home", peers=[peer("PACS", objects=one) for one in chosen])
