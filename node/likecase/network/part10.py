"""What sending or spooling needs to know of a DICOM file (PS3.10 7.1). Its data set stays unread."""

import struct
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from pydicom import config
from pydicom.errors import InvalidDicomError
from pydicom.filereader import data_element_generator, read_preamble
from pydicom.uid import UID

from likecase.errors import UnusableError
from likecase.network.spool import HEAD_BYTES

_CLASS, _INSTANCE, _SYNTAX = 0x00020002, 0x00020003, 0x00020010


@dataclass(frozen=True)
class FileMeta:
    sop_class: UID
    uid: UID
    syntax: UID


@dataclass(frozen=True)
class Part10File:
    path: Path
    meta: FileMeta


def read_file_meta(head: bytes) -> FileMeta:
    """The file meta information in a file's first bytes. Raises UnusableError if there is none."""
    stream = BytesIO(head)
    try:
        read_preamble(stream, force=False)
        # The values stay raw: pydicom's warnings about a malformed UID would quote it.
        elements = data_element_generator(stream, False, True, stop_when=lambda tag, *_: tag > _SYNTAX)
        values = {int(raw.tag): raw.value for raw in elements if isinstance(raw.value, bytes)}
    except (InvalidDicomError, EOFError, OSError, NotImplementedError, struct.error):
        values = {}
    texts = [values.get(tag, b"").decode("latin-1").strip("\0 ")[:64] for tag in (_CLASS, _INSTANCE, _SYNTAX)]
    if not all(texts):
        raise UnusableError("it is not a DICOM Part 10 file")
    return FileMeta(*(UID(text, validation_mode=config.IGNORE) for text in texts))


def open_part10(path: Path) -> Part10File:
    """A file with its meta information. Raises UnusableError if it is not DICOM, or is gone."""
    try:
        with path.open("rb") as file:
            return Part10File(path, read_file_meta(file.read(HEAD_BYTES)))
    except FileNotFoundError:
        raise UnusableError("its file is gone") from None
