"""Objects whose identifiers are missing, shared or at odds, through the whole pipeline."""

from dataclasses import replace

import numpy as np
import pytest

from likecase.cases import Origin, Patient
from likecase.demo import objects, phantoms
from likecase.errors import UnusableError
from likecase.operations import retrying
from likecase.storage import instances
from tests.faults.rig import drawn, phantom, quiet_home
from tests.support.dicom import changed, code, ohif_drawing
from tests.support.node import arrive, ask, cases, encoded, eraser, list_text, study, teach, work
from tests.support.operations import verify
from tests.support.peers import HOST


@pytest.fixture
def home(tmp_path):
    return quiet_home(tmp_path / "home")


def references(home, **facts):
    with home.engine.regions.transaction() as transaction:
        return {r.reference for r in transaction.records() if all(getattr(r.case, k) == v for k, v in facts.items())}


def shown(home, answer):
    return {reference for reference in references(home) if reference in list_text(answer)}


def under_uid_of(dataset, other):
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = other.SOPInstanceUID
    return dataset


def test_patients_without_an_id_are_neither_one_patient_nor_given_an_id(home):
    first, second = study("", accession="SAME"), study("", accession="SAME")
    teach(home, *drawn(first), *drawn(second, 1), objects.report(first, "A mass in the left breast."))
    assert {case.study_uid: bool(case.report) for case in cases(home)} == {first.uid: True, second.uid: False}
    answer = ask(home, *drawn(first, 2))
    assert shown(home, answer) == references(home, study_uid=second.uid)
    assert {one.PatientID for one in answer} == {""}


def test_one_id_under_two_issuers_shares_neither_reports_nor_images(home):
    north, south = study("7", "NORTH"), study("7", "SOUTH")
    image, drawing = drawn(south, 1)
    teach(home, *drawn(north), image, drawing, objects.report(north, "A mass in the left breast."))
    assert {case.patient.issuer: bool(case.report) for case in cases(home)} == {"NORTH": True, "SOUTH": False}
    assert shown(home, ask(home, *drawn(north, 2))) == references(home, patient=south.patient)
    stray = changed(drawing, IssuerOfPatientID="NORTH", StudyInstanceUID=north.uid, SOPInstanceUID="1.2.3")
    assert "another patient" in list_text(ask(home, stray))


def test_a_drawing_on_another_patients_image_teaches_nothing(home):
    image, _ = drawn(study("HERS"))
    outline = np.ravel(phantom(0).mass.outline).tolist()
    teach(home, image, ohif_drawing(study("STRANGER"), image, [("POLYLINE", outline)], "mass"))
    assert cases(home) == []
    teach(home, ohif_drawing(study("HERS"), image, [("POLYLINE", outline)], "mass"))
    assert len(cases(home)) == 1


@pytest.mark.parametrize("other", [Patient("B", "NORTH"), Patient("A", "SOUTH")], ids=["id", "issuer"])
def test_one_study_uid_under_two_patients_is_two_exams(home, other):
    first = study("A", "NORTH")
    second, volume = replace(first, patient=other), phantoms.chest(0)[0]
    for of, text in ((first, "Emphysema."), (second, "Effusion."), (first, "Emphysema.")):
        teach(home, *([] if cases(home, "exams")[1:] else objects.ct_series(of, volume)), objects.report(of, text))
    reports = {case.patient: case.report.strip()[-9:] for case in cases(home, "exams")}
    assert reports == {first.patient: "mphysema.", other: "Effusion."}
    eraser(home).erase_patient(first.patient, "tester")
    work(home)
    assert ([case.patient for case in cases(home, "exams")], verify(home)) == ([other], [])


def test_one_study_uid_under_two_patients_is_two_requests_and_erasing_one_leaves_the_other(home):
    first = study("A")
    answers = ask(home, *drawn(first), *drawn(replace(first, patient=Patient("B")), 1))
    assert sorted(one.PatientID for one in answers) == ["A"] * 3 + ["B"] * 3
    eraser(home).erase_patient(first.patient, "tester")
    assert [tuple(row) for row in home.database.run("SELECT patient_id FROM answers")] == [("B",)]


