import random
from dataclasses import replace

import numpy as np
import pytest

from likecase.cases import Biopsy, Box, Patient, Volume
from likecase.demo import objects, phantoms
from likecase.operations.importing import import_biopsies
from likecase.pipeline import retention
from tests.support.library import region, texture
from tests.support.node import ask, cases, make_home, mammogram, receive, study, teach, work
from tests.support.operations import correct

ONE_MASS = "Left breast: there is an irregular mass with spiculated margins. BI-RADS 5."
NEGATIVE = "No mass or distortion in either breast. BI-RADS 1."


def labels(home):
    return sorted(case.label for case in cases(home))


def at(dataset, time):
    dataset.ContentDate, dataset.ContentTime = "20240116", time
    return dataset


@pytest.fixture
def hers():
    return study("A")


@pytest.fixture
def drawn(hers):
    """An image, and a function that saves a drawing of its mass."""
    phantom, image = mammogram(hers)
    return image, lambda label=None, shift=0: objects.drawing(
        image, [replace(phantom.mass, x=phantom.mass.x + shift)], label
    )


def test_a_drawing_saved_again_is_one_case_and_the_last_label_holds(home, drawn):
    image, draw = drawn
    teach(home, at(draw("mass"), "0900"), image, at(draw("mass", shift=2), "0901"), at(draw(), "0902"))
    (case,) = cases(home)
    assert (case.label, case.laterality, case.view) == ("mass", "L", "CC")
    teach(home, at(draw("normal"), "1000"))
    teach(home, at(draw("mass"), "0930"))
    assert [(one.id, one.label) for one in cases(home)] == [(case.id, "normal")]


def test_a_bare_drawing_is_a_mass_only_once_a_final_report_affirms_one(home, hers, drawn):
    image, draw = drawn
    teach(home, image, draw(), objects.report(hers, ONE_MASS, "preliminary"))
    assert cases(home) == []
    teach(home, objects.report(hers, ONE_MASS))
    (case,) = cases(home)
    assert (case.label, case.shape, case.margins, case.assessment) == ("mass", "irregular", "spiculated", "5")


@pytest.mark.parametrize("text", [ONE_MASS.replace("Left", "Right"), "Left breast: there are two masses. BI-RADS 4."])
def test_a_bare_drawing_is_no_mass_if_the_report_leaves_doubt(home, hers, drawn, text):
    teach(home, drawn[0], drawn[1](), objects.report(hers, text))
    assert cases(home) == []


def test_two_bare_drawings_are_no_mass(home, hers, drawn):
    image, draw = drawn
    teach(home, image, draw(), objects.drawing(image, [Box(5, 300, 30, 30)]), objects.report(hers, ONE_MASS))
    assert cases(home) == []


def test_our_own_proposal_saved_again_is_no_mass_unless_a_person_labels_it(home, hers, drawn):
    image, _ = drawn
    teach(home, image)
    ask(home, image)
    box = Box(*home.database.run("SELECT x, y, width, height FROM proposals")[0])
    teach(home, objects.drawing(image, [box]), objects.report(hers, ONE_MASS))
    assert cases(home) == []
    teach(home, objects.drawing(image, [box], "mass"))
    assert labels(home) == ["mass"]


def test_negative_studies_give_normals_up_to_the_ratio_also_if_they_came_first(tmp_path, drawn):
    home = make_home(tmp_path / "home", mammography={"normals_per_mass": 3})
    for seed in range(3):
        negative = study(f"N{seed}")
        teach(home, mammogram(negative, seed, mass=False)[1], objects.report(negative, NEGATIVE))
    assert (cases(home), home.status.pending()) == ([], 0)
    teach(home, drawn[0], drawn[1]("mass"))
    assert labels(home) == ["mass", "normal", "normal", "normal"]


