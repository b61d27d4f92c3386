from dataclasses import replace

import pytest

from likecase.cases import Box
from likecase.demo import objects
from likecase.operations.reviewing import decide
from likecase.storage import doubts
from tests.support.breast import questions, queue
from tests.support.node import cases, likecase, records, study, teach
from tests.support.nodules import scan
from tests.support.operations import correct

ONE_NODULE = "CT chest.\nFindings:\nThere is a 20 mm spiculated nodule in the left upper lobe. No pleural effusion."
BIOPSY = "Pathology report.\nSpecimen: {} lung nodule, CT-guided core biopsy.\nDiagnosis: adenocarcinoma."


def test_a_named_drawing_teaches_its_rating_and_traits_but_no_pathology(home):
    made, slices = scan(study("A"))
    teach(home, *slices, objects.drawing(slices[1], [made.box], name="malignant spiculated nodule"))
    (case,) = cases(home, "nodules")
    assert (case.label, case.pathology, case.traits, case.laterality) == (
        "suspicious",
        "",
        {"margins": "spiculated"},
        "L",
    )
    assert not cases(home, "regions")


@pytest.mark.parametrize("name", ["", "vessel", "no nodule", "nodule?", "thyroid nodule"])
def test_a_drawing_that_affirms_no_lung_nodule_teaches_none(home, name):
    made, slices = scan(study("A"))
    teach(home, slices[1], objects.drawing(slices[1], [made.box], name=name))
    assert not cases(home, "nodules")


def test_a_named_drawing_outside_the_lung_teaches_none(home):
    _, slices = scan(study("A"))
    teach(home, slices[1], objects.drawing(slices[1], [Box(215, 95, 14, 14)], name="nodule"))
    assert not cases(home, "nodules")


def test_drawings_of_one_nodule_on_several_slices_are_one_case_at_its_largest(home):
    made, slices = scan(study("A"))
    small = Box(made.box.x + 6, made.box.y + 6, made.box.width - 12, made.box.height - 12)
    drawn = [
        objects.drawing(image, [box], name="nodule")
        for image, box in zip(slices, [small, made.box, small], strict=True)
    ]
    teach(home, *slices, *drawn)
    (case,) = cases(home, "nodules")
    assert (case.image_uid, case.box) == (slices[1].SOPInstanceUID, made.box)


@pytest.mark.parametrize(
    ("report", "teaches"),
    [
        (ONE_NODULE, True),
        (ONE_NODULE.replace("left", "right"), False),
        (ONE_NODULE.replace("20 mm", "4 mm"), False),
        (ONE_NODULE + " There is a second nodule of 15 mm in the left lower lobe.", False),
        ("CT chest.\nFindings:\nThere are several nodules in the left lung.", False),
        ("CT chest.\nFindings:\nThere is no nodule in the left lung.", False),
    ],
)
def test_an_unnamed_drawing_teaches_only_if_it_fits_the_one_nodule_of_its_report(home, report, teaches):
    hers = study("A")
    made, slices = scan(hers)
    teach(home, slices[1], objects.drawing(slices[1], [made.box]), objects.report(hers, report))
    assert [case.traits for case in cases(home, "nodules")] == [{"margins": "spiculated"}] * teaches


def test_an_unnamed_drawing_on_clear_lung_is_not_taken_for_the_reported_nodule(home):
    hers = study("A")
    made, slices = scan(hers)
    report = objects.report(hers, ONE_NODULE.replace("left", "right"))
    teach(home, slices[1], objects.drawing(slices[1], [made.clear_lung]), report)
    assert not cases(home, "nodules")


@pytest.mark.parametrize(
    ("side", "day", "pathology"),
    [("left", "20240201", "malignant"), ("right", "20240201", ""), ("left", "20230101", ""), ("left", "20270101", "")],
)
def test_a_later_biopsy_of_the_same_lung_proves_a_nodule_and_leaves_its_rating(home, side, day, pathology):
    made, slices = scan(study("A"))
    teach(home, slices[1], objects.drawing(slices[1], [made.box], name="indeterminate nodule"))
    teach(home, objects.report(study("A", accession="BIOPSY", date=day), BIOPSY.format(side)))
    assert [(case.label, case.pathology) for case in cases(home, "nodules")] == [("indeterminate", pathology)]


def test_a_biopsy_proves_neither_of_two_nodules_that_it_could_be_of(home):
    made, slices = scan(study("A"))
    other = replace(made.box, y=made.box.y - 50)
    teach(home, slices[1], objects.drawing(slices[1], [made.box, other], name="nodule"))
    teach(home, objects.report(study("A", accession="BIOPSY", date="20240201"), BIOPSY.format("left")))
    assert [case.pathology for case in cases(home, "nodules")] == ["", ""]
    assert [question for question, _ in questions(home)] == ["Is this nodule malignant?"] * 2
    decide(home.learner(), home.audit, queue(home)[0].id, True, "tester")
    assert sorted(case.pathology for case in cases(home, "nodules")) == ["", "malignant"]


def test_an_unnamed_drawing_among_several_reported_nodules_teaches_once_staff_accept_it(home):
    hers = study("A")
    made, slices = scan(hers)
    report = objects.report(hers, "CT chest.\nFindings:\nThere are several nodules in the left lung.")
    teach(home, slices[1], objects.drawing(slices[1], [made.box]), report)
    (doubt,) = queue(home)
    assert "several nodules" in doubt.doubt.sentence and doubts.picture(home.database, doubt.id)
    decide(home.learner(), home.audit, doubt.id, True, "tester")
    correct(home, records(home, "nodules")[0].reference, "", "tester", "benign")
    assert [(case.box, case.pathology) for case in cases(home, "nodules")] == [(made.box, "benign")]


def test_lidc_gives_one_case_for_each_outlined_nodule_with_its_readers_ratings(data, home):
    likecase(home.path, "import", "dicom", data / "ct-series/LIDC-IDRI-0005")
    found = sorted(cases(home, "nodules"), key=lambda case: case.box.x)
    assert [(case.rating, case.readers, case.label) for case in found] == [
        (2.75, 4, "indeterminate"),
        (2.75, 4, "indeterminate"),
        (2.0, 1, "unsuspicious"),
    ]
    assert {tuple(case.traits.values()) for case in found} == {("solid", "smooth", "not calcified")}
    assert all("LIDC-IDRI" in case.credit for case in found)
