"""One running node beside Orthanc, a workstation and a RIS."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from likecase.cases import Patient
from likecase.demo import objects, phantoms
from likecase.pipeline.home import Home
from likecase.storage.digests import digest
from tests.support.hospital import answer_in, audit_log, tell, tell_result
from tests.support.node import (
    AdjustableClock,
    ask,
    await_idle,
    cases,
    encoded,
    eraser,
    labelled_studies,
    likecase,
    list_text,
    log_of,
    mammogram,
    saved,
    served,
    study,
    work,
)
from tests.support.operations import verify
from tests.support.peers import HOST, free_port, orthanc, stand_in_pacs, storescu, wait_until


@pytest.fixture(scope="module")
def site(program, tmp_path_factory, stocked_home):
    """Orthanc answers to any title, so it is listed once for each way of fetching."""
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    with orthanc(program, folder / "pacs", {"LIKECASE": port}) as pacs, stand_in_pacs() as workstation:
        peers = [
            {"ae_title": "ORTHANC", "port": pacs.port},
            {"ae_title": "GET", "port": pacs.port, "fetch": "get"},
            {"ae_title": "DICOMWEB", "dicomweb_url": pacs.dicomweb_url, "fetch": "dicomweb"},
            {"ae_title": "WORKSTATION", "port": workstation.port, "fetch": "none"},
            {"ae_title": "ROUTER", "port": pacs.port, "answers_to": ["WORKSTATION"]},
        ]
        home = stocked_home(
            folder / "home",
            peers=[{"host": HOST, **peer} for peer in peers],
            node={"port": port},
            hl7={"hosts": [HOST], "port": free_port()},
        )

        def send(datasets, calling="ORTHANC", called="LIKECASE_ASK"):
            sent = storescu(program, port, "-R", *saved(folder / "sent", datasets), calling=calling, called=called)
            assert sent.returncode == 0, sent.stderr

        with served(home):
            yield SimpleNamespace(home=home, pacs=pacs, workstation=workstation, send=send)


def question(name, seed=1000):
    phantom, image = mammogram(study(name), seed)
    return image, objects.drawing(image, [phantom.mass])


def asked(site, *datasets):
    """The text of the list that comes back to the workstation."""
    site.workstation.stored.clear()
    site.send(datasets, "WORKSTATION")
    await_idle(site.home)
    return list_text(site.workstation.stored)


@pytest.mark.parametrize("peer", ["ORTHANC", "GET", "DICOMWEB"], ids=["move", "get", "dicomweb"])
def test_a_drawing_sent_alone_is_answered_once_its_image_is_fetched(site, peer):
    image, drawing = question(f"FETCH-{peer}")
    site.pacs.upload(encoded(image))
    site.send([drawing], peer)
    assert "Mass vote" in list_text(answer_in(site.pacs, image.StudyInstanceUID))


def test_a_request_waits_for_an_image_that_the_pacs_does_not_have_yet(site):
    image, drawing = question("LATE")
    site.send([drawing])
    wait_until(lambda: [one["what"] for one in site.home.status.problems()["waiting"]] == ["answer job"], 120)
    site.send([image], called="LIKECASE")
    assert "Mass vote" in list_text(answer_in(site.pacs, image.StudyInstanceUID))


def test_a_request_is_told_when_its_image_never_came(site):
    _, drawing = question("NEVER")
    site.send([drawing])
    wait_until(lambda: any("waiting for the images" in one["reason"] for one in site.home.status.problems()["waiting"]))
    with site.home.database.transaction():
        site.home.database.run("UPDATE asks SET received = received - ?", site.home.settings.node.wait_seconds)
        site.home.database.run("UPDATE jobs SET due = 0")
    assert "never reached Likecase" in list_text(answer_in(site.pacs, drawing.StudyInstanceUID, 1))


def test_answers_go_where_answers_to_says_and_not_to_the_asker(site):
    await_idle(site.home)
    site.workstation.stored.clear()
    site.send(question("ROUTED"), "ROUTER")
    await_idle(site.home)
    assert [one.PatientID for one in site.workstation.stored] == ["ROUTED"] * 3
    assert not site.pacs.rest("POST", "/tools/lookup", data="ROUTED").json()


def test_hl7_makes_an_exam_searchable_corrects_it_and_merges_its_patient(site):
    home, hers = site.home, study("TEMPORARY")

    def similar(text, asker="READER"):
        await_idle(home)
        return asked(site, objects.report(study(asker), text)).lower()

    site.send(objects.ct_series(hers, phantoms.chest(1, "effusion")[0]), called="LIKECASE")
    tell_result(home, hers, "P", "Large left pleural effusion.")
    assert "rank 1" not in similar("Pleural effusion.")

    tell_result(home, hers, "F", "Large left pleural effusion.")
    assert "effusion" in similar("Pleural effusion.").partition("rank 1")[2]

    tell_result(home, hers, "C", "Left pneumothorax. No pleural effusion.")
    match = similar("Pneumothorax.", asker="LASTING").partition("rank 1")[2]
    assert "pneumothorax" in match and "effusion" not in match

    tell(home, "ADT^A40", "PID|1||LASTING", "MRG|TEMPORARY")
    assert "rank 1" not in similar("Pneumothorax.", asker="LASTING")
    assert [exam.patient for exam in cases(home, "exams")] == [Patient("LASTING")]
    assert home.status.summary()["hl7_messages"] == {"report": 2, "preliminary": 1, "id_change": 1}
    assert ("merged", HOST) in {(one["event"], one["who"]) for one in audit_log(home)}


def test_a_backup_taken_while_the_node_learns_restores_to_the_same_answers(site, tmp_path):
    await_idle(site.home)
    with ThreadPoolExecutor() as pool:
        site.send(list(labelled_studies(2, first=100)), called="LIKECASE")
        more = pool.submit(site.send, [mammogram(study(f"BUSY{n}"), n)[1] for n in range(6)], called="LIKECASE")
        likecase(site.home.path, "backup", tmp_path / "backup")
        more.result()
    likecase(tmp_path / "restored", "restore", tmp_path / "backup")
    restored = Home(tmp_path / "restored", clock=AdjustableClock())
    work(restored)
    await_idle(site.home)

    assert cases(restored) == cases(site.home)
    assert not verify(restored)
    assert not [path for path in (tmp_path / "backup").rglob("*") if path.stat().st_mode & 0o077]
    # A case learnt after the copy gets another reference in each home.
    image, drawing = question("AFTER")
    answers = list_text(ask(restored, image, drawing)), asked(site, image, drawing)
    first, second = ([line.partition("; case ")[0] for line in text.splitlines()] for text in answers)
    assert first == second and "Mass vote" in answers[0]

    refused = likecase(tmp_path / "restored", "restore", tmp_path / "backup", check=False)
    assert refused.returncode and "already holds data" in refused.stderr
    assert "not empty" in likecase(site.home.path, "backup", tmp_path / "backup", check=False).stderr


def test_the_audit_log_says_who_did_what_and_no_log_names_a_patient(site, program):
    home, (image, drawing) = site.home, question("SECRET7")
    site.send([image], "GET", "LIKECASE")
    wait_until(lambda: not home.inbox.names())  # Or the question would be admitted first.
    reference = asked(site, drawing).split("; case ")[1].split()[0]
    assert json.loads(likecase(home.path, "case", reference, "--json").stdout)["label"] == "mass"
    eraser(home).erase_patient(Patient("SECRET7"), "an administrator")
    assert storescu(
        program, home.settings.node.port, *saved(home.path.parent / "sent", [image]), calling="X"
    ).returncode
    wait_until(lambda: audit_log(home)[-1]["event"] == "refused")

    entries = audit_log(home)
    about_her = [
        (one["event"], one["who"]) for one in entries if one.get("study") == digest(image.StudyInstanceUID)[:12]
    ]
    assert about_her == [("sent", "GET"), ("asked", "WORKSTATION"), ("answered", "WORKSTATION")]
    assert [one["event"] for one in entries[-3:]] == ["resolved", "erased", "refused"]
    assert reference in json.dumps(entries[-3])
    logs = json.dumps(entries) + log_of(home).read_text()
    assert "SECRET7" not in logs and image.StudyInstanceUID not in logs
