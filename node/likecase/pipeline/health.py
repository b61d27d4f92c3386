"""The one account of what is wrong with the node. Status, /health, /metrics, `status` and `check` all give it."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from likecase.clock import local_time
from likecase.settings import Settings
from likecase.storage import contacts, counts, work
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox

LATE_SECONDS = 900
"""How long a request, an answer or an unread object may wait, beyond the waits that the settings ask for."""
REFUSAL_SECONDS = 86_400
"""How long a refused caller stays a warning."""

Name = Literal[
    "stopped", "disk", "no_peer", "no_port", "peer_down", "undelivered", "unanswered",
    "unread", "refused", "silent", "failed", "trial",
]  # fmt: skip

_WORDS: dict[Name, tuple[str, str]] = {
    "stopped": ("the DICOM node is not running", "start it with `likecase serve`"),
    "disk": ("the disk is nearly full, so objects are refused", "free some space or lower node.retention_days"),
    "no_peer": ("no peer may connect", "add a [[peers]] block to likecase.toml, and restart the node"),
    "no_port": ("no peer has a port, so answers have nowhere to go", "give the PACS's port in likecase.toml"),
    "peer_down": ("a peer cannot be reached", "see that it runs, and that its host, port and AE title are right"),
    "undelivered": ("answers are not being delivered", "see that the peer runs, and that it lets this node store"),
    "unanswered": ("requests are answered late", "see what they wait for on the Work page, or with `likecase jobs`"),
    "unread": ("received objects are read late", "if the number does not fall, look into the node's log"),
    "refused": ("a sender was refused", "list it as a peer or correct its settings, or dismiss it on the Peers page"),
    "silent": ("a feed has gone silent", "check the routing at the sender, or raise node.silence_hours"),
    "failed": ("some work has failed", "retry or dismiss it on the Work page, or see `likecase jobs`"),
    "trial": ("trial mode is on, so answers are kept but not sent", "set node.trial = false to send them"),
}
PROBLEM_NAMES = tuple(_WORDS)
BLOCKING = "stopped", "no_peer", "no_port", "peer_down", "undelivered", "trial"
"""The problems that can keep a retry from succeeding."""


@dataclass(frozen=True)
class Problem:
    name: Name
    severity: Literal["fault", "warning"]
    """A fault keeps answers from arriving."""
    summary: str
    """It names no peer, so /health may tell it to anyone."""
    detail: str
    advice: str

    def __str__(self) -> str:
        return f"{self.summary}{self.detail and f' ({self.detail})'}: {self.advice}"


def _problem(name: Name, detail: str = "", *, is_fault: bool = False) -> Problem:
    summary, advice = _WORDS[name]
    return Problem(name, "fault" if is_fault else "warning", summary, detail, advice)


def find_problems(database: Database, inbox: Inbox, settings: Settings) -> list[Problem]:
    """All that is wrong now, faults first."""
    found = [
        *_of_setup(database, inbox, settings),
        *_of_peers(database, settings),
        *_of_work(database, inbox, settings),
    ]
    return sorted(found, key=lambda problem: problem.severity)


def verdict(problems: list[Problem]) -> dict[str, Any]:
    """Whether the node is healthy, and the summaries of its faults and of its warnings."""
    faults, warnings = (
        list(dict.fromkeys(problem.summary for problem in problems if problem.severity == severity))
        for severity in ("fault", "warning")
    )
    return {"healthy": not faults, "faults": faults, "warnings": warnings}


def _of_setup(database: Database, inbox: Inbox, settings: Settings) -> Iterator[Problem]:
    if not database.layout.is_served():
        yield _problem("stopped", is_fault=True)
    if not inbox.has_room():
        yield _problem("disk", f"{shutil.disk_usage(inbox.folder).free / 2**30:.1f} GB free", is_fault=True)
    if not settings.peers:
        yield _problem("no_peer", is_fault=True)
    elif not any(peer.reachable for peer in settings.peers):
        yield _problem("no_port", is_fault=True)
    if settings.node.trial:
        yield _problem("trial")


def _of_peers(database: Database, settings: Settings) -> Iterator[Problem]:
    now, called = database.clock.now(), [peer.ae_title for peer in settings.peers if peer.reachable]
    for title, down in contacts.latest(database, "unreachable").items():
        # A workstation may be switched off at night. The PACS may not.
        if title in called:
            detail = f"{title}, since {local_time(down.time)}: {down.reason}"
            yield _problem("peer_down", detail, is_fault=title == called[0])

    # A restart may have brought the settings that let the caller in.
    if refused := contacts.refusals(database, max(now - REFUSAL_SECONDS, database.layout.last_start())):
        yield _problem("refused", f"{local_time(refused[0].last)}: {' '.join(refused[0].reason.split())}")

    feeds = {peer.ae_title: peer.ae_title for peer in settings.peers[:1]}
    feeds |= {contacts.HL7_FEED: "the HL7 feed"} if settings.hl7 else {}
    for peer, heard in contacts.latest(database, "taught").items():
        if peer in feeds and now - heard.time > settings.node.silence_hours * 3600:
            yield _problem("silent", f"{feeds[peer]} has sent nothing to learn from since {local_time(heard.time)}")


def _of_work(database: Database, inbox: Inbox, settings: Settings) -> Iterator[Problem]:
    now, node = database.clock.now(), settings.node
    for waiting in work.undelivered(database):
        if (is_late := now - waiting.since > LATE_SECONDS) or waiting.reason:
            detail = f"{waiting.answers} for {waiting.peer}, since {local_time(waiting.since)}"
            yield _problem("undelivered", detail + (waiting.reason and f": {waiting.reason}"), is_fault=is_late)
    if studies := work.count_unanswered(database, now - node.wait_seconds - node.quiet_seconds - LATE_SECONDS):
        yield _problem("unanswered", f"{studies} waiting", is_fault=True)
    if now - (read_to := inbox.read_to()) > LATE_SECONDS:
        yield _problem("unread", f"{len(inbox.names())} in the inbox, since {local_time(read_to)}")
    if failed := work.count_failed(database):
        yield _problem("failed", f"{failed} failed")


@dataclass(frozen=True)
class Step:
    """One step from an empty node to its first answer."""

    title: str
    done: bool
    how: str


def checklist(database: Database, settings: Settings, cases: int) -> list[Step]:
    """The steps from registering a peer to the first answer. It is empty once an answer has been delivered."""
    if contacts.latest(database, "delivered") or counts.total(database, "deliveries", "sent"):
        return []
    node, pacs = settings.node, next((peer.ae_title for peer in settings.peers if peer.reachable), None)
    is_reached = pacs in contacts.latest(database, "reached") and pacs not in contacts.latest(database, "unreachable")
    is_taught = bool(contacts.latest(database, "taught").keys() - {contacts.HL7_FEED})
    is_asked = bool(contacts.latest(database, "asked") or counts.total(database, "answers"))
    return [
        Step("List the PACS", bool(pacs), "add its AE title, host and port under [[peers]] in likecase.toml"),
        Step(
            "Start the node", database.layout.is_served(), "run `likecase serve`, again after each change of settings"
        ),
        Step("Reach the PACS", is_reached, f"let {node.ae_title} echo, store, query and retrieve in the PACS"),
        Step("Receive a study", is_taught, f"route images, drawings and reports to {node.ae_title}, port {node.port}"),
        Step(
            "Learn a case", bool(cases), "send an image with a labelled drawing or a report, or use `likecase import`"
        ),
        Step("Ask", is_asked, f"send an image or a drawing to {node.ask_ae_title}, port {node.port}"),
        Step("Deliver the answer", False, "switch trial mode off" if node.trial else "it appears in the asking study"),
    ]