def test_an_object_sent_under_anothers_uid_displaces_nothing_and_its_sender_is_told(home):
    image, drawing = drawn(study("HERS"))
    teach(home, image, drawing)
    before, stranger = cases(home), drawn(study("STRANGER"), 1)[0]
    arrive(home.inbox, encoded(stranger).replace(b"2.25.", b"2.26.", 1), image.SOPInstanceUID, Origin("PACS", True))
    (notice,) = ask(home)
    assert notice.PatientID == "STRANGER"
    assert "differs" in list_text([notice])
    assert cases(home) == before
    assert instances.by_uid(home.database, image.SOPInstanceUID).instance.patient.id == "HERS"


def test_another_patients_object_inherits_no_lesson_from_one_that_was_set_aside(home):
    image, drawing = drawn(study("HERS"))
    teach(home, image, drawing)
    hers = instances.by_uid(home.database, drawing.SOPInstanceUID)
    instances.set_aside(home.database, instances.versions([hers]), "it crashed", failed=True)
    ask(home, under_uid_of(drawn(study("STRANGER"))[1], drawing))
    assert [held.taught for held in instances.of_patient(home.database, "STRANGER")] == [None]
    assert retrying.retry(home.database, hers.key[:12]) == 1
    work(home)
    assert [case.patient.id for case in cases(home)] == ["HERS"]


def test_a_stray_file_in_the_inbox_is_left_alone(home):
    (home.inbox.folder / "copy-of-a-file.dcm").write_text("?")
    teach(home, *drawn(study("A")))
    assert (len(cases(home)), home.status.summary()["pending"]) == (1, 0)


def test_a_damaged_file_leaves_nothing_pending_and_its_resend_is_learnt(home):
    image, drawing = drawn(study("A"))
    arrive(home.inbox, encoded(image)[:-100], image.SOPInstanceUID, Origin("PACS"))
    teach(home, drawing)
    assert (cases(home), home.status.pending(), home.status.summary()["failed"]) == ([], 0, 1)
    teach(home, image)
    assert (len(cases(home)), home.status.pending(), home.status.summary()["failed"]) == (1, 0, 0)


def test_late_slices_reopen_their_study(home):
    def pixels():
        with home.engine.exams.transaction() as transaction:
            (record,) = transaction.records()
            return transaction.material(record.number)

    series = objects.ct_series(study("A"), phantoms.chest(0)[0])
    teach(home, *series[: len(series) // 2])
    early = pixels()
    teach(home, *series[len(series) // 2 :])
    assert pixels() != early


def test_a_later_empty_sr_or_dose_report_does_not_displace_the_report(home):
    hers = study("A")
    dose = changed(
        objects.report(hers, "Dose 1.2 mGy."), ConceptNameCodeSequence=code("DCM:113701", "X-Ray Dose Report")
    )
    later = [changed(one, ContentDate="20250101") for one in (dose, objects.report(hers, ""))]
    teach(home, *drawn(hers), objects.report(hers, "A mass in the left breast."), *later)
    assert "A mass in the left breast." in cases(home)[0].report


def test_a_peers_character_set_overrides_a_false_one_in_the_answer(tmp_path):
    home = quiet_home(tmp_path / "home", peers=[{"ae_title": "PACS", "host": HOST, "character_set": "ISO_IR 192"}])
    request = objects.report(study("A", name="Müller^Zoë"), "A mass.")
    false = encoded(request).replace(b"ISO_IR 192", b"ISO_IR 100")
    arrive(home.inbox, false, request.SOPInstanceUID, Origin("PACS", True))
    assert [one.PatientName for one in ask(home)] == ["Müller^Zoë"]


def test_a_request_whose_answer_cannot_be_written_gets_a_notice(home, monkeypatch):
    def refuse(*_):
        raise UnusableError("the image's header is odd")

    monkeypatch.setattr("likecase.dicom.writing.answers.write_overlay", refuse)
    assert "cannot be answered: the image's header is odd" in list_text(ask(home, *drawn(study("A"))))


def test_a_request_with_two_study_uids_is_set_aside_and_closed(home):
    assert ask(home, changed(drawn(study("A"))[0], StudyInstanceUID=["1.2", "1.3"])) == []
    assert [row["what"] for row in home.status.problems()["failed"]] == ["object"]
    assert home.status.pending() == 0
