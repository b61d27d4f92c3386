from dataclasses import astuple, replace

import pytest

from likecase.cases import Merge, Patient
from likecase.demo import objects, phantoms
from likecase.kinds.chest.rows import read_exams
from likecase.kinds.mammography.rows import read_regions
from likecase.kinds.registry import kind_named
from likecase.operations.importing import import_cases
from likecase.storage import identities
from tests.support.node import cases, mammogram, saved, study, work
from tests.support.operations import correct, import_exams, import_regions


def mass_rows(folder, burned_in="NO"):
    phantom, image = mammogram(study("OLD"))
    image.BurnedInAnnotation = burned_in
    (path,) = saved(folder, [image])
    row = ",".join(map(str, ["R1", "OLD", path.name, *astuple(phantom.mass), "mass"]))
    (folder / "t.csv").write_text(f"id,patient,image,x,y,width,height,label\n{row}\n")
    return read_regions(folder / "t.csv", labelled=True)


@pytest.mark.parametrize("label", ["normal", None])
def test_a_correction_outlasts_a_merge_and_another_import(home, tmp_path, label):
    rows = mass_rows(tmp_path)
    import_regions(home, rows)
    with home.engine.regions.transaction() as transaction:
        reference = transaction.by_id("R1").reference
    correct(home, reference, label, "tester")
    identities.merge(home.database, Merge(Patient("OLD"), Patient("NEW")))
    work(home)
    import_regions(home, rows)
    assert [case.label for case in cases(home)] == ([label] if label else [])


@pytest.mark.parametrize("burned_in", ["YES", "NO"])
def test_an_imported_case_knows_whether_its_images_bear_text(home, tmp_path, burned_in):
    import_regions(home, mass_rows(tmp_path, burned_in))
    series = objects.ct_series(study("A"), phantoms.chest(0)[0])
    series[5].BurnedInAnnotation = burned_in
    saved(tmp_path / "series", series)
    (tmp_path / "exams.csv").write_text("id,patient,image\nE1,A,series\n")
    import_exams(home, read_exams(tmp_path / "exams.csv"))
    assert [case.burned_in_text for case in (*cases(home), *cases(home, "exams"))] == [burned_in == "YES"] * 2


@pytest.mark.parametrize(("second_patient", "counts"), [("OTHER", (0, 0, 0, 1)), ("OLD", (0, 0, 1, 0))])
def test_of_two_imports_at_once_with_one_id_only_the_first_adds_it(home, tmp_path, second_patient, counts):
    first = mass_rows(tmp_path)
    second, outcomes = [replace(first[0], patient=Patient(second_patient))], []

    def overtake(rows):
        outcomes.append(import_regions(home, first))

    late = import_cases(home.learner(), home.inbox, kind_named("regions"), second, overtake)
    assert outcomes[0].added == 1
    assert (late.added, late.replaced, late.unchanged, len(late.bad)) == counts
    assert [case.patient.id for case in cases(home)] == ["OLD"]
