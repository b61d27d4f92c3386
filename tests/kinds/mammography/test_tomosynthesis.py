"""Asking about and learning from tomosynthesis. The phantoms prove the plumbing, and say nothing of accuracy."""

from dataclasses import replace

import numpy as np
import pytest

from likecase.cases import Image
from likecase.demo import objects, phantoms
from likecase.dicom.attributes import descendants
from likecase.dicom.writing.envelope import role_of
from likecase.kinds.mammography import records
from likecase.search.vote_records import Calibration, VoteRecord, VoteRecords, read_records
from likecase.storage import requests
from likecase.storage.jobs import AnswerStudy
from tests.support.answers import assert_valid
from tests.support.dicom import changed, code, save
from tests.support.node import ask, cases, json_lines, likecase, list_text, make_home, study, teach
from tests.support.peers import HOST
from tests.support.tomosynthesis import compressed, drawing_on, synthesised, volume

PEERS = [{"ae_title": "PACS", "host": HOST, "objects": ["list", "overlay", "presentation-state", "cad", "montage"]}]
BORROWED = "The mass vote's record comes from other images: 2-D mammograms"


def with_mass_on_slice_3(hers, seed=1000, **options):
    phantom = phantoms.mammogram(seed, mass=True)
    blank = Image(np.zeros_like(phantom.image.pixels), phantom.image.spacing)
    return phantom, volume(hers, [blank, blank, phantom.image, blank], **options)


def by_role(answer):
    return {role_of(one): one for one in answer}


def test_a_drawing_on_a_slice_is_answered_from_that_slice_and_every_object_names_it(tmp_path, stocked_home, program):
    home, (phantom, stored) = stocked_home(tmp_path / "home", peers=PEERS), with_mass_on_slice_3(study("A"))
    flat = objects.mammogram(study("B"), phantom.image)
    as_2d = list_text(ask(home, flat, objects.drawing(flat, [phantom.mass])))
    answer = ask(home, compressed(stored, spoiled=(0, 1, 3)), drawing_on(stored, 3, phantom.mass))
    assert_valid(program, answer)
    listed, found = list_text(answer), by_role(answer)
    assert listed.splitlines()[2] == as_2d.splitlines()[2]
    assert all(words in listed for words in ("Verdict: Mass vote", "Left CC slice 3", BORROWED))
    assert BORROWED not in as_2d
    (shape,) = (item for item in descendants(found["overlay"]) if item.ValueType == "SCOORD")
    assert shape.ContentSequence[0].ReferencedSOPSequence[0].ReferencedFrameNumber == 3
    state = found["presentation-state"]
    assert {one.value for one in state.iterall() if one.keyword == "ReferencedFrameNumber"} == {3}
    assert state.SoftcopyVOILUTSequence[0].WindowCenter == 2240.5
    assert "other images" in " ".join(
        state.GraphicAnnotationSequence[-1].TextObjectSequence[0].UnformattedTextValue.split()
    )

    assert "does not say which slice" in list_text(ask(home, drawing_on(stored, None, phantom.mass)))
    assert "on slice 9, and the volume has 4" in list_text(ask(home, drawing_on(stored, 9, phantom.mass)))
    assert home.status.summary()["failed"] == 0

    box, table = phantom.mass, tmp_path / "regions.csv"
    row = f"A,{save(tmp_path, stored).name},{box.x},{box.y},{box.width},{box.height}"
    table.write_text(f"id,patient,image,x,y,width,height,frame\nR1,{row},3\nR2,{row},\n")
    asked = likecase(home.path, "ask", "regions", table, "--json", check=False)
    assert json_lines(asked)[0]["vote"]["mass"] > 0.5
    assert BORROWED in json_lines(asked)[0]["notes"][0]
    assert "volume of 4 slices" in asked.stdout + asked.stderr


