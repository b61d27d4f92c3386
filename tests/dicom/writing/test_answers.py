import subprocess
from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread

from likecase import phrasing, wording
from likecase.cases import Answer, Box, Comparison, Match, Result, Tally, Vote
from likecase.demo import objects, phantoms
from likecase.dicom.attributes import descendants
from likecase.dicom.writing import montage
from likecase.dicom.writing.answers import read_lines, write_answer
from likecase.dicom.writing.encoding import encode
from likecase.errors import UnusableError
from tests.support.answers import BOX, MASS, answered, assert_valid, flat, region
from tests.support.dicom import STUDY, changed, code, content, read, save, small_mammogram
from tests.support.node import encoded

EXAM = Match(reference="9XY1", rank=1, score=0.5, findings=("consolidação ≥ 3 cm",), diagnoses=("pneumonia",))
TYPE_2 = ["PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"]


@pytest.mark.parametrize("sr_class", ["comprehensive", "comprehensive-3d"])
def test_a_region_gets_three_valid_objects_in_the_askers_study(tmp_path, program, sr_class):
    image = small_mammogram(IssuerOfPatientID="H")
    drawing = changed(objects.drawing(image, [BOX]), IssuerOfPatientID=None)
    written = answered(tmp_path, drawing, image, sr_class=sr_class)
    assert_valid(program, written)
    assert [one.Modality for one in written] == ["SR", "SR", "OT"]
    assert ("3D" in written[0].SOPClassUID.name) == (sr_class == "comprehensive-3d")
    assert len({one.SeriesInstanceUID for one in written}) == 3
    for one in written:
        assert (one.PatientID, one.IssuerOfPatientID, one.PatientName) == ("P1", "H", "Müller^Zoë")
        assert (one.StudyInstanceUID, one.AccessionNumber, one.SpecificCharacterSet) == (STUDY.uid, "A1", "ISO_IR 192")
        about = one.ContributingEquipmentSequence[0].ContributionDescription
        assert all(words in about for words in ("generation 7", "not a cleared medical device", "not exclude cancer"))
    assert [one.VerificationFlag for one in written[:2]] == ["UNVERIFIED"] * 2


