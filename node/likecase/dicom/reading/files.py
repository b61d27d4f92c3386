"""Opening a DICOM file within the limits, without touching its pixels."""

import mmap
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, config, uid
from pydicom.charset import convert_encodings
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag

from likecase.dicom.attributes import value
from likecase.dicom.damage import refusing_damage, without_validation
from likecase.dicom.reading import limits
from likecase.dicom.reading.encoding import PIXEL_DATA, Walk
from likecase.errors import UnusableError

_META_START = 132
_MEDIA_INSTANCE, _TRANSFER_SYNTAX = 0x00020003, 0x00020010
_IDENTIFYING = [
    "SpecificCharacterSet",
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "StudyInstanceUID",
    "PatientID",
    "IssuerOfPatientID",
    "AccessionNumber",
    "Manufacturer",
    "StudyDate",
    "ContentDate",
    "ContentTime",
    "InstanceCreationDate",
    "InstanceCreationTime",
]
_PRIVATE = 0x00010000


@dataclass(frozen=True)
class PixelData:
    """Where a file's pixel data lies. In a deflated file, `start` and `stop` count inflated bytes."""

    path: Path
    syntax: uid.UID
    body: int
    start: int
    stop: int

    def open(self) -> BinaryIO:
        """The file, at the start of the pixel data. Encapsulated pixel data is never deflated."""
        file = self.path.open("rb")
        file.seek(self.start)
        return file

    def view(self) -> memoryview:
        """The bytes, mapped rather than read. The map closes with the last array that looks at it."""
        data = _mapped(self.path)
        return memoryview(_inflate(data, self.body) if _deflated(self.syntax) else data)[self.start : self.stop]


@dataclass(frozen=True)
class File:
    header: Dataset
    """The public attributes before the pixel data. pydicom decodes each when it is first read."""
    stored_uid: str
    """The Media Storage SOP Instance UID."""
    pixel_data: PixelData | None


def is_dicom(path: Path) -> bool:
    with refusing_damage(), path.open("rb") as file:
        return file.read(_META_START)[128:] == b"DICM"


def read_file(path: Path, character_set: str = "") -> File:
    """Reads a file's header, and refuses a damaged file. `character_set` overrides the one that it declares."""
    return _read(path, character_set, salvage=False)


def salvage_header(path: Path, character_set: str = "") -> Dataset:
    """Reads the attributes up to the image's size, and past any damage at least those of the patient and study."""
    header = _read(path, character_set, salvage=True).header
    # Without this, an attribute that cannot be decoded would cost the patient too.
    for keyword in _IDENTIFYING:
        try:
            found = value(header, keyword)
            if keyword == "SpecificCharacterSet":
                with refusing_damage(), without_validation():
                    convert_encodings(found)
        except UnusableError:
            del header[keyword]
    return header


def _read(path: Path, character_set: str, *, salvage: bool) -> File:
    if not is_dicom(path):
        raise UnusableError("the file is not a DICOM file")
    with _mapped(path) as mapped:
        meta, body = {}, _META_START
        # Damage does not end a salvage. It was reported when the file was first read.
        with suppress(*([UnusableError] if salvage else [])):
            for tag, _, start, body in Walk(mapped).elements(_META_START, group=2):
                if tag in (_MEDIA_INSTANCE, _TRANSFER_SYNTAX):
                    meta[tag] = mapped[start : min(body, start + 256)].decode("latin-1").strip("\0 ")
        syntax = uid.UID(meta.get(_TRANSFER_SYNTAX, uid.ImplicitVRLittleEndian), config.IGNORE)
        data = _inflate(mapped, body, salvage) if _deflated(syntax) else mapped
        little_endian = syntax != uid.ExplicitVRBigEndian
        walk, first = Walk(data, little_endian), 0 if _deflated(syntax) else body

        elements: dict[int, RawDataElement] = {}
        pixel_data, size = None, 0
        for tag, vr, start, stop in walk.salvaged(first) if salvage else walk.elements(first):
            if tag == PIXEL_DATA:
                pixel_data = PixelData(path, syntax, body, start, stop) if stop > start else None
            elif tag < PIXEL_DATA and not tag & _PRIVATE and tag not in elements:
                if salvage and size + stop - start > limits.HEADER_BYTES.most:
                    continue
                limits.HEADER_BYTES.check(size := size + stop - start)
                key = BaseTag(tag)
                elements[key] = RawDataElement(key, vr, stop - start, data[start:stop], start, not vr, little_endian)
        header = Dataset(elements)  # type: ignore[arg-type]
        if character_set:
            with without_validation():
                header.SpecificCharacterSet = character_set.split("\\")
        return File(header, meta.get(_MEDIA_INSTANCE, ""), pixel_data)


def _mapped(path: Path) -> mmap.mmap:
    with refusing_damage(), path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _deflated(syntax: str) -> bool:
    return syntax == uid.DeflatedExplicitVRLittleEndian


def _inflate(data: mmap.mmap, at: int, salvage: bool = False) -> bytes:
    # Deflate expands at most about a thousandfold, so each step adds at most 16 MB.
    # A salvage takes small steps, since damage loses the whole of the step that meets it.
    inflater, parts, size, step = zlib.decompressobj(-zlib.MAX_WBITS), [], 0, 64 if salvage else 16_384
    for start in range(at, len(data), step):
        try:
            parts.append(inflater.decompress(data[start : start + step]))
        except zlib.error:
            break
        limits.INFLATED_BYTES.check(size := size + len(parts[-1]))
        if inflater.eof or (salvage and size > 1_000_000):
            break
    if not (inflater.eof or salvage):
        raise UnusableError("the deflated object is truncated or damaged")
    return b"".join(parts)
