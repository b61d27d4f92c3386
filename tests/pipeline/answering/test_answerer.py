import copy
import re

import numpy as np
from pydicom import dcmread

from likecase.cases import Box, Merge, Patient
from likecase.demo import objects, phantoms
from likecase.mammo.patches import Mammogram
from likecase.storage import identities
from tests.support.dicom import ohif_drawing
from tests.support.node import ask, cases, encoded, list_text, make_home, mammogram, receive, study, teach, work


def question(name="ASKER", seed=100, **more):
    phantom, image = mammogram(study(name, **more), seed)
    return image, objects.drawing(image, [phantom.mass])


def references(answer):
    return re.findall(r"\b[MC]-\w{8}\b", list_text(answer))


def test_a_drawing_with_its_image_is_answered_at_once_and_once(taught):
    image, drawing = question()
    answer = ask(taught, image, drawing, minutes=0)
    assert [one.Modality for one in answer].count("SR") == 2
    assert len({one.SeriesInstanceUID for one in answer}) == 3
    assert {(one.PatientID, one.StudyInstanceUID) for one in answer} == {("ASKER", image.StudyInstanceUID)}
    assert int(re.search(r"Mass vote (\d+)%", list_text(answer))[1]) > 50
    assert ask(taught) == []
    assert len(cases(taught)) == 60


def test_a_drawing_waits_for_its_image_whichever_title_that_comes_to(taught):
    image, drawing = question()
    assert ask(taught, drawing) == []
    assert "waiting for the images" in str(taught.status.problems())
    receive(taught, [image])
    assert len(ask(taught, minutes=0)) == 3


def test_a_drawing_whose_image_never_comes_is_told_so(home):
    assert "never reached Likecase" in list_text(ask(home, question()[1], minutes=11))


def test_an_empty_library_says_so(home):
    answer = ask(home, *question())
    assert len(answer) == 3
    assert "No vote: the library is empty" in list_text(answer)


def test_no_answer_holds_another_patients_identifiers(taught):
    answer = b"".join(map(encoded, ask(taught, *question())))
    assert b"M-" in answer
    for case in cases(taught):
        for secret in (f"Of{case.patient.id}", case.accession, case.study_uid, case.image_uid):
            assert secret.encode() not in answer


def test_a_case_whose_image_says_that_it_bears_text_is_listed_without_its_pixels(home):
    for name, flag in (("CLEAN", "NO"), ("LETTERED", "YES")):
        phantom, image = mammogram(study(name))
        image.BurnedInAnnotation = flag
        teach(home, image, objects.drawing(image, [phantom.mass], "mass"))
    matches = home.engine.regions.search(Mammogram(phantom.image).patch(phantom.mass), pictures=True).result.matches
    shown = {home.store.find_case(match.reference).case.patient.id: match.picture is not None for match in matches}
    assert shown == {"CLEAN": True, "LETTERED": False}


def test_the_askers_own_cases_are_left_out_also_when_the_viewer_drops_the_issuer(taught):
    image, drawing = question("P0", seed=0, issuer="HOSPITAL")
    del drawing.IssuerOfPatientID
    answer = ask(taught, image, drawing)
    shown = {taught.store.find_case(reference).case.patient.id for reference in references(answer)}
    assert len(shown) == len(references(answer)) == 20
    assert "P0" not in shown
    assert {one.IssuerOfPatientID for one in answer} == {"HOSPITAL"}


def test_an_answer_never_pairs_her_old_id_with_the_issuer_of_her_new_one(home):
    identities.merge(home.database, Merge(Patient("ASKER"), Patient("NEW", "ELSEWHERE")))
    answer = ask(home, *question())
    assert {(one.PatientID, one.get("IssuerOfPatientID", "")) for one in answer} == {("ASKER", "")}


def test_a_peers_default_issuer_stays_out_of_the_answer_to_another_peer(tmp_path):
    peers = [{"ae_title": "SCANNER", "host": "127.0.0.1", "issuer": "NORTH"}, {"ae_title": "PACS", "host": "127.0.0.1"}]
    home, (image, drawing) = make_home(tmp_path / "home", peers=peers), question()
    receive(home, [image], peer="SCANNER")
    assert {one.get("IssuerOfPatientID", "") for one in ask(home, drawing)} == {""}