def test_only_the_negative_breast_gives_normals_and_a_correction_takes_them_back(taught, hers):
    home = make_home(taught.path, mammography={"normals_per_mass": 10})
    images = [mammogram(hers, seed, mass=False, side=side)[1] for seed, side in enumerate("LR")]
    report = objects.report(hers, "Left breast: BI-RADS 4. Right breast: BI-RADS 1.")
    teach(home, *images, report)
    assert {case.laterality for case in cases(home) if case.patient.id == "A"} == {"R"}
    teach(home, objects.report(hers, "Left breast: BI-RADS 4. Right breast: BI-RADS 0.", replaces=[report]))
    assert len(cases(home)) == 60


def test_a_correction_takes_back_the_region_drawn_in_the_report_that_it_replaces(home, hers, drawn):
    image, draw = drawn
    illustrated = objects.report(hers, f"{ONE_MASS} It lies in the upper outer quadrant.")
    illustrated.ContentSequence.append(draw("mass").ContentSequence[-1])
    teach(home, image, illustrated)
    teach(home, objects.report(hers, "The referrer was told.", "addendum", replaces=[illustrated]))
    assert labels(home) == ["mass"]
    teach(home, at(objects.report(hers, "Left breast: BI-RADS 2.", replaces=[illustrated]), "0900"))
    assert cases(home) == []


def test_a_later_biopsy_attaches_by_patient_and_side(home, drawn):
    teach(home, drawn[0], drawn[1]("mass"))
    teach(home, objects.report(study("A", accession="B1", date="20240201"), "Right breast pathology: malignant."))
    import_biopsies(
        home.learner(), [Biopsy(Patient("B"), "L", "malignant"), Biopsy(Patient("A"), "L", "malignant", "20190101")]
    )
    assert cases(home)[0].pathology == ""
    biopsy = objects.report(study("A", accession="B2", date="20240201"), "Left breast pathology: benign.")
    teach(home, at(biopsy, "0900"))
    assert cases(home)[0].pathology == "benign"


def test_a_biopsy_from_a_table_attaches_and_can_be_corrected(home, drawn):
    import_biopsies(home.learner(), [Biopsy(Patient("A"), "L", "benign")])
    teach(home, drawn[0], drawn[1]("mass"))
    assert cases(home)[0].pathology == "benign"
    assert import_biopsies(home.learner(), [Biopsy(Patient("A"), "L", "malignant")]).replaced == 1
    assert cases(home)[0].pathology == "malignant"


def test_a_rejection_note_withdraws_the_case_whenever_it_comes(home, hers, drawn):
    image, draw = drawn
    teach(home, image, draw("mass"))
    teach(home, objects.selection(study("STRANGER"), [image], objects.REJECTED_FOR_QUALITY))
    assert labels(home) == ["mass"]
    teach(home, objects.selection(hers, [image], objects.REJECTED_FOR_QUALITY))
    assert cases(home) == []
    teach(home, image, draw("mass"))
    assert cases(home) == []


def test_a_correction_by_staff_outlasts_a_resend(home, drawn):
    image, draw = drawn
    teach(home, image, draw("mass"))
    with home.engine.regions.transaction() as transaction:
        reference = next(transaction.records()).reference
    correct(home, reference, "normal", "tester")
    teach(home, image, draw("mass"))
    assert labels(home) == ["normal"]
    correct(home, reference, None, "tester")
    teach(home, draw("mass"))
    assert cases(home) == []


def test_relabelling_a_mass_hides_its_pathology_and_undoing_that_brings_it_back(home):
    regions = home.engine.regions
    regions.update([region("R", 0, "mass", pathology="malignant", shape="oval")])
    for label, shown in (("normal", ("", "")), ("mass", ("malignant", "oval"))):
        correct(home, regions.search(texture(0)).result.matches[0].reference, label, "tester")
        (match,) = regions.search(texture(0)).result.matches
        assert (match.pathology, match.shape) == shown
        assert home.status.summary()["regions"]["malignant"] == (label == "mass")


