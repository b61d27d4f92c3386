from dataclasses import replace

import pytest

from likecase.cases import Biopsy, Merge, Origin, Patient
from likecase.demo import objects, phantoms
from likecase.errors import LikecaseError
from likecase.kinds.mammography import extraction
from likecase.library.store import Store
from likecase.operations import cases as correcting
from likecase.operations.backup import back_up
from likecase.operations.importing import import_biopsies
from likecase.pipeline.erasure import Eraser
from likecase.storage import identities
from tests.support.node import (
    arrive,
    ask,
    cases,
    encoded,
    eraser,
    files_holding,
    likecase,
    list_text,
    mammogram,
    receive,
    study,
    teach,
    work,
)
from tests.support.operations import verify


def labelled(of, seed=0):
    phantom, image = mammogram(of, seed)
    return image, objects.drawing(image, [phantom.mass], "mass")


def test_nothing_of_a_forgotten_patient_is_in_a_later_backup(taught, tmp_path):
    breast, chest = study("ERASE-ME", name="Zebedee^Quux"), study("ERASE-ME", name="Zebedee^Quux", accession="CT-77")
    series = objects.ct_series(chest, phantoms.chest(0, "normal")[0])
    teach(taught, *labelled(breast, 100), *series, objects.report(chest, "Emphysema, says Dr Xyzzy."))
    ask(taught, *labelled(breast, 101))

    erased = eraser(taught).erase_patient(Patient("ERASE-ME"), "tester")
    assert (erased.cases, erased.objects) == (2, len(series) + 5)
    assert (len(cases(taught)), cases(taught, "exams"), verify(taught)) == (60, [], [])
    back_up(taught.database, taught.store, tmp_path / "backup")
    everything = b"".join(path.read_bytes() for path in (tmp_path / "backup").rglob("*") if path.is_file())
    assert b"ACC-P1" in everything
    for secret in ("ERASE-ME", "Zebedee", "Xyzzy", "CT-77", breast.uid, chest.uid):
        assert secret.encode() not in everything


def test_an_answer_that_shows_her_and_has_not_gone_out_is_made_anew(taught):
    with taught.engine.regions.transaction() as transaction:
        (mass,) = (record for record in transaction.by_patient_id("P0") if record.case.label == "mass")
    assert mass.reference in list_text(ask(taught, *labelled(study("ASKER"), 0)))
    eraser(taught).erase_patient(Patient("P0"), "tester")
    assert list(taught.layout.answers.iterdir()) == []
    assert mass.reference not in list_text(ask(taught))


def test_forgetting_a_study_leaves_her_other_studies(home):
    first, second = study("A"), study("A", accession="OTHER")
    teach(home, *labelled(first), *labelled(second, 1))
    eraser(home).erase_study(first.uid, "tester")
    work(home)
    assert [case.study_uid for case in cases(home)] == [second.uid]
    assert len(list(home.layout.instances.iterdir())) == 2


def test_one_id_under_two_issuers_is_two_patients(home):
    teach(home, *labelled(study("7", "NORTH")), *labelled(study("7", "SOUTH"), 1))
    with pytest.raises(LikecaseError, match="--issuer"):
        eraser(home).erase_patient(Patient("7"), "tester")
    eraser(home).erase_patient(Patient("7", "NORTH"), "tester")
    work(home)
    assert [case.patient for case in cases(home)] == [Patient("7", "SOUTH")]


def test_forgetting_follows_merges_and_empties_the_inbox(home):
    teach(home, *labelled(study("OLD")))
    identities.merge(home.database, Merge(Patient("OLD"), Patient("NEW")))
    work(home)
    assert [case.patient.id for case in cases(home)] == ["NEW"]
    receive(home, labelled(study("OLD"), 1))
    eraser(home).erase_patient(Patient("NEW"), "tester")
    assert (
        cases(home)
        == home.inbox.names()
        == list(home.layout.instances.iterdir())
        == home.database.run("SELECT * FROM merges")
    )


