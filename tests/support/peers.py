"""Real and stand-in DICOM peers on loopback."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import requests
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification

HOST = "127.0.0.1"
DCMTK_ENVIRONMENT = {**os.environ, "TCP_NODELAY": "1"}
_given = set()


def free_port():
    """A port that nothing listens on, and that this process has not been given before."""
    for _ in range(100):
        with socket.create_server((HOST, 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _given:
            _given.add(port)
            return port
    raise AssertionError("no free port")


def wait_until(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def running(command, port, log):
    """Runs a server until the block ends, which starts once the port is open."""
    with log.open("ab") as output:
        process = subprocess.Popen([str(part) for part in command], stdout=output, stderr=output, env=DCMTK_ENVIRONMENT)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), 60)
        assert process.poll() is None, log.read_text(errors="replace")
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def storescp(program, folder, *options, port=None):
    """DCMTK's storescp, which writes what it gets to `folder`. Yields its port."""
    port = port or free_port()
    folder.mkdir(parents=True, exist_ok=True)
    with running([program("storescp"), *options, "-od", folder, port], port, folder.with_suffix(".log")):
        yield port


def storescu(program, port, *arguments, calling="PACS", called="LIKECASE"):
    """Runs DCMTK's storescu with the given options and files, and returns the finished process."""
    command = [program("storescu"), "-aet", calling, "-aec", called, HOST, port, *arguments]
    return subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, env=DCMTK_ENVIRONMENT, timeout=300
    )


@dataclass(frozen=True)
class Orthanc:
    port: int
    url: str
    process: subprocess.Popen
    http: requests.Session
    ae_title: str = "ORTHANC"

    @property
    def dicomweb_url(self):
        return f"{self.url}/dicom-web"

    def rest(self, method, path, **options):
        response = self.http.request(method, self.url + path, timeout=60, **options)
        response.raise_for_status()
        return response

    def upload(self, content):
        """Stores a Part 10 file, given as a path or as bytes."""
        return self.rest(
            "POST", "/instances", data=content.read_bytes() if isinstance(content, Path) else content
        ).json()


@contextmanager
def orthanc(program, folder, modalities=None, **configuration):
    """Orthanc with DICOMweb. `modalities` maps the AE titles that it knows to their ports."""
    folder.mkdir(parents=True, exist_ok=True)
    configuration = {
        "StorageDirectory": str(folder / "storage"),
        "IndexDirectory": str(folder / "storage"),
        "DicomAet": "ORTHANC",
        "DicomPort": free_port(),
        "HttpPort": free_port(),
        "RemoteAccessAllowed": False,
        "HttpThreadsCount": 8,
        "Plugins": [str(path) for path in Path("/usr/share/orthanc/plugins").glob("libOrthancDicomWeb.so")],
        "DicomModalities": {title: [title, HOST, port] for title, port in (modalities or {}).items()},
        **configuration,
    }
    (folder / "orthanc.json").write_text(json.dumps(configuration))
    command, port = [program("Orthanc"), folder / "orthanc.json"], configuration["HttpPort"]
    with running(command, port, folder / "orthanc.log") as process, requests.Session() as http:
        http.trust_env = False
        http.auth = next(iter(configuration.get("RegisteredUsers", {}).items()), None)
        wait_until(lambda: is_listening(configuration["DicomPort"]))
        yield Orthanc(configuration["DicomPort"], f"http://{HOST}:{port}", process, http, configuration["DicomAet"])


@dataclass
class StandIn:
    port: int
    stored: list = field(default_factory=list)
    """The datasets that it answered with success or a warning, with their file meta."""
    proposals: list = field(default_factory=list)
    """For each association, the contexts proposed as (class, syntaxes)."""


@contextmanager
def stand_in_pacs(port=None, *, classes=None, syntaxes=ALL_TRANSFER_SYNTAXES, on_store=None, handlers=(), **settings):
    """A pynetdicom SCP. `on_store(event)` gives each C-STORE's status, and `settings` are attributes of its AE."""
    pacs = StandIn(port or free_port())
    entity = AE("PACS")
    for name, value in settings.items():
        setattr(entity, name, value)
    for sop_class in classes or [Verification, *(cx.abstract_syntax for cx in AllStoragePresentationContexts)]:
        entity.add_supported_context(sop_class, syntaxes)

    def store(event):
        status = on_store(event) if on_store else 0
        if status == 0 or status >> 12 == 0xB:
            dataset = event.dataset
            dataset.file_meta = event.file_meta
            pacs.stored.append(dataset)
        return status

    def note(event):
        proposed = event.assoc.requestor.primitive.presentation_context_definition_list
        pacs.proposals.append([(context.abstract_syntax, context.transfer_syntax) for context in proposed])

    handlers = [(evt.EVT_C_STORE, store), (evt.EVT_REQUESTED, note), *handlers]
    server = entity.start_server((HOST, pacs.port), block=False, evt_handlers=handlers)
    try:
        yield pacs
    finally:
        server.shutdown()
        for association in server.active_associations:
            association.join(0.2)
            if association.is_established:
                association.abort()
