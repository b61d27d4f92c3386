"""The codes that the node sends, and how it reads those of its peers."""

from enum import Enum, IntEnum

from pynetdicom.status import code_to_category

# PS3.4 C.4: the responses to C-FIND, C-MOVE and C-GET that have a meaning of their own here
PENDING = (0xFF00, 0xFF01)
CANCELLED = 0xFE00
DESTINATION_UNKNOWN = 0xA801

DUPLICATE = 0x0111
"""PS3.7 C.5.8: the peer already has the object, as when its first confirmation was lost."""


class Status(IntEnum):
    """The node's answers to C-STORE (PS3.4 B.2.3)."""

    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700
    CANNOT_UNDERSTAND = 0xC000


class Rejection(Enum):
    """The result, source and reason of the node's A-ASSOCIATE-RJ (PS3.8 9.3.4)."""

    CALLING_AE_TITLE = (1, 1, 3)
    CALLED_AE_TITLE = (1, 1, 7)
    LOCAL_LIMIT = (2, 3, 2)


def is_stored(status: int) -> bool:
    """Whether the peer holds the object. A warning means only that it changed or dropped attributes."""
    return code_to_category(status) in ("Success", "Warning") or status >> 12 == 0xB