def test_a_job_in_flight_cannot_bring_her_back(home, monkeypatch):
    draft = extraction.prepare_region

    def forget_meanwhile(*arguments):
        eraser(home).erase_patient(Patient("A"), "tester")
        return draft(*arguments)

    monkeypatch.setattr(extraction, "prepare_region", forget_meanwhile)
    teach(home, *labelled(study("A")))
    assert cases(home) == []


def test_an_id_that_was_merged_away_under_one_issuer_is_still_two_patients(home):
    teach(home, *labelled(study("7", "NORTH")), *labelled(study("7", "SOUTH"), 1))
    identities.merge(home.database, Merge(Patient("7", "NORTH"), Patient("8", "NORTH")))
    work(home)
    with pytest.raises(LikecaseError, match="--issuer"):
        eraser(home).erase_patient(Patient("7"), "tester")
    assert len(cases(home)) == 2


def test_her_answers_go_also_if_the_request_has_moved_to_another_study(home):
    report = objects.report(study("A"), "There is emphysema.")
    assert ask(home, report)
    report.StudyInstanceUID = objects.new_uid()
    teach(home, report)
    eraser(home).erase_patient(Patient("A"), "tester")
    assert list(home.layout.answers.iterdir()) == home.database.run("SELECT * FROM answers") == []


SECRETS = ("ZQ-4711", "Zebedee", "ACC-ZQ")


def secret_study(**more):
    return study("ZQ-4711", **{"name": "Zebedee^Quux", "accession": "ACC-ZQ", **more})


def test_no_file_of_the_home_holds_her_once_she_is_erased(taught):
    hers = secret_study()
    teach(taught, *labelled(hers, 100), objects.report(hers, "Mrs Zebedee has a mass in the left breast."))
    taught.engine.regions.train()
    teach(taught, *ask(taught, *labelled(study("ASKER"), 100)), *ask(taught, *labelled(hers, 101)))
    assert {"data.mdb"} < set(files_holding(taught, *SECRETS))
    (reference,) = (record.reference for record in taught.store.cases_of("ZQ-4711"))
    eraser(taught).erase_patient(hers.patient, "tester")
    assert files_holding(taught, *SECRETS, hers.uid) == []
    assert files_holding(taught, reference) == ["audit.log"]


@pytest.mark.parametrize("damage", ["no study", "no header", "partial file"])
def test_her_damaged_objects_are_erased_too(home, damage):
    image = labelled(secret_study())[0]
    teach(home, *labelled(secret_study()))
    if damage == "no study":
        del image.StudyInstanceUID
        teach(home, image)
    elif damage == "no header":
        arrive(home.inbox, b"\xff" * 7 + encoded(image)[200:], "1.2.3", Origin("PACS"))
    else:
        (home.layout.scratch / "left.part").write_bytes(encoded(image)[:5000])
    eraser(home).erase_patient(Patient("ZQ-4711"), "tester")
    assert files_holding(home, *SECRETS) == []


def test_she_is_not_learnt_again_until_staff_allow_it_though_she_may_be_asked_about(home):
    teach(home, *labelled(secret_study()))
    likecase(home.path, "forget", "--patient", "ZQ-4711")
    identities.merge(home.database, Merge(Patient("ZQ-4711"), Patient("LATER")))
    image, drawing = labelled(secret_study(), 1)
    teach(home, image, drawing, *labelled(study("LATER"), 2))
    work(home, kinds=["erase"])
    assert import_biopsies(home.learner(), [Biopsy(Patient("ZQ-4711"), "L", "benign")]).erased == 1
    assert cases(home) == files_holding(home, *SECRETS, "LATER") == []

    ask(home, drawing, minutes=0)
    receive(home, [image])  # As a fetch would bring it.
    assert len(ask(home)) == 3
    assert cases(home) == []

    assert "same options" in likecase(home.path, "allow", "--patient", "OTHER", check=False).stderr
    likecase(home.path, "allow", "--patient", "ZQ-4711")
    teach(home, image, drawing, *labelled(study("LATER"), 2))
    assert len(cases(home)) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_a_later_merge_extends_an_erasure_to_her_other_id(home, order):
    teach(home, *labelled(secret_study()), *labelled(study("HER-OTHER"), 1), *labelled(study("STRANGER"), 2))
    eraser(home).erase_patient(Patient("ZQ-4711"), "tester")
    identities.merge(home.database, Merge(*[Patient("ZQ-4711"), Patient("HER-OTHER")][::order]))
    work(home, kinds=["erase"])
    assert [case.patient.id for case in cases(home)] == ["STRANGER"]
    assert files_holding(home, *SECRETS, "HER-OTHER") == []

    likecase(home.path, "allow", "--patient", "ZQ-4711")
    teach(home, *labelled(study("HER-OTHER"), 1))
    assert len(cases(home)) == 2


