"""A case keeps its reference and its corrections, and goes only when a person or the evidence says so."""

from dataclasses import astuple, replace
from itertools import permutations

import pytest

from likecase.cases import Biopsy, Origin, Patient
from likecase.demo import objects, phantoms
from likecase.kinds.registry import kind_named
from likecase.operations.cases import correct
from likecase.operations.importing import import_biopsies, import_cases
from likecase.storage import instances
from tests.faults.rig import drawn, phantom
from tests.support.node import arrive, cases, expire, make_home, records, saved, study, teach, work


def save(image, time, shift=0, label="mass"):
    drawing = objects.drawing(image, [replace(phantom(0).mass, x=phantom(0).mass.x + shift)], label)
    drawing.ContentDate, drawing.ContentTime = "20240116", time
    return drawing


def references(home):
    return {record.reference: record.case.label for record in records(home)}


@pytest.fixture
def hers():
    return study("A")


@pytest.fixture
def image(hers):
    return drawn(hers)[0]


@pytest.mark.parametrize("label", ["normal", None])
@pytest.mark.parametrize("expired", [False, True], ids=["at once", "after retention"])
def test_a_correction_and_the_reference_outlast_older_and_newer_saves(home, image, label, expired):
    teach(home, image, save(image, "1000"))
    (reference,) = references(home)
    correct(home.learner(), home.audit, reference, label, "tester")
    if expired:
        expire(home)
    for time, shift in (("0900", 2), ("1100", -1), ("0800", 3)):
        teach(home, image, save(image, time, shift))
        assert references(home) == ({reference: label} if label else {})


def test_a_case_stays_when_its_box_is_saved_again_after_retention(home, image):
    teach(home, image, save(image, "1000"))
    (reference,) = references(home)
    expire(home)
    teach(home, save(image, "1100", shift=1, label="normal"))
    assert references(home) == {reference: "normal"}
    assert home.status.summary()["set_aside"] == 0


def test_a_case_that_comes_back_has_its_reference_again(home, hers, image):
    teach(home, image, first := save(image, "1000"))
    before = references(home)
    teach(home, objects.selection(hers, [first], objects.REJECTED_FOR_QUALITY))
    assert references(home) == {}
    teach(home, save(image, "1200", shift=2), save(image, "0900", shift=1))
    assert references(home) == before


@pytest.mark.parametrize("loss", ["failed", "deleted by hand", "no rows"])
def test_cases_stay_when_their_images_fail_or_are_lost(home, hers, image, loss):
    chest, negative = study("A", accession="CT"), study("A", accession="N", date="20250101")
    teach(home, image, save(image, "1000"), *objects.ct_series(chest, phantoms.chest(0)[0]))
    teach(home, objects.mammogram(negative, phantom(1, False).image, "R"), objects.report(negative, "BI-RADS 1."))
    before = records(home), records(home, "exams")
    assert [len(kind) for kind in before] == [3, 1]
    images = [one for one in instances.of_patient(home.database, "A") if one.instance.kind in ("mammogram", "ct")]
    if loss == "failed":
        instances.set_aside(home.database, instances.versions(images), "it took too long", failed=True)
    elif loss == "deleted by hand":
        for path in instances.files(images):
            path.unlink()
    else:
        home.database.run("DELETE FROM instances")
    home.learner().learn("A")
    assert (records(home), records(home, "exams")) == before


def test_a_report_that_breaks_the_reader_costs_only_itself(home, hers, image, monkeypatch):
    monkeypatch.setattr("likecase.text.parsing.parser.MAX_CHARACTERS", 4)
    message = "MSH|^~\\&|RIS|S|L|S|20240116||ORU^R01|1|P|2.5.1\rPID|1||A\rOBR|1||{}{}F\rOBX|1|TX|||XYZZY||||||F"
    arrive(home.inbox, message.format(hers.accession, "|" * 22).encode(), "1", Origin("RIS"), ".hl7")
    teach(home, image, save(image, "1000"))
    assert [case.label for case in cases(home)] == ["mass"]
    assert [(row["what"], row["peer"]) for row in home.status.problems()["failed"]] == [("object", "RIS")]
    teach(home, objects.selection(hers, [image], objects.REJECTED_FOR_QUALITY))
    assert cases(home) == []


def test_what_learning_adds_to_an_imported_case_never_becomes_its_evidence(tmp_path, image):
    (path,) = saved(tmp_path, [image])
    row = ",".join(map(str, ["R1", "A", path.name, *astuple(phantom(0).mass), "mass", "L"]))
    (tmp_path / "t.csv").write_text(f"id,patient,image,x,y,width,height,label,laterality\n{row}\n")
    kind = kind_named("regions")
    rows = kind.tables().read_cases(tmp_path / "t.csv")
    results = [Biopsy(Patient("A"), "L", "benign", "20240201"), Biopsy(Patient("A"), "L", "malignant", "20240301")]
    outcomes = set()
    for number, steps in enumerate(list(permutations([None, *results]))[::2]):
        home = make_home(tmp_path / str(number))
        for step in steps:
            import_biopsies(home.learner(), [step]) if step else import_cases(home.learner(), home.inbox, kind, rows)
        work(home)
        outcomes.add(cases(home)[0].pathology)
        assert import_cases(home.learner(), home.inbox, kind, rows).unchanged == 1
    assert len(outcomes) == 1
    assert outcomes != {"benign"}
