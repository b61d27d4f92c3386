"""A biopsy gives its result to the mass that it was taken from, and to no other."""

from itertools import permutations

import pytest

from likecase.cases import Biopsy, Patient
from likecase.demo import objects
from likecase.kinds.grounds import describe, grounds_of
from likecase.kinds.mammography.rows import read_regions
from likecase.operations.importing import import_biopsies
from likecase.operations.reviewing import decide
from likecase.tables.rows import read_biopsies
from likecase.text.records import Reason
from tests.support.breast import BENIGN, MALIGNANT, ONE_MASS, Visit, masses, pathologies, questions, queue, tell
from tests.support.node import eraser, files_holding, make_home, records, saved, teach
from tests.support.operations import correct, import_regions


@pytest.fixture
def visit(home):
    visit = Visit()
    teach(home, visit.image, visit.drawing("mass"), visit.report(ONE_MASS))
    return visit


def import_mass(home, folder, pathology=""):
    (path,) = saved(folder, [Visit().image])
    head = "id,patient,image,x,y,width,height,label,laterality,pathology"
    (folder / "t.csv").write_text(f"{head}\nR1,A,{path.name},60,177,24,24,mass,left,{pathology}\n")
    return import_regions(home, read_regions(folder / "t.csv", labelled=True))


def test_a_biopsy_names_its_report_its_sentence_and_its_histology(home, visit):
    tell(home, f"Received in formalin.\n{MALIGNANT}")
    (mass,) = masses(home)
    assert (mass.pathology, mass.certainty, mass.histology) == ("malignant", "biopsy", "invasive ductal carcinoma")
    assert (mass.grounds[-1].words, describe(mass.grounds[-1])) == (MALIGNANT, "From a report: proved at biopsy")


def test_a_biopsy_of_another_organ_side_finding_or_year_gives_no_pathology(home, visit):
    others = [
        "Core biopsy of the left kidney mass: clear cell renal carcinoma.",
        "CT-guided biopsy of a left lung nodule: adenocarcinoma.",
        "Fine needle aspiration of a left thyroid nodule: benign.",
        "Punch biopsy of the skin of the left breast: basal cell carcinoma.",
        "Core biopsy of a left axillary lymph node: metastatic carcinoma.",
        "Stereotactic biopsy of left breast calcifications: ductal carcinoma in situ.",
        MALIGNANT.replace("left", "right"),
    ]
    for day, text in enumerate(others, 10):
        tell(home, text, f"202402{day}", f18="WARD3", f3=f"S{day}")
    tell(home, MALIGNANT, "20231201")
    tell(home, MALIGNANT, "20250301")
    assert (pathologies(home), queue(home)) == ([""], [])
    tell(home, BENIGN, "20240220", f18="WARD3", f3="S20")
    assert pathologies(home) == ["benign"]


def test_a_biopsy_of_another_quadrant_waits_for_a_person(home, visit):
    tell(home, "Core biopsy of a left breast mass, lower inner quadrant: invasive ductal carcinoma.")
    assert (pathologies(home), questions(home)) == ([""], [("Is this mass malignant?", Reason.OTHER_TARGET)])
    decide(home.learner(), home.audit, queue(home)[0].id, True, "tester")
    assert (pathologies(home), masses(home)[0].grounds[-1].source) == (["malignant"], "staff")


def test_of_two_masses_in_a_breast_each_takes_the_biopsy_of_its_own_size_and_site(home):
    visit = Visit()
    text = (
        "Left breast: a 12 mm mass in the upper outer quadrant. "
        "A second mass of 50 mm lies in the lower inner quadrant of the left breast. BI-RADS 4."
    )
    large = visit.drawing("mass", type(visit.mass)(60, 60, 75, 75))
    teach(home, visit.image, visit.drawing("mass"), large, visit.report(text))
    tell(home, "Core biopsy of the left breast mass, upper outer quadrant: fibroadenoma.")
    assert {mass.box.width: mass.pathology for mass in masses(home)} == {24: "benign", 75: ""}
    tell(home, MALIGNANT, "20240202")
    assert pathologies(home) == ["", ""] and len(queue(home)) == 2


def test_a_benign_result_that_is_discordant_or_high_risk_elsewhere_proves_nothing(home, visit):
    tell(home, BENIGN)
    tell(home, "Excisional biopsy of the left breast mass: atypical ductal hyperplasia.", "20240301")
    assert (pathologies(home), questions(home)) == ([""], [("Is this mass benign?", Reason.HIGH_RISK)])


