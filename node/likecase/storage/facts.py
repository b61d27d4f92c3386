"""How the facts of a received object are stored, apart from the dataclasses that the program works with.

They are a MessagePack map with a version of their own. A new field needs only a default. To rename a field or change
its meaning, append a function to `UPGRADES`: that is no change of the database's format.
"""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from likecase.cases import Instance
from likecase.errors import StorageError

Facts = dict[str, Any]


def _from_version_1(facts: Facts) -> Facts:
    """Version 1 gave the use of an unused image only in words, and read nothing of a tomosynthesis volume."""
    if facts["reason"].startswith("tomosynthesis"):
        unread = {"image_type": "slice", "frames": 0, "burned_in_text": True}
        return facts | unread | {"unused_as": "unstated", "reason": "a volume is searched only where it is drawn on"}
    is_unstated = facts["reason"] == "the image does not say that it is a mammogram or a chest CT slice"
    return facts | {"unused_as": "unstated" if is_unstated else ""}


UPGRADES: Sequence[Callable[[Facts], Facts]] = (_from_version_1,)
"""The first takes stored facts from version 1 to 2, and so on."""
VERSION = len(UPGRADES) + 1

_decode = msgspec.msgpack.Decoder(Instance).decode


def encode(instance: Instance) -> bytes:
    """The stored form of an object's facts, in the latest version."""
    return msgspec.msgpack.encode(instance)


def decode(stored: bytes, version: int) -> Instance:
    """Read facts of any version up to the latest. Raises StorageError for those of a later release."""
    if version == VERSION:
        return _decode(stored)
    if version > VERSION:
        raise StorageError(f"the database holds facts of version {version}, not {VERSION}: upgrade Likecase")
    facts = msgspec.msgpack.decode(stored)
    for upgrade in UPGRADES[version - 1 :]:
        facts = upgrade(facts)
    return msgspec.convert(facts, Instance)
