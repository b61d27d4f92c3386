"""Attributes as plain values, whether they are absent, empty, single or multiple."""

import datetime
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pydicom
from pydicom import Dataset, Sequence
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from likecase.cases import Code
from likecase.dicom.damage import refusing_damage, without_validation
from likecase.errors import UnusableError

_tag, _vr = cache(Tag), cache(dictionary_VR)
_PLAIN_VRS, _SHORT_BYTES = {"CS", "DA", "DS", "IS", "SS", "TM", "UI", "US"}, 128
_Target = TypeVar("_Target", bound=Dataset)


class Concept(NamedTuple):
    key: str = ""
    """Scheme and value, such as "DCM:121071". Retired SRT codes appear as their SCT successors."""
    meaning: str = ""


class ImageReference(NamedTuple):
    uid: str = ""
    frame: int = 0
    """Counted from 0."""
    sop_class: str = ""
    names_frame: bool = False


def assign(dataset: _Target, **attributes: Any) -> _Target:
    for keyword, new in attributes.items():
        setattr(dataset, keyword, new)
    return dataset


def value(dataset: Dataset, keyword: str) -> Any:
    """An attribute's value, or None. Raises UnusableError if its bytes cannot be decoded."""
    tag: BaseTag = _tag(keyword)
    element = dataset.get_item(tag, keep_deferred=True)
    if isinstance(element, RawDataElement):
        if element.length <= _SHORT_BYTES and (element.VR or _vr(keyword)) in _PLAIN_VRS:
            return _plain_value(keyword, element.VR, element.value, element.is_little_endian)
        with refusing_damage(), without_validation():
            element = dataset[tag]
    return None if element is None else element.value


@lru_cache(1024)
def _plain_value(keyword: str, vr: str | None, raw: bytes | None, little_endian: bool) -> Any:
    """A value that is in no character set. It is cached, since the slices of a series share most of theirs."""
    element = RawDataElement(_tag(keyword), vr, len(raw or b""), raw, 0, vr is None, little_endian)
    with refusing_damage(), without_validation():
        return convert_raw_data_element(element).value


def values(dataset: Dataset, keyword: str) -> list[Any]:
    found = value(dataset, keyword)
    return list(found) if isinstance(found, MultiValue | list) else [] if found is None else [found]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(map(str, values(dataset, keyword))).strip("\0 \r\n")


def words(dataset: Dataset, *keywords: str) -> str:
    """Several attributes as one upper-case text to search."""
    return " ".join(text(dataset, keyword) for keyword in keywords).upper()


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """The values, or none unless all are finite numbers."""
    try:
        found = [float(number) for number in values(dataset, keyword)]
    except (UnusableError, ValueError, TypeError, OverflowError):
        return []
    return found if all(abs(number) < 1e30 for number in found) else []


def number(dataset: Dataset, keyword: str, default: float = 0) -> float:
    return next(iter(numbers(dataset, keyword)), default)


def items(dataset: Dataset, *path: str) -> list[Dataset]:
    """All the items at the end of a path of sequences."""
    found = [dataset]
    for keyword in path:
        sequences = (value(parent, keyword) for parent in found)
        found = [item for sequence in sequences if isinstance(sequence, Sequence) for item in sequence]
    return found


def first(dataset: Dataset, *path: str) -> Dataset:
    found = items(dataset, *path)
    return found[0] if found else Dataset()


def concept(dataset: Dataset, keyword: str = "ConceptNameCodeSequence") -> Concept:
    found = items(dataset, keyword)
    if not found:
        return Concept()
    code = code_of(found[0])
    return Concept(f"{code.scheme}:{code.value}", code.meaning)


def codes(dataset: Dataset, *path: str) -> list[Code]:
    """All the coded entries at the end of a path of sequences."""
    return [code_of(item) for item in items(dataset, *path)]


def code_of(item: Dataset) -> Code:
    """A code sequence's item. A retired SRT code becomes its SCT successor."""
    scheme, code = text(item, "CodingSchemeDesignator"), text(item, "CodeValue") or text(item, "LongCodeValue")
    if scheme in ("SRT", "SNM3", "99SDM") and code in _sct_successors():
        scheme, code = "SCT", _sct_successors()[code]
    return Code(code, scheme, text(item, "CodeMeaning"))


@cache
def _sct_successors() -> dict[str, str]:
    """pydicom's table, by itself: importing its package `sr` would keep 12 MB of other tables for good."""
    spec = PathFinder.find_spec("_snomed_dict", [str(Path(pydicom.__file__).with_name("sr"))])
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return dict(module.mapping["SRT"])


def referenced_uids(references: list[Dataset]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (text(item, "ReferencedSOPInstanceUID") for item in references))))


def image_references(references: list[Dataset]) -> list[ImageReference]:
    """Each image that the items name, or each frame where they name frames."""
    found = (
        ImageReference(uid, max(int(frame) - 1, 0), text(item, "ReferencedSOPClassUID"), frame > 0)
        for item in references
        if (uid := text(item, "ReferencedSOPInstanceUID"))
        for frame in numbers(item, "ReferencedFrameNumber") or [0]
    )
    return list(dict.fromkeys(found))


def children(item: Dataset) -> list[Dataset]:
    return items(item, "ContentSequence")


def descendants(item: Dataset) -> Iterator[Dataset]:
    for child in children(item):
        yield child
        yield from descendants(child)


def frame_group(header: Dataset, frame: Dataset, macro: str) -> Dataset:
    """A multi-frame image's functional group: the frame's own, or else the shared one."""
    return first(frame, macro) or first(header, "SharedFunctionalGroupsSequence", macro)


def date(dataset: Dataset, keyword: str) -> str:
    """YYYYMMDD, or nothing for a placeholder such as 00000000."""
    digits = re.sub("[-.]", "", text(dataset, keyword))
    try:
        datetime.date.fromisoformat(digits)
    except ValueError:
        return ""
    return digits if re.fullmatch("(18|19|2[0-9])[0-9]{6}", digits) else ""


def time(dataset: Dataset, keyword: str) -> str:
    """HHMMSS.FFFFFF, or as much of it as is valid."""
    clock = r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?"
    match = re.match(clock, text(dataset, keyword).replace(":", ""))
    return match[0] if match else ""
