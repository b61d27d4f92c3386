"""Making a new home."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from likecase.errors import SettingsError
from likecase.settings import NodeSettings, Peer, Settings, describe_invalid
from likecase.storage.layout import SETTINGS_FILE

_PEER = re.compile(r"(?P<ae_title>.+)@(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d+))?")


def create_home(path: Path, port: int, peers: Sequence[str]) -> Settings:
    """Write the commented settings, with this port and these peers, each given as AET@HOST:PORT."""
    try:
        settings = Settings(node=NodeSettings(port=port), peers=tuple(map(_peer, peers)))
    except ValidationError as error:
        raise SettingsError(describe_invalid(error)) from None
    blocks = "".join(
        "[[peers]]\n"
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in peer.model_dump(exclude_defaults=True).items())
        + "\n"
        for peer in settings.peers
    )
    text = files("likecase").joinpath(SETTINGS_FILE).read_text("utf-8")
    text = text.replace(f"\nport = {NodeSettings().port}\n", f"\nport = {port}\n").replace(
        "[limits]", blocks + "[limits]"
    )
    file = path / SETTINGS_FILE
    if file.exists():
        raise SettingsError(f"{file} already exists: edit it, or choose another --home")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    file.write_text(text, "utf-8")
    return settings


def _peer(given: str) -> Peer:
    if not (parts := _PEER.fullmatch(given.strip())):
        raise SettingsError(f"--peer {given!r} is not of the form AET@HOST:PORT, such as PACS@10.0.0.5:104")
    port = int(parts["port"]) if parts["port"] else None
    return Peer(ae_title=parts["ae_title"], host=parts["v6"] or parts["host"], port=port)