def test_an_addendum_that_only_calls_the_biopsy_discordant_takes_its_result_back(home, visit):
    tell(home, BENIGN)
    addendum = visit.report("The pathology result is discordant with the imaging.", "addendum")
    addendum.ContentDate = "20240205"
    teach(home, addendum)
    assert (pathologies(home), questions(home)) == ([""], [("Is this mass benign?", Reason.DISCORDANT)])


@pytest.mark.parametrize(("more", "pathology"), [("", "malignant"), ("Also a left architectural distortion.", "")])
def test_an_ultrasounds_result_is_of_its_mass_only_if_it_reports_nothing_else(home, visit, more, pathology):
    seen = f"Ultrasound of the left breast: a 19 mm solid mass. {more} BI-RADS 4. Core biopsy was performed."
    tell(home, f"{seen}\nAddendum: Pathology shows invasive ductal carcinoma.")
    assert pathologies(home) == [pathology]


def test_a_benign_result_does_not_explain_a_category_5_mass(home):
    visit = Visit()
    teach(home, visit.image, visit.drawing("mass"), visit.report(ONE_MASS.replace("BI-RADS 4", "BI-RADS 5")))
    tell(home, BENIGN)
    assert (pathologies(home), questions(home)) == ([""], [("Is this mass benign?", Reason.DISCORDANT)])


def test_results_that_differ_wait_for_a_person_in_every_order(tmp_path):
    steps = [
        lambda home: import_mass(home, tmp_path),
        lambda home: tell(home, BENIGN),
        lambda home: import_biopsies(home.learner(), [Biopsy(Patient("A"), "L", "malignant", "20240301")]),
    ]
    for number, order in enumerate(permutations(steps)):
        home = make_home(tmp_path / str(number))
        for step in order:
            step(home)
        assert (pathologies(home), questions(home)) == ([""], [("Is this mass malignant?", Reason.RESULTS_DIFFER)])
        decide(home.learner(), home.audit, queue(home)[0].id, bool(number % 2), "tester")
        assert pathologies(home) == ["malignant" if number % 2 else "benign"]


def test_a_tables_mass_loses_the_result_of_a_report_that_is_rejected(home, tmp_path):
    later = Visit("20240201")
    teach(home, report := later.report(MALIGNANT))
    import_mass(home, tmp_path)
    assert pathologies(home) == ["malignant"]
    teach(home, objects.selection(later.study, [report], objects.REJECTED_FOR_QUALITY))
    assert pathologies(home) == [""]


def test_benign_without_callback_is_no_proof_and_gives_way_to_a_biopsy(home, tmp_path):
    import_mass(home, tmp_path, "BENIGN_WITHOUT_CALLBACK")
    (mass,) = masses(home)
    assert (mass.pathology, mass.certainty) == ("benign", "without biopsy")
    assert describe(grounds_of(mass)[-1]) == "From an imported table: benign without biopsy"
    tell(home, MALIGNANT)
    assert [(mass.pathology, mass.certainty) for mass in masses(home)] == [("malignant", "biopsy")]


def test_a_table_of_results_keeps_which_had_no_biopsy(home, visit, tmp_path):
    for stated, certainty in (("benign_without_callback", "without biopsy"), ("benign", "biopsy")):
        (tmp_path / "b.csv").write_text(f"patient,laterality,pathology\nA,left,{stated}\n")
        assert not import_biopsies(home.learner(), read_biopsies(tmp_path / "b.csv")).unchanged
        assert [(mass.pathology, mass.certainty) for mass in masses(home)] == [("benign", certainty)]


def test_a_pathology_that_staff_have_stated_outlasts_later_reports_and_relabelling(home, visit):
    tell(home, MALIGNANT)
    reference = records(home)[0].reference
    correct(home, reference, "", "tester", "benign-without-biopsy")
    tell(home, MALIGNANT, "20240301")
    correct(home, reference, "mass", "tester")
    (mass,) = masses(home)
    assert (mass.pathology, mass.certainty, mass.histology) == ("benign", "without biopsy", "")
    assert [one.fact for one in mass.grounds if one.source == "staff"] == ["label", "pathology"]
    assert MALIGNANT not in {one.words for one in mass.grounds}


def test_erasing_a_biopsys_study_takes_its_sentence_from_her_other_cases(home, visit):
    later = Visit("20240201")
    teach(home, later.report("Core biopsy of the left breast mass, zebra cassette: invasive ductal carcinoma."))
    assert pathologies(home) == ["malignant"]
    eraser(home).erase_study(later.study.uid, "tester")
    assert (pathologies(home), files_holding(home, "zebra cassette")) == ([""], [])
