"""The terms of PS3.8 that the upper layer's parts share."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

PDU_HEADER = struct.Struct(">BxL")
"""A PDU's type and length (PS3.8 9.3)."""
ANNOUNCED_PDU_BYTES = 1 << 18
"""The length that peers are asked to keep to."""
MAX_PDU_BYTES = 1 << 19
"""The length past which a PDU is refused unread. 128 contexts of 100 syntaxes each fit."""

# PS3.8 9.2: the states and events of the upper layer
IDLE, ESTABLISHED, RELEASE_REQUESTED, CLOSING = "Sta1", "Sta6", "Sta8", "Sta13"
CONNECTED, CLOSED, INVALID_PDU = "Evt2", "Evt17", "Evt19"


class ProtocolError(Exception):
    """The peer sent something that breaks PS3.7 or PS3.8. The message says what, and quotes none of it."""


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Raises ProtocolError for any error in the block, which must only have a library decode the peer's bytes."""
    try:
        yield
    except Exception:  # pynetdicom's and pydicom's decoders raise many kinds.
        raise ProtocolError(f"{what} that cannot be decoded") from None
