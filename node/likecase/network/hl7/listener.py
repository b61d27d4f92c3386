"""The HL7 port: MLLP from listed hosts."""

import secrets
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

from likecase.cases import Origin
from likecase.errors import SettingsError, UnusableError
from likecase.network.hl7.messages import read_message
from likecase.network.hl7.segments import MAX_MESSAGE_BYTES, Header, read_header
from likecase.network.listener import POLL_SECONDS, Listener, is_listed
from likecase.network.spool import Spool
from likecase.settings import Settings

START, END = b"\x0b", b"\x1c"
ACCEPT, ERROR, REJECT = "AA", "AE", "AR"

_NO_HEADER = Header("|", ("MSH", "^~\\&"))


class Hl7Listener(Listener):
    """Receives messages into the spool. When it stops, a message that is being kept is still acknowledged."""

    def __init__(self, settings: Settings, spool: Spool) -> None:
        if not settings.hl7:
            raise SettingsError("the HL7 listener needs an [hl7] section")
        super().__init__(settings, settings.hl7.port, tls=False, refused=None)
        self._hl7, self._spool = settings.hl7, spool
        self._places = threading.Semaphore(settings.limits.associations)

    def serve(self, connection: socket.socket, address: str) -> None:
        if not is_listed(address, self._hl7.hosts):
            self.refusals.report(f'Refused HL7 from {address}. To let it in, add "{address}" to hosts under [hl7].')
        elif not self._places.acquire(blocking=False):
            self.refusals.report(f"Refused HL7 from {address}: limits.associations connections are open.")
        else:
            try:
                for raw in self._frames(connection):
                    connection.sendall(START + self._answer(raw, address) + END + b"\r")
            finally:
                self._places.release()

    def _frames(self, connection: socket.socket) -> Iterator[bytes]:
        """Of a message past the limit only the start is held, which is enough to refuse it by its control ID."""
        connection.settimeout(POLL_SECONDS)
        held = bytearray()
        heard = time.monotonic()
        while not self.stopping.is_set() and time.monotonic() - heard < self.settings.limits.idle_seconds:
            try:
                chunk = connection.recv(1 << 16)
            except TimeoutError:
                continue
            if not chunk:
                return
            for index, piece in enumerate(chunk.split(END)):
                if index and held:
                    yield bytes(held[1:])
                    held.clear()
                # A start byte drops whatever came before it: noise, or a message that its sender gave up.
                if START in piece:
                    held[:] = piece[piece.rindex(START) :]
                elif 0 < len(held) <= MAX_MESSAGE_BYTES + 1:
                    held += piece
            heard = time.monotonic()

    def _answer(self, raw: bytes, address: str) -> bytes:
        header = _NO_HEADER
        try:
            header = read_header(raw)
            code, note = self._take(raw, header, address)
        except UnusableError as error:
            code, note = REJECT if header is _NO_HEADER else ERROR, str(error)
        except OSError as error:
            code, note = REJECT, f"it could not be kept: {error.strerror or 'storage failed'}"
        if note:
            self.refusals.report(f"Answered {code} to an HL7 message from {address}: {note}.")
        return _acknowledgement(header, code, note)

    def _take(self, raw: bytes, header: Header, address: str) -> tuple[str, str]:
        if not read_message(raw, self._hl7):
            return ACCEPT, "the result holds no text, so it was dropped" if header.type == ("ORU", "R01") else ""
        if not self._spool.has_room(len(raw)):
            return REJECT, "the disk is nearly full"
        with NamedTemporaryFile(dir=self._spool.scratch, suffix=".part", delete=False) as partial:
            try:
                partial.write(raw)
                partial.flush()
                self._spool.keep_message(Path(partial.name), Origin(address))
            finally:
                Path(partial.name).unlink(missing_ok=True)
        return ACCEPT, ""


def _acknowledgement(header: Header, code: str, note: str) -> bytes:
    """In the sender's own delimiters and bytes, so that it works for a message that could not be decoded."""
    field = header.field
    kind = field(2)[0].join(("ACK", header.type[1], "ACK"))
    msh = ["MSH", field(2), field(5), field(6), field(3), field(4), time.strftime("%Y%m%d%H%M%S%z"), "", kind]
    msh += [secrets.token_hex(10), field(11) or "P", field(12) or "2.5.1"]
    if field(18):
        msh += [""] * 5 + [field(18)]
    plain = "".join(" " if character in header.separator + field(2) else character for character in note)
    msa = ["MSA", code, field(10), plain[:80]]
    return "".join(header.separator.join(segment) + "\r" for segment in (msh, msa)).encode("latin-1", "replace")