def test_a_study_is_answered_from_one_2d_image_of_each_view(tmp_path):
    home, hers = make_home(tmp_path / "home", peers=PEERS), study("A")
    phantom, stored = with_mass_on_slice_3(hers)
    exposed, spot = objects.mammogram(hers, phantom.image), objects.mammogram(hers, phantom.image, "L", "MLO")
    spot.ViewCodeSequence[0].ViewModifierCodeSequence = code("SCT:399055006", "Spot Compression")
    beside, alone = synthesised(hers, phantom.image), synthesised(hers, phantom.image, "L", "MLO")
    lacking = with_mass_on_slice_3(hers, side="R")[1]
    answer = ask(home, stored, exposed, beside, spot, alone, lacking)
    library = by_role(answer)["cad"].ContentSequence[1].ContentSequence
    assert {one.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for one in library} == {
        one.SOPInstanceUID for one in (exposed, spot, alone, lacking)
    }
    assert "Not searched: Right CC, for which only tomosynthesis slices came" in list_text(answer)


def test_a_volume_alone_is_answered_from_its_held_view_or_with_what_to_send(tmp_path, program):
    home, hers = make_home(tmp_path / "home", peers=PEERS), study("A")
    phantom, stored = with_mass_on_slice_3(hers)
    listed, cad = ask(home, stored)
    assert_valid(program, [cad])
    assert "Send the study's 2-D or synthesised views, or draw on a slice" in list_text([listed])
    assert cad.ContentSequence[2].ConceptCodeSequence[0].CodeMeaning.startswith("No algorithms succeeded")
    teach(home, synthesised(hers, phantom.image))
    assert "Left CC synthesised, proposed by Likecase" in list_text(ask(home, stored))


def test_volumes_that_follow_their_answered_views_bring_no_second_answer(tmp_path):
    home, hers = make_home(tmp_path / "home", node={"quiet_seconds": 300}), study("A")
    phantom, stored = with_mass_on_slice_3(hers)
    assert ask(home, synthesised(hers, phantom.image), minutes=6)
    for _ in range(2):
        assert ask(home, changed(stored, InstanceNumber=stored.InstanceNumber + 1), minutes=4) == []
    assert all(one.closed for one in requests.of_study(home.database, AnswerStudy("PACS", "A", hers.uid)))


def test_a_drawing_teaches_the_slice_that_it_names(tmp_path):
    home, (phantom, stored) = make_home(tmp_path / "home"), with_mass_on_slice_3(study("A"))
    drawn = [drawing_on(stored, 3, phantom.mass, "mass"), drawing_on(stored, None, phantom.normals[0], "normal")]
    teach(home, stored, *drawn, objects.report(study("A"), "The left breast has an oval mass. BI-RADS 4."))
    (case,) = cases(home)
    assert (case.label, case.image_type, case.frame, case.laterality, case.shape) == ("mass", "slice", 2, "L", "oval")


def test_training_measures_each_type_of_image_apart(tmp_path, stocked_home):
    regions = stocked_home(tmp_path / "home").engine.indexes["regions"]
    with regions.transaction() as stored:
        prepared = list(regions.prepared(stored, list(stored.records())))
    regions.update([replace(one, case=replace(one.case, image_type="slice")) for one in prepared])
    regions.train()
    with regions.transaction() as stored:
        assert list(read_records(stored)) == ["mass on tomosynthesis slices"]


def record(slope, *, given=True, shipped=False):
    calibration = Calibration(slope=slope, intercept=0, patients=99, auc=0.9, shipped=shipped)
    return VoteRecord(
        cases=9, positives=4, patients=9, auc=0.9, flattered=False, given=given, roc=(), calibration=calibration
    )


@pytest.mark.parametrize(
    ("on_slices", "slope", "borrowed"),
    [(None, 1, True), (record(2, shipped=True), 1, True), (record(2), 2, False), (record(2, given=False), None, False)],
    ids=["none", "too few", "enough", "no skill"],
)
def test_slices_borrow_the_record_of_2d_mammograms_until_they_have_their_own(on_slices, slope, borrowed):
    own = {"mass": record(1)} | ({"mass on tomosynthesis slices": on_slices} if on_slices else {})
    chosen, note = records.records_for(VoteRecords(own, {}), "mass", "slice")
    assert (None if chosen.withheld("mass") else chosen.own["mass"].calibration.slope, bool(note)) == (slope, borrowed)
    for_2d, note = records.records_for(VoteRecords(own, {}), "mass", "")
    assert (for_2d.own, note) == ({"mass": record(1)}, "")