def test_a_merge_of_her_id_under_another_issuer_deletes_nothing(home):
    teach(home, *labelled(study("0042", "NORTH")), *labelled(study("7", "SOUTH"), 1), *labelled(study("8", "SOUTH"), 2))
    eraser(home).erase_patient(Patient("0042"), "tester")
    for prior, surviving in (("0042", "7"), ("0042", "7"), ("7", "8")):
        identities.merge(home.database, Merge(Patient(prior, "SOUTH"), Patient(surviving, "SOUTH")))
        work(home, kinds=["erase"])
    assert sorted(case.patient.id for case in cases(home)) == ["7", "8"]


def test_an_erased_study_stays_out_and_her_others_do_not(home):
    first, second = secret_study(), secret_study(accession="OTHER")
    teach(home, *labelled(first))
    eraser(home).erase_study(first.uid, "tester")
    teach(home, *labelled(first), objects.report(replace(first, uid="1.2.3"), "A mass."), *labelled(second, 1))
    assert [case.study_uid for case in cases(home)] == [second.uid]
    assert files_holding(home, first.uid, first.accession) == []


class Killed(BaseException):
    pass


@pytest.mark.parametrize("finisher", ["forget", "node"])
@pytest.mark.parametrize("step", ["_erase_cases", "_remove_files", "scrub"])
def test_an_erasure_that_is_cut_short_is_finished(home, monkeypatch, step, finisher):
    def die(*_):
        raise Killed

    hers = secret_study()
    teach(home, *labelled(hers))
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Store if step == "scrub" else Eraser, step, die)
        eraser(home).erase_study(hers.uid, "tester")
    assert home.status.pending()
    if finisher == "forget":
        assert eraser(home).erase_study(hers.uid, "tester").found
    else:
        work(home, kinds=["erase"])
    assert cases(home) == files_holding(home, *SECRETS, hers.uid) == []
    assert not home.status.pending()


@pytest.mark.parametrize("order", [1, -1], ids=["image first", "drawing first"])
def test_a_drawing_without_her_issuer_stays_out_with_the_rest_of_her_new_study(home, order):
    teach(home, *labelled(secret_study(issuer="NORTH")))
    eraser(home).erase_patient(Patient("ZQ-4711", "NORTH"), "tester")
    image, drawing = labelled(secret_study(issuer="NORTH", accession="NEW"))
    del drawing.IssuerOfPatientID
    for one in (image, drawing)[::order]:
        teach(home, one)
    assert (home.status.summary()["instances"], list(home.layout.instances.iterdir())) == (0, [])


def test_a_correction_that_an_erasure_overtakes_is_not_kept(home, monkeypatch):
    teach(home, *labelled(study("ZEBEDEE")))
    (record,) = home.store.cases_of("ZEBEDEE")
    monkeypatch.setattr(correcting, "has_pathology", lambda _: eraser(home).erase_patient(Patient("ZEBEDEE"), "tester"))
    with pytest.raises(LikecaseError, match="removed"):
        correcting.correct(home.learner(), home.audit, record.reference, "", "tester", "benign")
    assert files_holding(home, "ZEBEDEE") == []
