"""A walk over an encoded data set (PS3.5 section 7) that proves its lengths and bounds its size.

pydicom reads truncated values without complaint and follows any depth, so it is given only what passed this walk.
"""

import struct
from collections.abc import Iterator
from mmap import mmap

from pydicom.datadict import DicomDictionary
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

from likecase.dicom.reading import limits
from likecase.errors import UnusableError

UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
PIXEL_DATA = 0x7FE00010

_IDENTITY = (0x00100020, 0x00100021, 0x0020000D)  # Patient ID, Issuer of Patient ID, Study Instance UID
_COLUMNS = 0x00280011
_SEARCHED_BYTES = 4_000_000
_VRS = {vr.value.encode(): vr.value for vr in STANDARD_VR}
_LONG_VRS = {vr.value for vr in EXPLICIT_VR_LENGTH_32}
_SEQUENCES = {tag for tag, entry in DicomDictionary.items() if entry[0] == "SQ"}

Element = tuple[int, str | None, int, int]
"""The tag, the VR if explicit, and where the value starts and stops, without any delimiter."""


def _wrong_length() -> UnusableError:
    return UnusableError("the object is truncated, or a length in it is wrong")


class Walk:
    """Finds the elements in a data set's bytes. Raises UnusableError at a wrong length or past a limit."""

    def __init__(self, data: bytes | mmap, little_endian: bool = True) -> None:
        order = "<" if little_endian else ">"
        self._data = data
        self._implicit = struct.Struct(order + "HHL").unpack_from
        self._explicit = struct.Struct(order + "HH2sH").unpack_from
        self._long = struct.Struct(order + "L").unpack_from
        self._tag = struct.Struct(order + "HH").pack
        self._count = 0

    def elements(self, at: int, group: int | None = None) -> Iterator[Element]:
        """The top-level elements from `at` to the end, or for as long as they are of one group."""
        end = len(self._data)
        explicit = self._looks_explicit(at)
        while at < end:
            if group is not None and at + 8 <= end and self._implicit(self._data, at)[0] != group:
                return
            if end - at < 8 and not any(self._data[at:end]):
                return  # Some writers pad the file.
            tag, vr, start, stop, at = self._element(at, end, explicit, 0)
            yield tag, vr, start, stop

    def salvaged(self, at: int) -> Iterator[Element]:
        """The top-level elements up to the image's size. After damage, the walk resumes at the patient or the study."""
        wanted = list(_IDENTITY)
        while True:
            try:
                for element in self.elements(at):
                    if element[0] > _COLUMNS and _IDENTITY[-1] not in wanted:
                        return
                    if element[0] in wanted:
                        del wanted[: wanted.index(element[0]) + 1]
                    # The damage may be this element's own length, which then hides those after it.
                    at = element[2]
                    yield element
                return
            except UnusableError:
                self._count = 0
            found = -1
            while wanted and found < 0:
                found = self._data.find(self._tag(*divmod(wanted.pop(0), 0x10000)), at, at + _SEARCHED_BYTES)
            if (at := found) < 0:
                return

    def _looks_explicit(self, at: int) -> bool:
        # As in pydicom, the first element decides: sequences of VR UN, and some files, belie the transfer syntax.
        return self._data[at + 4 : at + 6] in _VRS

    def _head(self, at: int, end: int) -> tuple[int, int]:
        self._count += 1
        if self._count > limits.ELEMENTS.most:
            raise limits.ELEMENTS.passed()
        if at + 8 > end:
            raise _wrong_length()
        group, number, length = self._implicit(self._data, at)
        return group << 16 | number, length

    def _element(self, at: int, end: int, explicit: bool, depth: int) -> tuple[int, str | None, int, int, int]:
        """An element, and where the next begins."""
        tag, length = self._head(at, end)
        vr, start = None, at + 8
        if tag >= ITEM:
            if tag != ITEM_END or depth == 0:
                raise _wrong_length()
            return tag, None, start, start, start
        if explicit:
            _, _, letters, length = self._explicit(self._data, at)
            vr = _VRS.get(letters)
            if vr is None or (vr in _LONG_VRS and at + 12 > end):
                raise _wrong_length()
            if vr in _LONG_VRS:
                (length,), start = self._long(self._data, start), at + 12
        if length == UNDEFINED:
            after = self._items(start, end, explicit, depth + 1, delimited=True, fragments=tag == PIXEL_DATA)
            return tag, vr, start, after - 8, after
        stop = start + length
        if stop > end:
            raise _wrong_length()
        if vr == "SQ" or (tag in _SEQUENCES and vr in (None, "UN")):
            self._items(start, stop, explicit, depth + 1, delimited=False, fragments=False)
        return tag, vr, start, stop, stop

    def _items(self, at: int, end: int, explicit: bool, depth: int, *, delimited: bool, fragments: bool) -> int:
        """Walks a sequence's items and returns where it ends."""
        limits.NESTING.check(depth)
        while delimited or at < end:
            tag, length = self._head(at, end)
            at += 8
            if tag == SEQUENCE_END:
                break
            stop = end if length == UNDEFINED else at + length
            if tag != ITEM or stop > end:
                raise _wrong_length()
            if fragments:
                at = stop
                continue
            item_is_explicit = explicit and self._looks_explicit(at)
            while tag != ITEM_END and (at < stop or length == UNDEFINED):
                tag, _, _, _, at = self._element(at, stop, item_is_explicit, depth)
        return at
