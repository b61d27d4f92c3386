"""What a PACS holds, and what a RIS sends."""

import io
import json
from contextlib import contextmanager
from pathlib import Path

from hl7.client import MLLPClient
from pydicom import dcmread

from tests.support.peers import HOST, free_port, orthanc, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
ROUTING_RULE = DEPLOY / "orthanc" / "likecase.lua"


def keep_to_loopback(settings):
    """Edits the file that `init` wrote."""
    text = settings.read_text().replace("\n[node]", f'\n[node]\nhost = "{HOST}"\nquiet_seconds = 0.1')
    settings.write_text(text.replace("\n[console]", f"\n[console]\nport = {free_port()}"))


@contextmanager
def routing(program, folder, node_port, rule=ROUTING_RULE, **settings):
    """Orthanc with the rule, and its default history of ten jobs. It is killed at the end."""
    titles = dict.fromkeys(("LIKECASE", "LIKECASE_ASK"), node_port)
    with orthanc(program, folder, titles, **{"LuaScripts": [str(rule)], "StableAge": 1, **settings}) as pacs:
        yield pacs


def queued(folder):
    """The tasks that the rule has still to do."""
    lines = (folder / "storage/likecase-queue.txt").read_text().splitlines()
    return [task for task, sign in {line[2:]: line[0] for line in lines}.items() if sign == "+"]


def answer_in(pacs, study_uid, count=3):
    """Likecase's objects in one of Orthanc's studies, by series number, once there are that many."""

    def found():
        query = {"Level": "Instance", "Query": {"StudyInstanceUID": study_uid, "Manufacturer": "Likecase"}}
        ids = pacs.rest("POST", "/tools/find", json=query).json()
        return len(ids) >= count and ids

    files = (pacs.rest("GET", f"/instances/{one}/file").content for one in wait_until(found, 300))
    return sorted((dcmread(io.BytesIO(file)) for file in files), key=lambda dataset: dataset.SeriesNumber)


def audit_log(home):
    return [json.loads(line) for line in (home.path / "audit.log").read_text().splitlines()]


def tell(home, kind, *segments):
    """Sends an HL7 message over MLLP, and sees it acknowledged."""
    header = f"MSH|^~\\&|RIS|SITE|LIKECASE|SITE|20240116120000||{kind}|1|P|2.5.1"
    with MLLPClient(HOST, home.settings.hl7.port) as client:
        assert b"MSA|AA" in client.send_message("\r".join([header, *segments]))


def tell_result(home, study, status, text):
    request = ["OBR", "1", "", study.accession, *[""] * 21, status]
    tell(home, "ORU^R01", f"PID|1||{study.patient.id}", "|".join(request), f"OBX|1|TX|||{text}||||||{status}")
