"""The presentation contexts of an incoming association (PS3.8 9.3.2.2 and 9.3.3.2).

Most senders propose 128, which costs pynetdicom as much as several CT slices. So it gets the request without them.
"""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache

from pynetdicom.pdu import PDU
from pynetdicom.presentation import PresentationContext, build_context

from likecase.network.dimse.upper_layer.protocol import PDU_HEADER, ProtocolError

_FIXED_BYTES = 68
"""What a request or its acceptance holds before its items."""
_ITEM = struct.Struct(">BxH")
_PROPOSED, _ANSWERED, _ABSTRACT_SYNTAX, _TRANSFER_SYNTAX = 0x20, 0x21, 0x30, 0x40
_ACCEPTED, _UNKNOWN_CLASS, _NO_SYNTAX = 0, 3, 4
_UNUSED_SYNTAX = "1.2.840.10008.1.2"


class Negotiation:
    """The contexts of one A-ASSOCIATE-RQ. None is accepted until `decide` is called."""

    def __init__(self, request: bytes) -> None:
        """`request` is the PDU without its header."""
        self.rest = request[:_FIXED_BYTES]
        """The request without its contexts."""
        self.accepted: dict[int, PresentationContext] = {}
        self._proposed: dict[int, tuple[str, list[str]]] = {}
        self._served: set[int] = set()
        others = []
        for kind, item in PDU._generate_items(request[_FIXED_BYTES:]):
            if kind != _PROPOSED:
                others.append(item)
            elif item[4] % 2:
                self._proposed[item[4]] = _syntaxes(item[8:])
            else:
                raise ProtocolError("a presentation context with an even ID")
        self.rest += b"".join(others)

    def decide(self, is_served: Callable[[str], bool], choose: Callable[[str, Sequence[str]], str | None]) -> None:
        """Accept each context whose SOP class is served, with the transfer syntax chosen from those that it offers."""
        accepted = {}
        for number, (sop_class, offered) in self._proposed.items():
            if sop_class and is_served(sop_class):
                self._served.add(number)
                if syntax := choose(sop_class, offered):
                    accepted[number] = _context(number, sop_class, syntax)
        self.accepted = accepted

    def answered(self, acceptance: bytes) -> bytes:
        """An encoded A-ASSOCIATE-AC without contexts, with the answer to each put in."""
        body = acceptance[PDU_HEADER.size :]
        (_, application_context), *others = PDU._generate_items(body[_FIXED_BYTES:])
        items = [application_context, *map(self._answer, sorted(self._proposed)), *(item for _, item in others)]
        body = body[:_FIXED_BYTES] + b"".join(items)
        return PDU_HEADER.pack(acceptance[0], len(body)) + body

    def _answer(self, number: int) -> bytes:
        if context := self.accepted.get(number):
            result, syntax = _ACCEPTED, str(context.transfer_syntax[0])
        else:
            result, syntax = _NO_SYNTAX if number in self._served else _UNKNOWN_CLASS, _UNUSED_SYNTAX
        return _item(_ANSWERED, bytes([number, 0, result, 0]) + _item(_TRANSFER_SYNTAX, syntax.encode()))


def _syntaxes(items: bytes) -> tuple[str, list[str]]:
    """A context's abstract syntax, or nothing, and its transfer syntaxes. A name that can be no UID is left out."""
    sop_class, offered = "", []
    for kind, item in PDU._generate_items(items):
        name = item[_ITEM.size :].strip(b"\0 ")
        if 0 < len(name) <= 64 and name.isascii():
            if kind == _ABSTRACT_SYNTAX:
                sop_class = name.decode()
            elif kind == _TRANSFER_SYNTAX:
                offered.append(name.decode())
    return sop_class, offered


def _item(kind: int, value: bytes) -> bytes:
    return _ITEM.pack(kind, len(value)) + value


@lru_cache(maxsize=2048)
def _context(number: int, sop_class: str, syntax: str) -> PresentationContext:
    """An accepted context as pynetdicom's services want it. Associations share it, as nothing changes it."""
    context = build_context(sop_class, [syntax])
    context.context_id, context.result = number, _ACCEPTED
    context._as_scu, context._as_scp = False, True
    return context
