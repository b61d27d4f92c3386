"""A spool, settings and small objects for tests of the network alone."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count

from pydicom import Dataset, dcmread
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from likecase.network.dimse.storage_scp import StorageScp
from likecase.settings import Settings
from tests.support.peers import HOST, free_port


class FolderSpool:
    def __init__(self, folder):
        self.scratch, self.folder = folder / "scratch", folder
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.room = True
        self.kept, self.messages = [], []
        self._numbers = count()

    def has_room(self, size=0):
        return self.room

    def keep(self, partial, uid, origin):
        self._sync(partial)
        path = partial.rename(self.folder / f"{next(self._numbers)}.dcm")
        self._sync(self.folder)
        self.kept.append((path, uid, origin))

    def keep_message(self, partial, origin):
        self.messages.append((partial.read_bytes(), origin))
        partial.unlink()

    def _sync(self, path):
        handle = os.open(path, os.O_RDONLY)
        os.fsync(handle)
        os.close(handle)

    @property
    def uids(self):
        return sorted(uid for _, uid, _ in self.kept)

    @property
    def datasets(self):
        return [dcmread(path) for path, _, _ in self.kept]

    @property
    def partials(self):
        return list(self.scratch.iterdir())


def network_settings(peer=None, **sections):
    """A node on a free loopback port, with one peer called PACS."""
    node = {"host": HOST, "port": free_port()}
    return Settings.model_validate(
        {"node": node, "peers": [{"ae_title": "PACS", "host": HOST, **(peer or {})}], **sections}
    )


@contextmanager
def receiving(settings, spool, refused=None):
    receiver = StorageScp(settings, spool, refused)
    receiver.start()
    try:
        yield receiver
    finally:
        receiver.stop()


def small_object(sop_class=CTImageStorage, syntax=ExplicitVRLittleEndian, side=16, **attributes):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID = sop_class
    dataset.SOPInstanceUID, dataset.SeriesInstanceUID, dataset.StudyInstanceUID = (generate_uid() for _ in range(3))
    dataset.PatientName, dataset.PatientID, dataset.Modality = "Zebedee^Quill", "ZQ4711", "CT"
    dataset.Rows = dataset.Columns = side
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation, dataset.PixelRepresentation = 1, "MONOCHROME2", 0
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 16, 16, 15
    dataset.add_new("PixelData", "OW", (bytes(range(251)) * (side * side // 125 + 1))[: 2 * side * side])
    dataset.update(attributes)
    return dataset


def saved(folder, *datasets):
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


@contextmanager
def web_server(answer, tls=None):
    """Answers each request with `answer(path)`: a status, headers and a body. It has a `url` and the `paths` asked for.

    For a POST it calls `answer(path, body)`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.do_GET(self.rfile.read(int(self.headers["Content-Length"])))

        def do_GET(self, *posted):
            server.paths.append(self.path)
            status, headers, body = answer(self.path, *posted)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer((HOST, 0), Handler) as server:
        server.url, server.paths = f"{'https' if tls else 'http'}://{HOST}:{server.server_port}/web", []
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
