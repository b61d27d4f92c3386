import re

import pytest

from likecase.cases import Volume
from likecase.demo import objects, phantoms
from likecase.kinds.nodules.kind import LungNodules
from tests.support.dicom import validation_errors
from tests.support.node import ask, cases, files_holding, likecase, list_text, records, saved, study, teach
from tests.support.nodules import phantom, scan


@pytest.mark.parametrize("suspicious", [True, False])
def test_a_drawing_on_ct_gets_its_size_the_vote_and_shared_traits(rated, program, tmp_path, suspicious):
    made, slices = scan(study("ASKER"), 1000, suspicious=suspicious)
    answer = ask(rated, *slices, objects.drawing(slices[1], [made.box]))
    text = list_text(answer)
    assert (float(re.search(r"Suspicion vote ([\d.]+)%", text)[1]) > 50) == suspicious
    size = int(re.search(r"Size: about (\d+) mm", text)[1])
    assert size == pytest.approx(made.box.width * made.volume.spacing[1], rel=0.25)
    assert re.search(rf"Traits shared.*10 solid, 10 {'spiculated' if suspicious else 'smooth'}", text)
    assert "none has a biopsy result" in text
    assert "Left lung" in text
    assert len(answer) == 3
    for path in saved(tmp_path / "answer", answer):
        assert not validation_errors(program, path)
        assert not re.search(rb"OfN\d|ACC-N", path.read_bytes())
    assert len(cases(rated, "nodules")) == 24


def test_a_patient_never_matches_herself(rated):
    made, slices = scan(study("N0"), 0)
    text = list_text(ask(rated, slices[1], objects.drawing(slices[1], [made.box])))
    with rated.engine.nodules.transaction() as stored:
        assert stored.by_id("n2").reference in text
        assert stored.by_id("n0").reference not in text


def test_a_drawing_without_a_nodule_gets_similar_exams_and_says_so(rated):
    other, (volume, report) = study("EXAM"), phantoms.chest(1, "effusion")
    teach(rated, *objects.ct_series(other, volume), objects.report(other, report))
    made, slices = scan(study("ASKER"), 1000)
    text = list_text(ask(rated, *slices, objects.drawing(slices[1], [made.clear_lung])))
    assert "Suspicion vote" not in text
    assert "no nodule was found in the drawing" in text
    assert "most like the whole slices drawn on" in text
    assert re.search(r"Rank 1.*effusion", text)


def test_an_empty_library_gives_the_size_and_no_vote(home):
    made, slices = scan(study("ASKER"), 1000)
    text = list_text(ask(home, slices[1], objects.drawing(slices[1], [made.box])))
    assert "No vote: the library is empty" in text
    assert "Size: about" in text


def test_a_box_in_the_console_gets_nodules_or_else_exams(rated):
    made, kind = phantom(1000, True), LungNodules()
    drawn_on = Volume(made.volume.voxels[1:2], made.volume.spacing)
    nodules, exams = (kind.search_box(rated.engine.indexes, drawn_on, box, []) for box in (made.box, made.clear_lung))
    assert nodules.result.vote.tally("suspicious").vote > 0.5
    assert len(nodules.result.matches) >= nodules.result.vote.voters
    assert (exams.result.kind, "no nodule was found" in exams.notes[0]) == ("exams", True)


def test_an_erased_patients_nodule_is_in_no_file_and_no_answer(rated):
    made, slices = scan(study("FORGOTTEN"), 1000)
    teach(rated, slices[1], objects.drawing(slices[1], [made.box], name=made.name))
    (hers,) = (record for record in records(rated, "nodules") if record.case.patient.id == "FORGOTTEN")
    likecase(rated.path, "forget", "--patient", "FORGOTTEN")
    assert not files_holding(rated, "FORGOTTEN")
    made, slices = scan(study("ASKER"), 1000)
    assert hers.reference not in list_text(ask(rated, slices[1], objects.drawing(slices[1], [made.box])))