def test_a_monochrome1_twin_gets_the_same_answer(taught):
    phantom, image = mammogram(study("ASKER"), 100)
    twin = copy.deepcopy(image)
    twin.set_pixel_data(4095 - image.pixel_array, "MONOCHROME1", 12)
    twin.PresentationLUTShape, twin.WindowCenter = "INVERSE", 4096 - float(image.WindowCenter)
    first, second = (ask(taught, one, objects.drawing(one, [phantom.mass])) for one in (image, twin))
    assert list_text(first) == list_text(second)


def test_the_nodes_own_output_is_neither_learnt_nor_answered(taught):
    answer = ask(taught, *question())
    teach(taught, *answer)
    assert ask(taught, *answer) == []
    assert len(cases(taught)) == 60


def test_a_labelled_drawing_that_only_asks_never_becomes_a_case(home):
    phantom, image = mammogram(study("A"))
    teach(home, image)
    ask(home, objects.drawing(image, [phantom.mass], "mass"), objects.report(study("A"), "BI-RADS 1."))
    teach(home, image)
    assert cases(home) == []


def test_a_request_sent_twice_gets_the_same_objects_again(taught):
    image, drawing = question()
    ask(taught, image, drawing)
    taught.database.run("UPDATE deliveries SET state = 'sent'")
    assert ask(taught, drawing) == []
    assert taught.database.value("SELECT count(*) FROM deliveries WHERE state = 'queued'") == 3


def test_a_drawing_on_another_patients_image_gets_nothing_of_that_image(taught):
    phantom, image = mammogram(study("OTHER"), 100)
    teach(taught, image)
    (notice,) = ask(
        taught, ohif_drawing(study("ASKER"), image, [("POLYLINE", np.ravel(phantom.mass.outline).tolist())])
    )
    assert notice.PatientID == "ASKER"
    assert "another patient" in list_text([notice])
    assert image.SOPInstanceUID.encode() not in encoded(notice)


def test_a_region_outside_its_image_is_named_and_the_others_are_answered(taught):
    phantom, image = mammogram(study("ASKER"), 100)
    text = list_text(ask(taught, image, objects.drawing(image, [Box(9000, 9000, 50, 50), phantom.mass])))
    assert "outside its image" in text
    assert "Mass vote" in text


def test_a_study_without_a_drawing_is_answered_for_proposed_regions_when_quiet(taught):
    home, (image, _) = make_home(taught.path, node={"quiet_seconds": 60}), question()
    assert ask(home, image, minutes=0) == []
    assert "proposed by Likecase" in list_text(ask(home))


def test_a_study_in_which_nothing_stands_out_gets_no_reassurance(taught, monkeypatch):
    monkeypatch.setattr("likecase.kinds.mammography.scanning.SCORE_THRESHOLD", 2)
    assert "not a negative reading" in list_text(ask(taught, question()[0]))


def test_a_key_object_selection_asks_about_its_images(taught):
    asker = study("ASKER")
    _, image = mammogram(asker, 100)
    teach(taught, image)
    assert "proposed by Likecase" in list_text(ask(taught, objects.selection(asker, [image]), minutes=0))


def test_tomosynthesis_projections_get_an_answer_that_says_what_to_send(home):
    _, image = mammogram(study("A"))
    image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = "1.2.840.10008.5.1.4.1.1.13.1.4"
    assert "projections are not searched: send the 2-D views" in list_text(ask(home, image))


def test_a_report_alone_gets_cases_with_similar_reports_in_the_terminologys_words(home):
    taught = study("TAUGHT")
    report = objects.report(taught, "Mrs Quixote has a pleural effusion on the right.")
    teach(home, *objects.ct_series(taught, phantoms.chest(1, "effusion")[0]), report)
    text = list_text(ask(home, objects.report(study("ASKER"), "Small effusion in the left pleural space.")))
    assert "pleural effusion" in text
    assert "Quixote" not in text


def test_a_ct_is_answered_by_looks_alone_until_there_are_reports(home):
    teach(home, *objects.ct_series(study("TAUGHT"), phantoms.chest(1, "normal")[0]))
    text = list_text(ask(home, *objects.ct_series(study("ASKER"), phantoms.chest(2, "normal")[0])))
    assert "unsupervised" in text
    assert "No vote" in text
    assert "Rank 1" in text


def test_trial_mode_keeps_answers_and_sends_none(tmp_path):
    home = make_home(tmp_path / "home", node={"trial": True})
    receive(home, question(), asks=True)
    work(home)
    assert len([dcmread(path) for path in home.layout.answers.glob("*/*.dcm")]) == 3
    assert home.database.run("SELECT * FROM deliveries") == []