@pytest.mark.parametrize(
    "attributes",
    [
        dict.fromkeys([*TYPE_2, "PatientID", "ReferringPhysicianName", "SpecificCharacterSet"]),
        {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyDate": "20230231", "StudyTime": "25:61"},
        {"PatientName": "a^b^c^d^e^f\\g", "AccessionNumber": "9" * 20, "StudyID": "a\\b", "StudyTime": "12:30:01"},
        {"SpecificCharacterSet": "ISO_IR 100", "PatientAge": "old", "StudyDate": "2023.01.31"},
    ],
    ids=["no type 2", "placeholders", "malformed", "latin-1"],
)
def test_an_odd_header_still_gets_valid_objects(tmp_path, program, attributes):
    assert_valid(program, answered(tmp_path, small_mammogram(**attributes)))


def test_every_object_is_encoded_to_the_bytes_that_pydicom_gives(tmp_path):
    image = small_mammogram(PatientName="Yamada^Tarou=山田^太郎", PatientID="ü", StudyDescription="odd")
    answer = Answer(kind="regions", results=(region(image),), notes=("≥ 3",), examined={image.SOPInstanceUID: True})
    choices = [("list", "overlay", "montage", "presentation-state", "cad"), ()]
    written = write_answer(answer, phrasing.wordings(), [save(tmp_path, image)], uid_seed="job", choices=choices)
    assert len(written) == 6
    assert list(map(encode, written)) == list(map(encoded, written))


def test_an_object_whose_character_set_is_damaged_can_still_be_answered(tmp_path):
    path = save(tmp_path, small_mammogram())
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 192", b"IS\0_IR 192"))
    (listed,) = write_answer(Answer(kind="notice", notes=("Damaged.",)), phrasing.wordings(), [path], uid_seed="job")
    assert (listed.PatientID, listed.StudyInstanceUID) == ("P1", STUDY.uid)


def test_highdicom_finds_the_overlays_region_and_vote(tmp_path):
    overlay = answered(tmp_path, image := small_mammogram())[1]
    (group,) = hd.sr.ComprehensiveSR.from_dataset(overlay).content.get_planar_roi_measurement_groups()
    assert np.array_equal(group.roi.value, BOX.outline)
    assert group.roi.ContentSequence[0].referenced_sop_instance_uid == image.SOPInstanceUID
    assert group.get_measurements()[0].value == 82


def test_a_real_mammogram_gets_valid_objects(tmp_path, program, data):
    assert_valid(program, answered(tmp_path, dcmread(data / "dicom/mg/ge-presentation-jpeg-lossless.dcm")))


def test_the_list_gives_the_verdict_first(tmp_path):
    listed = answered(tmp_path, small_mammogram())[0]
    assert read_lines(listed)[1:11] == [
        "This region:",
        "Verdict: Mass vote 82%: 11 of the 20 most similar cases are masses, against 22% of the library",
        "Record: Of 40 regions here with a vote this high, 24 were masses",
        "Location: Left CC, as drawn",
        "Malignancy: Malignancy vote 7%: 3 of the 80 most similar masses with a known outcome were cancers, "
        "against 48% of the library's",
        "Malignancy: Of 61 masses here with a vote this low, 5 were cancers. A low vote does not exclude cancer",
        f"Caution: {phrasing.disclaimer('regions')}",
        "Cases most like this region:",
        "Rank 1: Mass, benign; 91% similar; oval, ill defined margins; proof not recorded; case 7KQ2",
        "Rank 41: Normal; 40% similar; case 8AB3",
    ]
    assert {item.get("ContinuityOfContent") for item in [listed, *descendants(listed)]} == {"SEPARATE", None}


def test_the_overlay_keeps_its_box_within_the_image_and_prints_even_a_vote_of_nought(tmp_path):
    image = small_mammogram()
    result = region(image, box=Box(-5, 90, 20, 20), vote=Vote((Tally("mass", 0.0, 0, 0.2),), 20))
    overlay = answered(tmp_path, image, answer=Answer(kind="regions", results=(result,)))[1]
    by_type = {item.ValueType: item for item in descendants(overlay)}
    assert by_type["SCOORD"].GraphicData == list(np.ravel(Box(0, 90, 15, 6).outline))
    assert 0 < by_type["NUM"].MeasuredValueSequence[0].NumericValue < 0.1


def test_each_kind_of_answer_has_its_objects(tmp_path, program):
    image = small_mammogram()
    empty = region(image, vote=Vote(abstention="the library is empty"), matches=(), picture=None)
    exam = Result(vote=Vote((Tally("nodule", 0.8, 7, 0.004),), 10), matches=(EXAM,), picture=flat(9))
    for kind, results, count, words in [
        ("regions", (empty,), 3, "No vote: the library is empty"),
        ("regions", (region(image, proposed=True),) * 8, 10, "Cases most like region 8"),
        ("regions", (), 1, "Note: Nothing stood out."),
        ("exams", (exam,), 2, "Nodule vote 80%: in 7 of the 10 most similar exams, against 0.4% of the library"),
        ("reports", (Result(vote=Vote(), matches=(EXAM,)),), 1, "Pneumonia; 50% similar; consolidação ≥ 3 cm"),
        ("notice", (), 1, "Note: Nothing stood out."),
    ]:
        written = answered(tmp_path, image, answer=Answer(kind=kind, results=results, notes=("Nothing stood out.",)))
        assert len(written) == count
        assert words in "\n".join(read_lines(written[0]))
        assert_valid(program, written)


def test_a_repeated_job_makes_the_same_uids(tmp_path):
    def uids(seed):
        written = answered(tmp_path, image, uid_seed=seed)
        return [element.value for one in written for element in one.iterall() if element.VR == "UI"]

    image = small_mammogram()
    assert uids("a") == uids("a")
    assert len(set(uids("a")) - set(uids("b"))) == 7


def test_a_region_without_its_image_is_refused(tmp_path):
    with pytest.raises(UnusableError, match="no longer held"):
        answered(tmp_path, small_mammogram(), answer=Answer(kind="regions", results=(region(small_mammogram()),)))


def test_our_output_is_known_after_coercion_or_lossy_transcoding(tmp_path, program):
    written = answered(tmp_path, small_mammogram())
    subprocess.run([program("dcmcjpeg"), "+eb", written[2].filename, tmp_path / "lossy"], check=True)
    lossy = dcmread(tmp_path / "lossy")
    assert lossy.SOPInstanceUID != written[2].SOPInstanceUID
    coerced = [changed(one, PatientID="other", Manufacturer="PACS") for one in written]
    assert [read(tmp_path, one).kind for one in [*coerced, lossy]] == ["own"] * 4


@pytest.mark.parametrize(
    ("comment", "label"), [("", None), ("look again", None), ("mass", "mass"), ("normal", "normal")]
)
def test_our_overlay_saved_again_is_a_persons_only_if_she_labelled_it(tmp_path, comment, label):
    again = changed(answered(tmp_path, small_mammogram())[1], Manufacturer="Viewer", SOPInstanceUID="1.2.3")
    again.file_meta.MediaStorageSOPInstanceUID = "1.2.3"
    group = again.ContentSequence[-2].ContentSequence[-1]
    group.ContentSequence.append(content("TEXT", code("DCM:121106"), TextValue=comment))
    (drawing,) = read(tmp_path, again).drawings
    assert (drawing.box, drawing.label, drawing.by_person) == (BOX, label, bool(label))


def test_a_crowded_montage_still_shows_the_best_mass():
    normals = [Match(reference="N", rank=rank, score=0.5, label="normal", picture=flat(111)) for rank in range(1, 20)]
    result = region(small_mammogram(), matches=(*normals, replace(MASS, rank=300, picture=flat(123))))
    sheet = montage.render(phrasing.wordings()["regions"], "this region", [result], ["Footer."])
    assert [round((sheet == grey).sum() / montage.TILE**2) for grey in (111, 123)] == [9, 1]


def test_compared_cases_are_shown_at_the_scale_of_the_query():
    def row(title, grey, size):
        return Comparison(title, (replace(MASS, picture=flat(grey), size_mm=size, picture_mm=2 * size),))

    rows = row("Malignant", 111, 20), row("Benign", 123, 10)
    result = region(small_mammogram(), size_mm=20, picture_mm=40, comparisons=rows)
    sheet = montage.render(phrasing.wordings()["regions"], "this region", [result], ["Footer."])
    assert [round(np.sqrt((sheet == grey).sum()) / montage.TILE, 1) for grey in (111, 123)] == [1, 0.5]
    # In a quarter of a screen of 1920 x 1080, the smallest letters are still over 10 pixels high.
    assert montage.SMALL.size * min(960 / sheet.shape[1], 540 / sheet.shape[0]) > 10


def test_a_lesion_has_one_number_in_all_three_objects_and_one_montage(tmp_path, program):
    cc, mlo = small_mammogram(), small_mammogram()
    results = region(cc, lesion=1), region(cc, lesion=2), region(mlo, lesion=1, where="Left MLO")
    listed, overlay, *montages = answered(tmp_path, cc, mlo, answer=Answer(kind="regions", results=results))
    assert_valid(program, [listed, overlay, *montages])
    assert [(one.SeriesInstanceUID, one.InstanceNumber) for one in montages] == [
        (montages[0].SeriesInstanceUID, number) for number in (1, 2)
    ]
    places = [line for line in read_lines(listed) if line.startswith(("Region", "Location"))]
    assert [line.split()[-3 if "Left" in line else -1] for line in places] == ["1:", "CC,", "MLO,", "2:", "CC,"]
    assert sum("Malignancy vote" in line for line in read_lines(listed)) == 2
    names = [item.TextValue for item in descendants(overlay) if item.get("TextValue", "").startswith("Likecase region")]
    assert names == ["Likecase region 1", "Likecase region 1", "Likecase region 2"]
    tracking = [item.UID for item in descendants(overlay) if item.ValueType == "UIDREF"]
    assert len(set(tracking)) == len(tracking)


@pytest.mark.parametrize(
    ("share", "words"),
    [(0, "0%"), (0.0004, "under 0.1%"), (0.004, "0.4%"), (0.499, "49%"), (0.5, "50%"), (0.999, "99%")],
)
def test_rounding_never_crosses_the_threshold_or_claims_certainty(share, words):
    assert wording.percent(share) == words


@pytest.mark.parametrize(
    ("count", "verdict"),
    [
        (0, "none of the 300 most similar cases is a mass"),
        (1, "1 of the 300 most similar cases is a mass"),
        (3, "3 of the 300 most similar cases are masses"),
    ],
)
def test_the_words_fit_the_counts(count, verdict):
    result = Result(vote=Vote((Tally("mass", 0.3, count, 0.008),), 300), matches=())
    assert phrasing.verdict("regions", result) == f"Mass vote 30%: {verdict}, against 0.8% of the library"


@pytest.mark.parametrize(
    ("certainty", "words"),
    [("biopsy", "proved by biopsy"), ("without biopsy", "no biopsy"), ("", "proof not recorded")],
)
def test_only_a_biopsy_is_called_proof(certainty, words):
    match = replace(MASS, certainty=certainty, histology="cyst", size_mm=12.4, traits=("BI-RADS 4",))
    assert wording.Wording().compared(match) == f"12 mm; BI-RADS 4; cyst, {words}"


def test_the_demos_objects_are_valid(tmp_path, program):
    phantom = phantoms.mammogram(3, mass=True, size=200)
    image, report = objects.mammogram(STUDY, phantom.image, "R", "MLO"), objects.report(STUDY, "Clear.", "preliminary")
    built = [
        image,
        objects.drawing(image, [phantom.mass, *phantom.normals], "mass"),
        objects.ct_series(STUDY, phantoms.chest(3, "nodule")[0])[0],
        objects.report(STUDY, "A nodule.", replaces=[report]),
        objects.selection(STUDY, [image], objects.REJECTED_FOR_QUALITY),
    ]
    assert_valid(program, [dcmread(save(tmp_path, one)) for one in built])


def test_the_list_cannot_pass_for_a_report(tmp_path):
    listed = answered(tmp_path, small_mammogram())[0]
    (title,) = listed.ConceptNameCodeSequence
    assert title.CodingSchemeDesignator == "99LIKECASE"
    assert all(
        "not a report" in one.lower() for one in (title.CodeMeaning, listed.SeriesDescription, read_lines(listed)[0])
    )
    assert "PreliminaryFlag" not in listed
