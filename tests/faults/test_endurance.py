"""Many objects, sound and mutated."""

import random
import re
import socket
import subprocess
import threading
import time
from collections import Counter

import numpy as np
import pytest
from pydicom.uid import JPEGLosslessSV1

from likecase.cases import Box, Origin, Patient, Volume
from likecase.demo import objects
from likecase.network.part10 import open_part10
from tests.faults.rig import PATIENCE, body, drawn, lists_by_study, processes, quiet_home, send, sending
from tests.support import dicom
from tests.support.node import arrive, await_idle, encoded, list_text, log_of, served, study
from tests.support.operations import verify
from tests.support.peers import HOST, wait_until

pytestmark = pytest.mark.timeout(7200)

TAG, SERIAL = "999999999999", "8888888"
"""Stand in a template for a patient's number and for an object's, so that copies are made by replacing bytes."""
TEMPLATE = objects.Study(Patient(f"ID{TAG}"), name=f"Name^{TAG}", uid=f"1.2.{TAG}.1", accession=f"A{TAG}")


def template(dataset, **attributes):
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = f"1.3.{TAG}.{SERIAL}"
    return encoded(dicom.changed(dataset, **attributes))


def copy_of(file, tag, serial):
    """The UID and the file."""
    serial = str(1_000_000 + serial)
    return f"1.3.{tag}.{serial}", file.replace(TAG.encode(), tag.encode()).replace(SERIAL.encode(), serial.encode())


def new_tag(rng):
    return str(rng.randrange(10**11, 8 * 10**11))


def ask_anew(home, pacs, name):
    asker = study(name)
    assert send(home, *reversed(drawn(asker, 1, None)), asks=True) == [0, 0]
    (answer,) = wait_until(lambda: lists_by_study(pacs)[asker.uid], PATIENCE)
    assert re.search(r"M-\w{8}", list_text([answer]))


