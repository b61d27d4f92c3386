"""The whole loop with Orthanc and the shipped rule. LIKECASE_TEST_DRAWINGS=300 runs it at full length."""

import os
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from likecase.demo import objects
from tests.support.hospital import answer_in, queued, routing
from tests.support.node import await_idle, cases, encoded, list_text, mammogram, served, study
from tests.support.nodules import scan
from tests.support.peers import HOST, free_port, wait_until

DRAWINGS = int(os.environ.get("LIKECASE_TEST_DRAWINGS", 8))
MISSED = 2


@pytest.mark.timeout(600 + 15 * DRAWINGS)
def test_every_drawing_is_answered_and_learnt_after_an_outage_and_amid_resends(program, tmp_path, stocked_home):
    port, pacs_port, folder = free_port(), free_port(), tmp_path / "pacs"
    peer = {"ae_title": "ORTHANC", "host": HOST, "port": pacs_port}
    # A question that is repeated after wait_seconds may rightly get a second answer, and the machine may be slow.
    home = stocked_home(tmp_path / "home", peers=[peer], node={"port": port, "wait_seconds": 86_400})
    phantoms = [mammogram(study(f"Q{number}"), 1000 + number) for number in range(MISSED + DRAWINGS)]
    studies = [(image, objects.drawing(image, [phantom.mass], "mass")) for phantom, image in phantoms]

    with routing(program, folder, port, DicomPort=pacs_port) as pacs:
        for image, drawing in studies[:MISSED]:
            pacs.upload(encoded(image))
            pacs.upload(encoded(drawing))
        wait_until(lambda: sum(task.startswith("ask") for task in queued(folder)) == MISSED)

    with routing(program, folder, port, DicomPort=pacs_port) as pacs, served(home), ThreadPoolExecutor(3) as pool:
        wait_until(lambda: not queued(folder), 120)  # Nothing new was stored, so the node has set this off.

        def resend(resource, title):
            pacs.rest("POST", f"/modalities/{title}/store", json={"Resources": [resource], "Priority": 10})

        def read(number):
            """Saves a drawing, while its study and the drawing itself are sent again to either title."""
            (image, drawing), chance = studies[number], Random(number)
            stored = pacs.upload(encoded(image))
            resend(stored["ID"], "LIKECASE")
            saved = pacs.upload(encoded(drawing))
            resend(stored["ParentStudy"], "LIKECASE")
            resend(chance.choice([stored["ID"], saved["ID"]]), "LIKECASE")
            resend(saved["ID"], chance.choice(["LIKECASE", "LIKECASE_ASK"]))

        nodule, slices = scan(study("LUNG"), 1000)
        for dataset in [*slices, objects.drawing(slices[1], [nodule.box])]:
            pacs.upload(encoded(dataset))
        list(pool.map(read, range(MISSED, len(studies))))
        wait_until(lambda: not queued(folder), 120 + 5 * DRAWINGS)
        await_idle(home, 400 + 5 * DRAWINGS)
        answers = [answer_in(pacs, image.StudyInstanceUID) for image, _ in studies]
        assert "Size: about" in list_text(answer_in(pacs, slices[0].StudyInstanceUID, 1))

    assert [len(answer) for answer in answers] == [3] * len(studies)
    assert all("Mass vote" in list_text(answer) for answer in answers)
    assert {image.PatientID for image, _ in studies} <= {case.patient.id for case in cases(home)}
    assert home.status.summary()["failed"] == 0
