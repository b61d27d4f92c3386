"""Tests what the node depends on, and says how to mend what fails."""

import shutil
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pydicom.pixels import get_decoder

from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import LikecaseError
from likecase.kinds.engine import Engine
from likecase.network.archive import open_archive
from likecase.network.listener import address_family
from likecase.network.tls import tls_context
from likecase.pipeline import watching
from likecase.pipeline.home import Home
from likecase.pipeline.status import Status
from likecase.settings import Peer, Settings, TlsSettings
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox
from likecase.storage.layout import Layout


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Literal["ok", "warning", "failed"]
    detail: str


class _Advice(LikecaseError):
    """The node works, but not as well as it could."""


def run_checks(home: Home) -> Iterator[Check]:
    """Run every check, calling each peer on the way."""
    settings, layout, health = home.settings, home.layout, partial(_health, home.status)
    free = f"{shutil.disk_usage(home.path).free / 2**30:.1f} GB free"
    checks: dict[str, Callable[[], str]] = {
        "Settings": partial(health, f"{layout.settings} is valid", "no_peer", "no_port", "trial"),
        "Folder": partial(_folder, home.path),
        "Disk": partial(health, free, "disk"),
        "Decoders": _decoders,
        "Models": lambda: _models(home.engine),
        "Port": partial(_port, layout, settings.node.host, settings.node.port, "node.port"),
    }
    if settings.hl7:
        checks["HL7 port"] = partial(_port, layout, settings.node.host, settings.hl7.port, "hl7.port")
    if settings.console.enabled:
        checks["Console port"] = partial(_console, layout, settings)
    if settings.tls:
        checks["TLS"] = partial(_tls, settings.tls)
    for place, peer in enumerate(settings.peers, 1):
        checks[f"Peer {place}, {peer.ae_title}"] = partial(_peer, home.database, settings, peer)
        if peer.reachable and peer.fetch != "none" and peer is settings.peer(peer.ae_title):
            checks[f"Fetching from {peer.ae_title}"] = partial(_fetching, home.inbox, settings, peer)
    checks["Senders"] = partial(health, "none was refused lately, and none has gone silent", "refused", "silent")
    done = f"{home.status.pending()} pending, none failed or late"
    checks["Work"] = partial(health, done, "undelivered", "unanswered", "unread", "failed")
    for name, check in checks.items():
        try:
            yield Check(name, "ok", check())
        except LikecaseError as error:
            yield Check(name, "warning" if isinstance(error, _Advice) else "failed", str(error))


def _health(status: Status, otherwise: str, *names: str) -> str:
    """Raise those problems of the node's health that have these names, or else return `otherwise`."""
    if found := [problem for problem in status.health() if problem.name in names]:
        raise (LikecaseError if found[0].severity == "fault" else _Advice)("; ".join(map(str, found)))
    return otherwise


def _folder(path: Path) -> str:
    if path.stat().st_mode & 0o077:
        raise _Advice(f"other users can look into it: run chmod 700 {path}")
    return f"{path} is private"


def _decoders() -> str:
    if missing := [syntax.name for syntax in DECODABLE if not get_decoder(syntax).is_available]:
        raise LikecaseError(f"nothing decodes {', '.join(missing)}: install Likecase again, with its dependencies")
    return f"{len(DECODABLE)} transfer syntaxes"


def _models(engine: Engine) -> str:
    engine.warm_up()
    for index in engine.indexes.values():
        with index.transaction() as transaction:
            index.models(transaction)
    return "the encoder and the terminologies load"


def _port(layout: Layout, host: str, port: int, key: str) -> str:
    if layout.is_served():
        return f"the node is running; {key} is {port}"
    try:
        socket.create_server((host, port), family=address_family(host)).close()
    except OSError as error:
        raise LikecaseError(f"cannot listen on {host}:{port} ({error.strerror}): choose another {key}") from None
    return f"{port} is free; start the node with `likecase serve`"


def _console(layout: Layout, settings: Settings) -> str:
    try:
        return _port(layout, settings.console.host, settings.console.port, "console.port")
    except LikecaseError as error:
        raise _Advice(f"{error}, or the node runs without its console") from None


def _tls(files: TlsSettings) -> str:
    tls_context(files, server=True)
    return "the certificate, its key and the trusted certificates load"


def _peer(database: Database, settings: Settings, peer: Peer) -> str:
    if peer.reachable:
        if reason := watching.echo(database, settings, peer):
            raise LikecaseError(reason)
        return f"it answers, and is set to get: {', '.join((settings.peer(peer.ae_title) or peer).objects)}"
    try:
        socket.getaddrinfo(peer.host, None)
    except (OSError, UnicodeError):
        raise LikecaseError(f"the name {peer.host} does not resolve: correct its host") from None
    return "it may send, and has no port to be called on"


def _fetching(inbox: Inbox, settings: Settings, peer: Peer) -> str:
    try:
        open_archive(settings, peer, inbox).probe()
    except LikecaseError as error:
        advice = 'Until the node may query it, a drawing must come with its image. Set fetch = "none" to accept that.'
        raise _Advice(f"{error}. {advice}") from None
    return "it answers queries"
