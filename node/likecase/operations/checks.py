"""Tests what the node depends on, and says how to mend what fails."""

import shutil
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydicom.pixels import get_decoder

from likecase.dicom.syntaxes import DECODABLE
from likecase.errors import LikecaseError
from likecase.network.archive import open_archive
from likecase.network.listener import address_family
from likecase.network.sender import echo
from likecase.network.tls import tls_context
from likecase.pipeline.home import Home
from likecase.settings import Peer, TlsSettings


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Literal["ok", "warning", "failed"]
    detail: str


class _Advice(LikecaseError):
    """The node works, but not as well as it could."""


def run_checks(home: Home) -> Iterator[Check]:
    settings = home.settings
    checks: dict[str, Callable[[], str]] = {
        "Settings": partial(_settings, home),
        "Folder": partial(_folder, home),
        "Disk": partial(_disk, home),
        "Decoders": _decoders,
        "Models": partial(_models, home),
        "Port": partial(_port, home, settings.node.host, settings.node.port, "node.port"),
    }
    if settings.hl7:
        checks["HL7 port"] = partial(_port, home, settings.node.host, settings.hl7.port, "hl7.port")
    if settings.console.enabled:
        checks["Console port"] = partial(_console, home)
    if settings.tls:
        checks["TLS"] = partial(_tls, settings.tls)
    for place, peer in enumerate(settings.peers, 1):
        checks[f"Peer {place}, {peer.ae_title}"] = partial(_peer, home, peer)
        if peer.reachable and peer.fetch != "none" and peer is settings.peer(peer.ae_title):
            checks[f"Fetching from {peer.ae_title}"] = partial(_fetching, home, peer)
    checks["Work"] = partial(_work, home)
    for name, check in checks.items():
        try:
            yield Check(name, "ok", check())
        except LikecaseError as error:
            yield Check(name, "warning" if isinstance(error, _Advice) else "failed", str(error))


def _settings(home: Home) -> str:
    if not home.settings.peers:
        raise LikecaseError(f"no peer may connect: add a [[peers]] block to {home.layout.settings}")
    if not any(peer.reachable for peer in home.settings.peers):
        raise LikecaseError("no peer has a port, so answers have nowhere to go: give the PACS's port")
    if home.settings.node.trial:
        raise _Advice("trial mode is on, so answers are kept but not sent")
    return f"{home.layout.settings} is valid"


def _folder(home: Home) -> str:
    if home.path.stat().st_mode & 0o077:
        raise _Advice(f"other users can look into it: run chmod 700 {home.path}")
    return f"{home.path} is private"


def _disk(home: Home) -> str:
    free = f"{shutil.disk_usage(home.path).free / 2**30:.1f} GB free"
    if not home.inbox.has_room():
        raise LikecaseError(f"{free}, so objects are refused: free some space or lower node.retention_days")
    return free


def _decoders() -> str:
    if missing := [syntax.name for syntax in DECODABLE if not get_decoder(syntax).is_available]:
        raise LikecaseError(f"nothing decodes {', '.join(missing)}: install Likecase again, with its dependencies")
    return f"{len(DECODABLE)} transfer syntaxes"


def _models(home: Home) -> str:
    home.engine.warm_up()
    for index in home.engine.indexes.values():
        with index.transaction() as transaction:
            index.models(transaction)
    return "the encoder and the terminologies load"


def _port(home: Home, host: str, port: int, key: str) -> str:
    if home.layout.is_served():
        return f"the node is running; {key} is {port}"
    try:
        socket.create_server((host, port), family=address_family(host)).close()
    except OSError as error:
        raise LikecaseError(f"cannot listen on {host}:{port} ({error.strerror}): choose another {key}") from None
    return f"{port} is free; start the node with `likecase serve`"


def _console(home: Home) -> str:
    try:
        return _port(home, home.settings.console.host, home.settings.console.port, "console.port")
    except LikecaseError as error:
        raise _Advice(f"{error}, or the node runs without its console") from None


def _tls(files: TlsSettings) -> str:
    tls_context(files, server=True)
    return "the certificate, its key and the trusted certificates load"


def _peer(home: Home, peer: Peer) -> str:
    if peer.reachable:
        echo(home.settings, peer)
        return "it answers"
    try:
        socket.getaddrinfo(peer.host, None)
    except (OSError, UnicodeError):
        raise LikecaseError(f"the name {peer.host} does not resolve: correct its host") from None
    return "it may send, and has no port to be called on"


def _fetching(home: Home, peer: Peer) -> str:
    try:
        open_archive(home.settings, peer, home.inbox).probe()
    except LikecaseError as error:
        advice = 'Until the node may query it, a drawing must come with its image. Set fetch = "none" to accept that.'
        raise _Advice(f"{error}. {advice}") from None
    return "it answers queries"


def _work(home: Home) -> str:
    summary = home.status.summary()
    if summary["failed"]:
        raise _Advice(f"{summary['failed']} failed: see `likecase jobs`")
    return f"{summary['pending']} pending, none failed"
