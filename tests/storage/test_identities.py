"""Issuers, missing IDs and merges, through the whole pipeline."""

import copy
from dataclasses import replace

import pytest

from likecase.cases import Biopsy, Merge, Patient
from likecase.demo import objects
from likecase.operations.cases import correct
from likecase.operations.importing import import_biopsies
from likecase.storage import biopsies, identities
from tests.faults.rig import drawn, phantom
from tests.support.node import admit, ask, cases, eraser, files_holding, list_text, receive, records, study, teach, work

NORTH, SOUTH = Patient("0042", "NORTH"), Patient("0042", "SOUTH")


def without_issuer(dataset):
    del dataset.IssuerOfPatientID
    return dataset


def with_id(dataset, patient_id):
    changed = copy.deepcopy(dataset)
    changed.PatientID = patient_id
    return changed


def shown(home, answer):
    return {record.case.patient for record in records(home) if record.reference in list_text(answer)}


@pytest.fixture(params=["image first", "drawing first"])
def namesakes(home, request):
    """Two patients with one ID, whose drawings have lost the issuer."""
    studies = [study("0042", issuer, accession=issuer) for issuer in ("NORTH", "SOUTH")]
    for seed, hers in enumerate(studies):
        image, drawing = drawn(hers, seed)
        for one in (image, without_issuer(drawing))[:: 1 if request.param == "image first" else -1]:
            teach(home, one)
    assert {case.patient for case in cases(home)} == {NORTH, SOUTH}
    return studies


def test_erasing_one_namesake_leaves_the_other_whole(home, namesakes):
    kept = [record for record in records(home) if record.case.patient == SOUTH]
    assert eraser(home).erase_patient(NORTH, "tester").objects == 2
    work(home)
    assert records(home) == kept
    assert files_holding(home, namesakes[0].uid) == []
    teach(home, *drawn(study("0042", "SOUTH"), 2))
    assert [case.patient for case in cases(home)] == [SOUTH, SOUTH]


def test_merging_one_namesake_leaves_the_other_whole(home, namesakes):
    before = {record.reference for record in records(home)}
    identities.merge(home.database, Merge(NORTH, Patient("NEW", "NORTH")))
    work(home)
    assert {case.patient for case in cases(home)} == {Patient("NEW", "NORTH"), SOUTH}
    assert {record.reference for record in records(home)} == before


def test_a_case_keeps_its_reference_and_correction_when_the_survivor_is_learnt_first(home):
    image, drawing = drawn(study("OLD"))
    teach(home, image, drawing)
    (before,) = records(home)
    correct(home.learner(), home.audit, before.reference, "normal", "tester")
    moved = replace(phantom(0).mass, x=phantom(0).mass.x + 1)
    again = objects.drawing(image, [moved], "mass")
    again.ContentDate = "19990101"  # An older save, from which a new case would take its ID.
    teach(home, again)
    identities.merge(home.database, Merge(Patient("OLD"), Patient("NEW")))
    for _ in range(2):
        home.learner().relearn("NEW")
        found = [(one.reference, one.case.patient.id, one.case.label) for one in records(home)]
        assert found == [(before.reference, "NEW", "normal")]
        work(home)


def test_what_names_no_issuer_is_joined_to_neither_namesake(home, namesakes):
    import_biopsies(home.learner(), [Biopsy(Patient("0042"), "L", "malignant")])
    identities.merge(home.database, Merge(Patient("0042"), Patient("NEW")))
    work(home)
    assert {(case.patient, case.pathology) for case in cases(home)} == {(NORTH, ""), (SOUTH, "")}
    assert shown(home, ask(home, *drawn(study("NEW"), 3))) == set()


def test_a_record_without_an_issuer_is_erased_only_when_staff_say_so(home):
    teach(home, *drawn(study("0042", "NORTH")), *drawn(study("0042", accession="OTHER"), 1))
    assert eraser(home).erase_patient(NORTH, "tester").namesakes
    assert [case.patient for case in cases(home)] == [Patient("0042")]
    assert not eraser(home).erase_patient(Patient("0042"), "tester", exact=True).namesakes
    assert cases(home) == []


@pytest.mark.parametrize("order", [1, -1], ids=["the ID comes late", "the ID comes first"])
def test_a_study_sent_with_and_without_an_id_is_one_patients(home, order):
    nameless = drawn(study(""))
    for objects_sent in (nameless, [with_id(one, "LATE-ID") for one in nameless])[::order]:
        teach(home, *objects_sent)
    assert [case.patient.id for case in cases(home)] == ["LATE-ID"]
    assert home.status.summary()["failed"] == 0
    assert shown(home, ask(home, *drawn(study("LATE-ID"), 1))) == set()
    eraser(home).erase_patient(Patient("LATE-ID"), "tester")
    teach(home, *nameless)
    assert cases(home) == files_holding(home, nameless[0].StudyInstanceUID, "LATE-ID") == []


def test_an_id_that_only_asks_changes_no_case_but_keeps_her_own_out_of_her_answer(home):
    nameless = drawn(study(""))
    teach(home, *nameless)
    before = records(home)
    assert shown(home, ask(home, *(with_id(one, "LATE-ID") for one in nameless))) == set()
    assert records(home) == before
    eraser(home).erase_patient(Patient("LATE-ID"), "tester")
    assert cases(home) == []


def test_a_request_that_waits_through_a_merge_is_answered(home):
    image, drawing = drawn(study("OLD"))
    receive(home, [drawing], asks=True)
    admit(home)
    identities.merge(home.database, Merge(Patient("OLD"), Patient("NEW")))
    work(home, minutes=0)
    receive(home, [image])
    assert len(ask(home, minutes=0)) == 3


def test_a_report_without_an_issuer_joins_the_namesake_whose_accession_number_it_bears(home, namesakes):
    report = objects.report(replace(namesakes[1], patient=Patient("0042")), "A mass in the left breast.")
    teach(home, report)
    assert {case.patient: bool(case.report) for case in cases(home)} == {NORTH: False, SOUTH: True}


@pytest.mark.parametrize(
    ("priors", "merged"),
    [(("benign", "biopsy"), "benign"), (("benign", "without biopsy"), "benign"), (("malignant", "biopsy"), "")],
)
def test_a_merge_keeps_a_result_that_both_ids_agree_on(home, priors, merged):
    biopsies.put(home.database, Biopsy(Patient("NEW"), "L", "benign", "20240201"))
    biopsies.put(home.database, Biopsy(Patient("OLD"), "L", priors[0], "20240201", priors[1]))
    identities.merge(home.database, Merge(Patient("OLD"), Patient("NEW")))
    assert biopsies.of_patients(home.database, ["OLD", "NEW"]) == [Biopsy(Patient("NEW"), "L", merged, "20240201")]
