"""The real node and a stand-in PACS, on loopback and in a temporary folder."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import Dataset, dcmread

from likecase.errors import LikecaseError
from likecase.network.dimse.storage_scp import StorageScp
from likecase.network.sender import send
from likecase.operations.setup import create_home
from likecase.pipeline.home import Home
from likecase.pipeline.node import drain, serving
from likecase.settings import NodeSettings, Peer, Settings
from likecase.storage.inbox import Inbox

LOOPBACK = "127.0.0.1"
TIMEOUT_SECONDS = 900


class Hospital:
    """Sends objects to the node as a PACS would, and collects its answers."""

    def __init__(self, home: Home, pacs: Settings, received: Inbox) -> None:
        self.home = home
        self._pacs, self._received = pacs, received

    def teach(self, objects: Sequence[Dataset]) -> None:
        self._send(self._pacs.peers[0], objects)

    def await_learning(self) -> int:
        """Waits until all that was taught is learnt, and returns the number of cases."""
        drain(self.home)
        return self._await_idle()

    def ask(self, objects: Sequence[Dataset]) -> list[Dataset]:
        """Sends the objects to the asking title, and returns what the PACS gets back."""
        earlier = set(self._received.names())
        self._send(self._pacs.peers[1], objects)
        self._await_idle()
        return [dcmread(self._received.folder / name) for name in self._received.names() if name not in earlier]

    def _send(self, title: Peer, objects: Sequence[Dataset]) -> None:
        with TemporaryDirectory(dir=self._received.scratch) as folder:
            paths = [Path(folder) / f"{place}.dcm" for place in range(len(objects))]
            for dataset, path in zip(objects, paths, strict=True):
                dataset.save_as(path, enforce_file_format=True)
            list(send(self._pacs, title, paths))

    def _await_idle(self) -> int:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.home.status.pending():
            if time.monotonic() > deadline:
                raise LikecaseError(f"the node did not finish within {TIMEOUT_SECONDS} seconds")
            time.sleep(0.05)
        if failed := self.home.status.problems()["failed"]:
            raise LikecaseError(f"the node's {failed[0]['what']} failed: {failed[0]['reason']}")
        return self.home.status.summary()["cases"]


@contextmanager
def running_hospital() -> Iterator[Hospital]:
    """Starts a new node and a PACS, and stops and deletes both afterwards."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="likecase-demo-", ignore_cleanup_errors=True)))
        node_port, pacs_port, console_port = free_ports(3)
        settings = create_home(folder / "home", node_port, [f"PACS@{LOOPBACK}:{pacs_port}"])
        settings = settings.changed("node", host=LOOPBACK, quiet_seconds=1.5).changed("limits", free_disk_mb=50)
        home = Home(folder / "home", settings.changed("console", port=console_port))

        titles = (settings.node.ae_title, settings.node.ask_ae_title)
        pacs = Settings(
            node=NodeSettings(ae_title="PACS", host=LOOPBACK, port=pacs_port),
            peers=tuple(Peer(ae_title=title, host=LOOPBACK, port=node_port) for title in titles),
        )
        (folder / "pacs").mkdir()
        received = Inbox(folder / "pacs", folder, reserve_bytes=0)
        receiver = StorageScp(pacs, received)
        receiver.start()
        stack.callback(receiver.stop)
        stack.enter_context(serving(home))
        yield Hospital(home, pacs, received)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]
