"""From received drawings and reports to labels, each with its evidence."""

from dataclasses import astuple

import numpy as np
import pytest

from likecase.cases import Biopsy, Patient
from likecase.demo import objects
from likecase.kinds.review import Untaught
from likecase.operations.importing import import_biopsies
from likecase.text.records import Reason
from tests.support import dicom
from tests.support.breast import MALIGNANT, NEGATIVE, ONE_MASS, Visit, masses, questions, tell
from tests.support.library import region
from tests.support.node import cases, records, teach
from tests.support.operations import correct


def test_an_unnamed_drawing_of_the_reported_size_is_the_mass_and_names_its_evidence(home):
    visit = Visit()
    teach(home, visit.image, ruler := visit.ruler(16), report := visit.report(ONE_MASS))
    (mass,) = masses(home)
    assert [(one.fact, one.source, one.uid, one.certainty) for one in mass.grounds] == [
        ("label", "drawing", ruler.SOPInstanceUID, "opinion"),
        ("label", "report", report.SOPInstanceUID, "opinion"),
    ]
    assert "18 mm irregular mass" in mass.grounds[1].words and "BI-RADS" not in mass.grounds[1].words


def test_a_ruler_from_the_nipple_is_no_mass_and_does_not_hide_the_one_that_measures_it(home):
    visit = Visit()
    teach(home, visit.image, visit.ruler(60), visit.report(ONE_MASS))
    assert masses(home) == []
    assert questions(home) == [("Does this drawing of 60 mm mark a mass?", Untaught.SIZE_DIFFERS)]
    teach(home, visit.ruler(17))
    assert [round(mass.box.centre[1]) for mass in masses(home)] == [visit.mass.centre[1]]


def test_a_mass_measured_once_in_each_view_is_learnt_from_both(home):
    visit = Visit()
    teach(home, visit.image, visit.drawing(), other := visit.view("MLO"), objects.drawing(other, [visit.mass]))
    teach(home, visit.report(ONE_MASS))
    assert sorted(mass.view for mass in masses(home)) == ["CC", "MLO"]


def test_an_unnamed_drawing_that_could_mark_another_finding_waits_for_a_person(home):
    visit = Visit()
    text = (
        "Left breast: an 18 mm mass. There are also grouped pleomorphic calcifications in the left breast. BI-RADS 4."
    )
    teach(home, visit.image, visit.drawing(), visit.report(text))
    assert masses(home) == [] and [reason for _, reason in questions(home)] == [Reason.OTHER_FINDING]


def test_a_named_mass_of_another_size_does_not_take_the_reported_ones_shape(home):
    visit = Visit()
    teach(home, visit.image, visit.drawing("mass"), visit.report(ONE_MASS.replace("18 mm", "5 mm")))
    assert [(mass.shape, len(mass.grounds)) for mass in masses(home)] == [("", 1)]


def test_a_nodule_in_the_axilla_makes_no_drawing_a_mass(home):
    visit = Visit()
    text = "Mamografia bilateral. Nódulo de 15 mm na axila esquerda, compatível com linfonodo. BI-RADS 2."
    teach(home, visit.image, visit.drawing(), visit.report(text))
    assert cases(home) == []


def test_a_box_with_a_viewers_statistics_is_an_unnamed_drawing(home):
    visit = Visit()
    box = dicom.annotation("POLYLINE", np.ravel(visit.mass.outline).tolist(), text="Fläche: 297 mm² Mittelwert: 131")
    teach(home, visit.image, dicom.presentation_state(visit.study, visit.image, [box]), visit.report(ONE_MASS))
    assert [astuple(mass.box) for mass in masses(home)] == [astuple(visit.mass)]


def test_an_arrow_named_mass_adds_no_mass_beside_the_drawn_one(home):
    visit = Visit()
    arrow = dicom.annotation("POLYLINE", [130, 189, 90, 189], text="mass")
    arrow.GraphicObjectSequence += dicom.annotation("POLYLINE", [98, 184, 90, 189, 98, 194]).GraphicObjectSequence
    teach(home, visit.image, visit.drawing("mass"), dicom.presentation_state(visit.study, visit.image, [arrow]))
    assert [mass.box for mass in masses(home)] == [visit.mass]


def normals(home):
    return [case.laterality for case in cases(home) if case.label == "normal"]


@pytest.fixture
def screened(home):
    """A home with room for normals, and patient A's negative study of both breasts."""
    home.engine.regions.update([region("other", 0, "mass"), region("another", 1, "mass")])
    visit = Visit("20230601")
    text = "As mamas são heterogeneamente densas, o que pode obscurecer pequenos nódulos. Não há nódulos. BI-RADS 1."
    teach(home, visit.image, visit.view("CC", "R"), visit.report(text))
    assert set(normals(home)) == {"L", "R"}
    return visit


def drawn_mass(home, day="20240115"):
    visit = Visit(day)
    teach(home, visit.image, drawing := visit.drawing("mass"))
    return objects.selection(visit.study, [drawing], objects.REJECTED_FOR_QUALITY)


@pytest.mark.parametrize(
    "find",
    [
        drawn_mass,
        lambda home: tell(home, "Ultrasound of the left breast: a 12 mm solid mass. BI-RADS 4."),
        lambda home: tell(home, "Stereotactic biopsy of left breast calcifications: ductal carcinoma in situ."),
        lambda home: import_biopsies(home.learner(), [Biopsy(Patient("A"), "L", "malignant")]),
    ],
    ids=["drawn", "reported", "biopsied", "imported"],
)
def test_a_later_mass_or_cancer_withdraws_the_normals_of_that_breast_alone(home, screened, find):
    find(home)
    assert set(normals(home)) == {"R"}


def test_normals_stay_after_an_earlier_mass_and_return_when_a_later_one_is_rejected(home, screened):
    before = [(record.reference, record.case) for record in records(home) if record.case.label == "normal"]
    drawn_mass(home, "20200101")
    assert len(normals(home)) == len(before)
    teach(home, drawn_mass(home))
    assert [(record.reference, record.case) for record in records(home) if record.case.label == "normal"] == before


def test_a_missed_mass_that_staff_have_relabelled_stays(home, screened):
    missed = next(record for record in records(home) if record.case.laterality == "L")
    correct(home, missed.reference, "mass", "tester")
    tell(home, MALIGNANT)
    assert [(mass.id, mass.pathology) for mass in masses(home)] == [(missed.case.id, "malignant")]
    assert set(normals(home)) == {"R"}


def test_a_drawn_normal_before_a_later_mass_waits_for_a_person_in_either_order(home):
    drawn_mass(home)
    visit = Visit("20230601")
    teach(home, visit.image, visit.drawing("normal", visit.normals[0]), visit.report(NEGATIVE))
    assert normals(home) == []
    assert questions(home) == [("Is this region normal?", Untaught.LATER_MASS)]