def test_a_soak_leaves_memory_threads_and_handles_flat(tmp_path, pacs, long):
    home, rng = quiet_home(tmp_path / "home", pacs.port), random.Random(0)
    patients, queries = 500 if long else 10, Counter()
    image = template(dicom.small_mammogram(TEMPLATE, Rows=16, Columns=16, PixelData=bytes(512)))
    report = template(objects.report(TEMPLATE, "There is a mass in the left breast. BI-RADS 4."))

    def load(count):
        """For each patient 100 instances and 20 probes, while one request follows another."""
        done, failures = threading.Event(), []

        def keep_asking():
            try:
                while True:
                    ask_anew(home, pacs, f"ASKER{queries['answered']}")
                    pacs.stored.clear()
                    queries["answered"] += 1
                    if done.wait(1):
                        return
            except Exception as error:
                failures.append(error)

        (asking := threading.Thread(target=keep_asking)).start()
        try:
            for _ in range(count):
                tag = new_tag(rng)
                with sending(home) as store:
                    for serial in range(100):
                        uid, file = copy_of(image if serial else report, tag, serial)
                        assert store(uid, body(file)) == 0
                for _ in range(20):
                    socket.create_connection((HOST, home.settings.node.port)).close()
            wait_until(lambda: not home.inbox.names(), PATIENCE)
        finally:
            done.set()
            asking.join()
        assert not failures
        await_idle(home, PATIENCE)

    def settled():
        earlier = processes(node.pid)
        time.sleep(1)
        return earlier == processes(node.pid) and "learn" not in {one.name for one in earlier} and earlier

    def use():
        """Of the processes that an idle node keeps."""
        found = wait_until(settled, PATIENCE)
        return {one.pid for one in found}, np.sum([(one.megabytes, one.threads, one.handles) for one in found], 0)

    with served(home) as node:
        send(home, *drawn(study("TEACHER")))
        await_idle(home, PATIENCE)
        load(patients // 5)
        pids, before = use()
        load(patients - patients // 5)
        wait_until(lambda: (use()[1][1:] <= np.add(before[1:], (0, 4))).all(), 60)
        same_pids, after = use()

    print(f"{patients * 100} instances, {patients * 20} probes, {queries['answered']} requests")
    print("MB, threads and handles after a fifth:", before.round(), "and at the end:", after.round())
    assert same_pids == pids
    assert after[0] < before[0] * 1.1
    now = home.status.summary()
    assert (now["instances"], now["failed"]) == (patients * 100 + 2 * queries["answered"] + 2, 0)


def seeds(folder, program):
    """A sound image, and a template for each kind of object. Each copy of one is in a study of its own."""
    image = dicom.small_mammogram(TEMPLATE, SOPInstanceUID=f"1.4.{TAG}")
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    circle = dicom.annotation("CIRCLE", [0.5, 0.5, 0.6, 0.5], "DISPLAY", "mass")
    datasets = [
        objects.drawing(image, [Box(1, 2, 30, 40)], "mass"),
        dicom.ohif_drawing(TEMPLATE, image, [("ELLIPSE", [30, 10, 30, 50, 20, 30, 40, 30])], "mass"),
        dicom.presentation_state(TEMPLATE, image, [circle]),
        dicom.segmentation(image, np.eye(image.Rows, image.Columns)),
        objects.report(TEMPLATE, "There is a mass in the left breast. BI-RADS 4.", replaces=["1.2"]),
        dicom.pdf_report(TEMPLATE, "BI-RADS 1."),
        objects.selection(TEMPLATE, [image]),
        dicom.small_mammogram(TEMPLATE, Rows=16, Columns=16, PixelData=image.PixelData[:512]),
        *objects.ct_series(TEMPLATE, Volume(np.zeros((1, 16, 16), np.int16))),
    ]
    files = [template(one, StudyInstanceUID=f"1.2.{TAG}.{SERIAL}") for one in datasets]
    (folder / "plain.dcm").write_bytes(files[-2])
    subprocess.run([program("dcmcjpeg"), folder / "plain.dcm", folder / "lossless.dcm"], check=True)
    return encoded(image), [*files, (folder / "lossless.dcm").read_bytes()]


def mutated(file, rng):
    data, start = bytearray(file), len(file) - len(body(file))
    for _ in range(rng.choice([1, 1, 3])):
        at, length = rng.randrange(start, len(data)), rng.choice([1, 2, 4])
        data[at : at + length] = rng.choice([rng.randbytes(length), b"\xff" * length, bytes(length), b"\\" * length])
    cut = rng.randrange(start, len(data))
    return bytes(rng.choice([data] * 8 + [data[:cut], data[:cut] + data[cut + 2 :]]))


def test_mutated_objects_stop_nothing_and_reach_no_other_patient(tmp_path, pacs, program, long):
    home, rng = quiet_home(tmp_path / "home", pacs.port, node={"wait_seconds": 2}), random.Random(0)
    image, files = seeds(tmp_path, program)
    tags = [new_tag(rng) for _ in range(200 if long else 6)]

    with served(home) as node:
        send(home, *drawn(study("TEACHER")))
        for tag in tags:
            arrive(home.inbox, copy_of(image, tag, 0)[1], f"1.4.{tag}", Origin("PACS"))
            for serial in range(50):
                uid, file = copy_of(files[serial % len(files)], tag, serial)
                arrive(home.inbox, mutated(file, rng), uid, Origin("PACS", asks=rng.random() < 0.2))
        await_idle(home, 6 * PATIENCE)
        ask_anew(home, pacs, "NEXT")
        assert node.poll() is None

    problems, log = home.status.problems(20_000), log_of(home).read_text()
    asks = "SELECT count(*), count(answer), sum(closed IS NULL) FROM asks WHERE patient_id != 'NEXT'"
    ((asked, answered, still_open),) = home.database.run(asks)
    print(f"{len(tags) * 50} objects, {len(problems['failed'])} refused; {asked} asked, {answered} answered")
    assert {row["what"] for row in problems["failed"]} == {"object"}
    assert not re.search("unforeseen|longer than limits|Traceback", log + str(problems))
    # GDCM can crash on a damaged JPEG Lossless stream. That must cost the one file, and nothing else may crash.
    crashed = home.database.column("SELECT file FROM instances WHERE reason LIKE '%crashed%'")
    print(f"{len(crashed)} crashed a decoder")
    assert all(open_part10(home.layout.instances / name).meta.syntax == JPEGLosslessSV1 for name in crashed)
    assert log.count("broke down") == len(crashed)
    assert home.status.summary()["instances"] == len(tags) * 51 + 4
    assert not still_open
    # An answer needs a study to join, so only a request whose study cannot be read goes without. It counts as failed.
    unanswered = """SELECT reason FROM asks JOIN instances USING (version)
                    WHERE answer IS NULL AND asks.patient_id != 'NEXT' AND (instances.study_uid != '' OR NOT failed)"""
    assert home.database.column(unanswered) == []
    assert answered > asked / 2
    for answer in pacs.stored:
        assert len(set(re.findall(r"\d{12}", encoded(answer).decode("latin-1"))).intersection(tags)) <= 1
    assert not set(re.findall(r"\d{12}", log + str(problems))).intersection(tags)
    assert verify(home) == []