def test_an_exam_takes_its_report_by_accession_with_addenda_and_corrections(home, hers):
    elsewhere = replace(hers, uid=objects.new_uid())
    first = at(objects.report(elsewhere, "There is emphysema."), "0900")
    teach(home, first, objects.report(study("B", accession=hers.accession), "There is a mass."))
    teach(home, *objects.ct_series(hers, phantoms.chest(0, "normal")[0]))
    teach(home, at(objects.report(elsewhere, "There is also a nodule.", "addendum"), "1000"))
    (exam,) = cases(home, "exams")
    assert ("emphysema" in exam.report, "nodule" in exam.report, "mass" in exam.report) == (True, True, False)
    teach(home, at(objects.report(elsewhere, "There is consolidation.", replaces=[first]), "1100"))
    assert "consolidation" in cases(home, "exams")[0].report
    assert "emphysema" not in cases(home, "exams")[0].report


def test_a_ct_without_lungs_is_set_aside_with_the_reason(home, hers):
    solid = Volume(np.pad(np.full((8, 96, 96), 40, np.int16), [(0,), (16,), (16,)], constant_values=-1000), (5, 2, 2))
    teach(home, *objects.ct_series(hers, solid))
    assert cases(home, "exams") == []
    assert "no lungs" in home.status.problems()["set_aside"][0]["reason"]
    assert home.status.summary()["failed"] == 0


def test_a_uid_that_comes_again_supersedes_its_object_unless_it_is_another_patients(home, hers, drawn):
    image, draw = drawn
    teach(home, image, draw("mass"), image)
    with home.engine.regions.transaction() as transaction:
        before = transaction.material(next(transaction.records()).number)
    for owner, replaces in ((study("STRANGER"), False), (hers, True)):
        other = mammogram(owner, seed=5)[1]
        other.SOPInstanceUID = other.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
        teach(home, other)
        with home.engine.regions.transaction() as transaction:
            (record,) = transaction.records()
            assert (transaction.material(record.number) != before) == replaces
    assert (len(list(home.layout.instances.iterdir())), home.status.summary()["instances"]) == (4, 3)


def test_retention_deletes_files_and_keeps_cases_that_late_reports_still_reach(home, hers, drawn):
    chest = study("C")
    teach(home, drawn[0], drawn[1]("mass"), *objects.ct_series(chest, phantoms.chest(0, "normal")[0]))
    teach(home, mammogram(study("UNLABELLED"))[1])
    retention.expire(home.database, home.store, home.settings.node.retention_days)
    assert home.status.summary()["instances"] == len(list(home.layout.instances.iterdir())) > 20
    home.clock.advance(31 * 86_400)
    retention.expire(home.database, home.store, home.settings.node.retention_days)
    assert list(home.layout.instances.iterdir()) == []
    assert {row[0] for row in home.database.run("SELECT patient_id FROM instances")} == {"A", "C"}

    teach(home, objects.report(chest, "There is emphysema."), objects.report(hers, "Left breast pathology: benign."))
    for index in home.engine.indexes.values():
        index.train()
    assert "emphysema" in cases(home, "exams")[0].report
    assert [(case.label, case.pathology) for case in cases(home)] == [("mass", "benign")]


def test_the_order_of_arrival_makes_no_difference(tmp_path, hers, drawn):
    image, draw = drawn
    chest, negative = study("A", accession="CT"), study("N")
    first = at(objects.report(hers, NEGATIVE), "0900")
    evidence = [
        *(image, draw(), first, at(objects.report(hers, ONE_MASS, replaces=[first]), "1000")),
        *(mammogram(negative, 3, mass=False)[1], objects.report(negative, NEGATIVE)),
        *(*objects.ct_series(chest, phantoms.chest(0, "normal")[0]), objects.report(chest, "The lungs are clear.")),
    ]
    outcomes = []
    for seed in range(3):
        home = make_home(tmp_path / str(seed))
        random.Random(seed).shuffle(evidence)
        for start in range(0, len(evidence), 5):
            receive(home, evidence[start : start + 5])
            work(home)
        outcomes.append((cases(home), cases(home, "exams")))
    assert [len(kind) for kind in outcomes[0]] == [3, 1]
    assert outcomes[0] == outcomes[1] == outcomes[2]
