"""One life of a node in which everything goes wrong, for patients whose identifiers are easy to spot."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hl7.client import MLLPClient

from likecase.cases import Origin
from likecase.demo import objects
from likecase.storage import counts, instances
from tests.faults.rig import PATIENCE, body, drawn, lists_by_study, processes, quiet_home, send, sending
from tests.support import dicom
from tests.support.node import arrive, cases, encoded, likecase, list_text, log_of, study, teach
from tests.support.peers import HOST, free_port, is_listening, stand_in_pacs, wait_until

pytestmark = pytest.mark.timeout(3600)

SECRET = re.compile(r"(?i)zebedee\w*")
HL7 = (
    "MSH|^~\\&|RIS|SITE|LIKECASE|HERE|20240506120000||{}|1|P|2.5.1\rPID|||{}||Zebedee^Hl7\r"
    "OBR||||||||||||||||||ZebedeeAcc|||||||F\rOBX||TX|18748-4||Mrs Zebedee has a mass.||||||F\r"
)
CAUSES = {
    "HEADER-CRASH": "crashed",
    "HEADER-BUG": "unforeseen KeyError",
    "PIXELS-HANG": "longer than limits.job_seconds",
    "PIXELS-SWELL": "more memory than limits.job_memory_mb",
    "PIXELS-BUG": "unforeseen KeyError",
    "RECORD-BUG": "unforeseen KeyError",
    "SEARCH-BUG": "unforeseen KeyError",
    "GDCM": "crashed",
    "TRUNCATED": "set aside",
}


def secret_study(who):
    return study(f"Zebedee{who}", name=f"Zebedee{who}^Q", accession=f"Zebedee{who}"[:16])


def spoilt(of, fault, folder, program):
    """The UIDs and files of a request or lesson with this fault."""
    if fault in ("RECORD-BUG", "SEARCH-BUG"):
        report = objects.report(of, f"{of.name} has a mass. {fault}")
        return [(report.SOPInstanceUID, encoded(report))]
    image, drawing = drawn(of)
    file = encoded(dicom.changed(image, SeriesDescription=fault))
    if fault == "TRUNCATED":
        file = file[:-100]
    if fault == "GDCM":
        subprocess.run([program("dcmcjpeg"), dicom.save(folder, image), folder / "lossless.dcm"], check=True)
        file = bytearray((folder / "lossless.dcm").read_bytes())
        file[file.index(b"\xff\xc3") + 4] = 132  # The frame's bits a sample.
    return [(drawing.SOPInstanceUID, encoded(drawing)), (image.SOPInstanceUID, file)]


def put(home, files, *, asks):
    for uid, file in files:
        arrive(home.inbox, file, uid, Origin("PACS", asks))


def start_sabotaged(home, root):
    command = [sys.executable, "-m", "tests.faults.sabotaged", "--home", home.path, "serve"]
    environment = os.environ | {"HANGING": str(home.path.parent / "hanging")}
    with log_of(home).open("ab") as log:
        return subprocess.Popen(command, stdout=log, stderr=log, process_group=0, cwd=root, env=environment)


def send_what_is_refused(home):
    image = drawn(secret_study("Refused"))[0]
    with pytest.raises(ConnectionError):
        send(home, image, calling="STRANGER")
    with sending(home) as store:
        assert store("Zebedee" * 10, body(encoded(image))) != 0
        assert store("Zebedee.1", body(encoded(image))) == store("1.2", b"Zebedee" * 10) == 0
    with MLLPClient(HOST, home.settings.hl7.port) as ris:
        for kind, patient, code in (
            ("ORU^R01", "ZebedeeHl7", "AA"),
            ("ORU^R01", "", "AE"),
            ("ADT^A40", "Zebedee", "AE"),
        ):
            assert f"MSA|{code}|".encode() in ris.send_message(HL7.format(kind, patient))


@pytest.fixture(scope="module")
def life(tmp_path_factory, program, pytestconfig):
    """What was seen. Answers go to the PACS, and to a peer that takes the connection and never speaks."""
    folder, seen = tmp_path_factory.mktemp("life"), SimpleNamespace()
    with stand_in_pacs() as pacs, socket.create_server((HOST, 0)) as mute:
        peers = [
            {"ae_title": "PACS", "host": HOST, "port": pacs.port, "fetch": "none", "answers_to": ["MUTE", "PACS"]},
            {"ae_title": "MUTE", "host": HOST, "port": mute.getsockname()[1]},
        ]
        limits = {"job_seconds": 20, "delivery_hours": 1e-9, "connect_seconds": 3000, "idle_seconds": 3000}
        home = quiet_home(folder / "home", peers=peers, limits=limits, hl7={"port": free_port(), "hosts": [HOST]})
        seen.home, seen.pacs = home, pacs
        teacher = secret_study("Teacher")
        teach(home, *drawn(teacher), objects.report(teacher, f"{teacher.name} has a mass in the left breast."))
        home.engine.warm_up()  # So that no job has to compile.

        seen.sound, seen.askers = secret_study("Both"), {fault: secret_study(fault[::3]) for fault in [*CAUSES, "NEXT"]}
        put(home, spoilt(secret_study("Both"), "PIXELS-CRASH", folder, program), asks=False)
        put(home, spoilt(seen.sound, "SOUND", folder, program), asks=False)
        for fault, asker in seen.askers.items():
            put(home, spoilt(asker, fault, folder, program), asks=True)
        node = start_sabotaged(home, pytestconfig.rootpath)
        try:
            wait_until(lambda: is_listening(home.settings.hl7.port), PATIENCE)
            send_what_is_refused(home)
            undelivered = "SELECT 1 FROM deliveries WHERE peer = 'PACS' AND state = 'queued'"
            wait_until(
                lambda: (
                    not (
                        home.inbox.names()
                        or counts.total(home.database, "jobs", "queued")
                        or home.database.run(undelivered)
                    )
                ),
                PATIENCE,
            )
            seen.tries_at_mute = home.database.value("SELECT max(attempts) FROM deliveries WHERE peer = 'MUTE'")
            mute.close()
            wait_until(lambda: not home.status.pending(), PATIENCE)
            seen.second_serve = likecase(home.path, "serve", check=False)
            seen.shown = "".join(likecase(home.path, command, "--json").stdout for command in ("status", "jobs"))

            (folder / "hanging").unlink()
            put(home, spoilt(secret_study("Last"), "HEADER-HANG", folder, program), asks=False)
            wait_until((folder / "hanging").exists, PATIENCE)
        finally:
            node.kill()
            node.wait()
        try:
            wait_until(lambda: not processes(node.pid), 120)
        except AssertionError:
            os.killpg(node.pid, signal.SIGKILL)
            pytest.fail("a hung worker outlived the node")
    return seen


def test_a_node_outlives_every_breakdown_and_tells_no_secret(life):
    """One test, so that parallel runs live the life only once."""
    home, answers = life.home, lists_by_study(life.pacs)
    for fault, asker in life.askers.items():
        (answer,) = answers[asker.uid]
        assert re.search(CAUSES.get(fault, r"M-\w{8}"), list_text([answer])), fault

    (crashed,) = (held for held in instances.of_patient(home.database, life.sound.patient.id) if held.failed)
    assert (crashed.instance.kind, crashed.reason) == ("mammogram", "the process that worked on it crashed")
    assert [case.study_uid for case in cases(home) if case.patient == life.sound.patient] == [life.sound.uid]
    assert {row["what"] for row in home.status.problems()["failed"]} == {"object", "delivery"}

    assert life.tries_at_mute == 0
    assert life.second_serve.returncode == 1
    assert "already running" in life.second_serve.stderr

    audit = (home.path / "audit.log").read_text()
    assert {"sent", "asked", "answered", "refused"} <= {json.loads(line)["event"] for line in audit.splitlines()}
    public = log_of(home).read_text(errors="replace") + audit + life.shown
    assert all(words in public for words in ("KeyError", "HL7", "not delivered", "Set aside", "STRANGER"))
    assert not SECRET.search(public)
    assert "2.25." not in public
    assert "Must downscale" not in public  # What GDCM prints as it dies.
    for answer in life.pacs.stored:
        assert all(answer.PatientID.startswith(name[:16]) for name in SECRET.findall(str(answer)))
        assert encoded(answer).count(b"Zebedee") == 3
