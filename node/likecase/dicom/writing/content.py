"""The content items of a structured report (PS3.3 C.17.3 and C.18). Each takes its relationship to its parent."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR
from pydicom.tag import BaseTag, Tag
from pydicom.valuerep import format_number_as_ds

from likecase.cases import Code

_LONGEST_CODE_VALUE = 16


def concept(code: Code) -> Dataset:
    """An item of a code sequence."""
    value = {"CodeValue" if len(code.value) <= _LONGEST_CODE_VALUE else "LongCodeValue": code.value}
    return _dataset(**value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)


def container(name: Code, content: Sequence[Dataset], related: str = "CONTAINS", *, template: str = "") -> Dataset:
    """A heading. The root has no relationship, and may name the template that the document follows."""
    templates = [_dataset(MappingResource="DCMR", TemplateIdentifier=template)] if template else []
    # Viewers run the items of a continuous container together.
    return _item("CONTAINER", name, related, content, ContinuityOfContent="SEPARATE", ContentTemplateSequence=templates)


def text_item(name: Code, value: str, related: str = "CONTAINS") -> Dataset:
    return _item("TEXT", name, related, TextValue=value)


def code_item(name: Code, value: Code, related: str, *children: Dataset) -> Dataset:
    return _item("CODE", name, related, children, ConceptCodeSequence=[concept(value)])


def uid_item(name: Code, value: str, related: str) -> Dataset:
    return _item("UIDREF", name, related, UID=value)


def date_item(name: Code, value: str, related: str) -> Dataset:
    return _item("DATE", name, related, Date=value)


def time_item(name: Code, value: str, related: str) -> Dataset:
    return _item("TIME", name, related, Time=value)


def number_item(name: Code, value: float, unit: Code, related: str = "CONTAINS") -> Dataset:
    measured = _dataset(
        NumericValue=format_number_as_ds(float(value)),
        FloatingPointValue=value if isinstance(value, float) else None,
        MeasurementUnitsCodeSequence=[concept(unit)],
    )
    return _item("NUM", name, related, MeasuredValueSequence=[measured])


def image_item(
    name: Code | None, image: Dataset, related: str, *children: Dataset, frames: list[int] | None = None
) -> Dataset:
    """A reference to the image with this header, or to some of its frames."""
    uids = {"ReferencedSOPClassUID": image.SOPClassUID, "ReferencedSOPInstanceUID": image.SOPInstanceUID}
    reference = _dataset(**uids, ReferencedFrameNumber=frames)
    return _item("IMAGE", name, related, children, ReferencedSOPSequence=[reference])


def shape_item(name: Code, graphic_type: str, points: NDArray[np.float64], related: str, image: Dataset) -> Dataset:
    """Points in the pixels of the image that the item `image` names."""
    return _item("SCOORD", name, related, [image], GraphicType=graphic_type, GraphicData=points.ravel().tolist())


def _item(value_type: str, name: Code | None, related: str, children: Sequence[Dataset] = (), **value: Any) -> Dataset:
    return _dataset(
        RelationshipType=related or None,
        ValueType=value_type,
        ConceptNameCodeSequence=[concept(name)] if name else [],
        ContentSequence=list(children),
        **value,
    )


def _dataset(**attributes: Any) -> Dataset:
    """A data set of those attributes that are neither None nor an empty list. Setting each is twice as slow."""
    given = (DataElement(*_entry(keyword), value) for keyword, value in attributes.items() if value not in (None, []))
    return Dataset({element.tag: element for element in given})


@cache
def _entry(keyword: str) -> tuple[BaseTag, str]:
    return Tag(keyword), dictionary_VR(keyword)
