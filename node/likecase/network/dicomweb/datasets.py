"""Data sets as DICOMweb servers write them: in JSON (PS3.18 F.2) or in XML (PS3.19 A.1)."""

from typing import Any
from xml.etree import ElementTree

import msgspec
from pydicom.datadict import tag_for_keyword


class Attribute(msgspec.Struct):
    values: list[Any] | None = msgspec.field(default=None, name="Value")


WebDataset = dict[str, Attribute]
"""Attributes by their tag, as eight hexadecimal digits."""


class MalformedError(Exception):
    """The bytes are not DICOM's JSON or XML."""


def read_json(body: bytes) -> list[WebDataset]:
    """The data sets of a list, or the one that stands alone. Raises MalformedError."""
    try:
        read = msgspec.json.decode(body, type=list[WebDataset] | WebDataset)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise MalformedError from None
    return read if isinstance(read, list) else [read]


def read_xml(body: bytes) -> list[WebDataset]:
    """The one data set of a Native DICOM Model document. Raises MalformedError."""
    try:
        root = ElementTree.fromstring(body)
        if root.tag.rpartition("}")[2] == "NativeDicomModel":
            return [msgspec.convert(_as_json(root), WebDataset)]
    except (ElementTree.ParseError, LookupError, ValueError, RecursionError):
        pass
    raise MalformedError


def _as_json(parent: ElementTree.Element) -> dict[str, Any]:
    return {
        attribute.get("tag", "").upper(): {"Value": [_as_json(one) if len(one) else one.text for one in attribute]}
        for attribute in parent.iterfind("{*}DicomAttribute")
    }


def text(dataset: WebDataset, keyword: str) -> str:
    """An attribute's first value, or nothing."""
    return str(next(iter(_values(dataset, keyword)), None) or "").strip("\0 \r\n\t")


def items(dataset: WebDataset, keyword: str) -> list[WebDataset]:
    """The items of a sequence. Raises MalformedError."""
    try:
        return msgspec.convert([item or {} for item in _values(dataset, keyword)], list[WebDataset])
    except msgspec.ValidationError:
        raise MalformedError from None


def _values(dataset: WebDataset, keyword: str) -> list[Any]:
    tag = f"{tag_for_keyword(keyword):08X}"
    attribute = dataset.get(tag) or dataset.get(tag.lower())
    return (attribute.values if attribute else None) or []
