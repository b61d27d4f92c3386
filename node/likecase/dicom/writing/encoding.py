"""Encodes an answer's objects, to the same bytes as pydicom's `save_as` and several times as fast.

That goes through the whole tree again at each level, and encodes anew each of the few codes that an SR repeats.
"""

import struct
from functools import lru_cache

from pydicom import Dataset, FileMetaDataset
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import correct_ambiguous_vr_element, write_data_element, write_file_meta_info
from pydicom.uid import PYDICOM_IMPLEMENTATION_UID, ExplicitVRLittleEndian

from likecase.dicom.attributes import assign

_PREAMBLE = bytes(128) + b"DICM"
_CHARACTER_SET = "ISO_IR 192"


def file_meta(sop_class: str, instance_uid: str) -> FileMetaDataset:
    """The file meta information of a new object in Explicit VR Little Endian (PS3.10 7.1)."""
    return assign(
        FileMetaDataset(),
        FileMetaInformationGroupLength=0,
        FileMetaInformationVersion=b"\0\1",
        MediaStorageSOPClassUID=sop_class,
        MediaStorageSOPInstanceUID=instance_uid,
        TransferSyntaxUID=ExplicitVRLittleEndian,
        ImplementationClassUID=PYDICOM_IMPLEMENTATION_UID,
    )


def encode(dataset: Dataset) -> bytes:
    """A Part 10 file in Explicit VR Little Endian and UTF-8."""
    assert dataset.SpecificCharacterSet == _CHARACTER_SET
    write_file_meta_info(meta := _buffer(), dataset.file_meta)
    return b"".join([_PREAMBLE, meta.getvalue(), *_elements(dataset)])


def _elements(dataset: Dataset) -> list[bytes]:
    parts = []
    for tag in sorted(dataset.keys(), key=int):
        if not isinstance(element := dataset.get_item(tag), DataElement):
            element = dataset[tag]
        if element.VR == "SQ":  # PS3.5 7.5.2, with explicit lengths
            items = (b"".join(_elements(item)) for item in element.value)
            content = b"".join(struct.pack("<HHL", 0xFFFE, 0xE000, len(item)) + item for item in items)
            parts.append(struct.pack("<HH2s2xL", tag.group, tag.element, b"SQ", len(content)) + content)
        elif element.VR in ("CS", "SH", "LO") and isinstance(element.value, str):
            parts.append(_short_text(int(tag), element.VR, element.value))
        else:
            parts.append(_element(correct_ambiguous_vr_element(element, dataset, True)))
    return parts


@lru_cache(512)
def _short_text(tag: int, vr: str, value: str) -> bytes:
    return _element(DataElement(tag, vr, value, already_converted=True))


def _element(element: DataElement | RawDataElement) -> bytes:
    write_data_element(buffer := _buffer(), element, _CHARACTER_SET)
    return buffer.getvalue()


def _buffer() -> DicomBytesIO:
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    return buffer
