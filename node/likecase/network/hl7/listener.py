"""The HL7 port: it takes messages from listed hosts, keeps those that matter, and acknowledges each."""

import math
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from likecase.cases import Origin
from likecase.errors import SettingsError, UnusableError
from likecase.logs import log_unforeseen
from likecase.network.hl7.messages import KEPT, Outcome, Verdict, examine_header
from likecase.network.hl7.mllp import MllpConnection
from likecase.network.hl7.segments import MAX_MESSAGE_BYTES, Header, check_size, read_header
from likecase.network.listener import Listener, ThrottledLog, is_listed
from likecase.network.spool import PartialFile, Spool
from likecase.settings import Settings

ACCEPT, ERROR, REJECT = "AA", "AE", "AR"

_CODES = {Outcome.ERROR: ERROR, Outcome.REJECTED: REJECT}
_NO_HEADER = Header("|", ("MSH", "^~\\&"))


class Hl7Listener(Listener):
    """Receives messages into the spool. When it stops, a message that is being kept is still acknowledged.

    It reads only the MSH segment itself. `examine` judges the whole message in its file, so that the node can have
    a worker do that. `count` hears the outcome of every message, and `refused` each refusal of a caller.
    """

    def __init__(
        self,
        settings: Settings,
        spool: Spool,
        examine: Callable[[Path], Verdict],
        count: Callable[[Outcome], None],
        refused: Callable[[str], None] | None = None,
    ) -> None:
        if not settings.hl7:
            raise SettingsError("the HL7 listener needs an [hl7] section")
        super().__init__(settings, settings.hl7.port, tls=settings.hl7.tls, refused=refused)
        self._hosts, self._spool, self._examine, self._count = settings.hl7.hosts, spool, examine, count
        self._new_file = partial(PartialFile, spool, settings.limits, MAX_MESSAGE_BYTES)
        # One for each outcome, so that a busy ADT feed cannot crowd an error out of the log.
        self._logs = {outcome: ThrottledLog() for outcome in Outcome}
        self._lock = threading.Lock()
        self._open: set[MllpConnection] = set()

    def may_stay_silent(self, address: str) -> bool:
        """Interface engines connect as they start, and send when there is something to send."""
        return is_listed(address, self._hosts)

    def serve(self, connection: socket.socket, address: str) -> None:
        if not is_listed(address, self._hosts):
            self.refusals.report(f'Refused HL7 from {address}. To let it in, add "{address}" to hosts under [hl7].')
            return
        mllp = MllpConnection(connection, self.settings.limits.idle_seconds, self.stopping)
        if not self._admit(mllp):
            self.refusals.report(f"Refused HL7 from {address}: limits.associations connections are busy.")
            return
        try:
            with closing(mllp.messages(self._new_file)) as files:
                for file in files:
                    mllp.send(self._answer(file, address))
        finally:
            with self._lock:
                self._open.discard(mllp)

    def _admit(self, mllp: MllpConnection) -> bool:
        """Takes a place for a connection: a free one, or else that of the one that has been idle for longest."""
        with self._lock:
            if len(self._open) >= self.settings.limits.associations:
                oldest = min(self._open, key=lambda other: other.idle_since or math.inf)
                if oldest.idle_since is None:
                    return False
                oldest.evicted = True
                self._open.remove(oldest)
            self._open.add(mllp)
        return True

    def _answer(self, file: PartialFile, address: str) -> bytes:
        header = _NO_HEADER
        try:
            header = read_header(file.head)
            verdict = examine_header(header) or self._take(file, address)
        except UnusableError as error:
            verdict = Verdict(Outcome.REJECTED if header is _NO_HEADER else Outcome.ERROR, str(error))
        except Exception as error:  # Without an answer the sender would repeat this message, and send no other.
            verdict = Verdict(Outcome.ERROR, log_unforeseen(error))
        code = _CODES.get(verdict.outcome, ACCEPT)
        if verdict.reason:
            self._logs[verdict.outcome].report(f"Answered {code} to an HL7 message from {address}: {verdict.reason}.")
        self._count(verdict.outcome)
        # Some senders take any text in MSA-3 for an error.
        return _acknowledgement(header, code, "" if code == ACCEPT else verdict.reason)

    def _take(self, file: PartialFile, address: str) -> Verdict:
        check_size(file.size)
        if path := file.finish():
            verdict = self._examine(path)
            if verdict.outcome in KEPT:
                file.keep_message(Origin(address))
        return Verdict(Outcome.REJECTED, file.failure) if file.failure else verdict


def _acknowledgement(header: Header, code: str, note: str) -> bytes:
    """An ACK in the sender's own delimiters and bytes, which works even if its message could not be decoded."""
    field = header.field
    kind = field(2)[0].join(("ACK", header.type[1], "ACK"))
    msh = ["MSH", field(2), field(5), field(6), field(3), field(4), time.strftime("%Y%m%d%H%M%S%z"), "", kind]
    msh += [secrets.token_hex(10), field(11) or "P", field(12) or "2.5.1"]
    if field(18):
        msh += [""] * 5 + [field(18)]
    plain = "".join(" " if character in header.separator + field(2) else character for character in note)
    msa = ["MSA", code, field(10), plain[:80]]
    return "".join(header.separator.join(segment) + "\r" for segment in (msh, msa)).encode("latin-1", "replace")
