"""A structured report as plain lines, so that one text reader serves narrative and coded reports alike."""

import re
from collections.abc import Iterator

from pydicom import Dataset

from likecase.dicom.attributes import Concept, children, concept, first, text
from likecase.dicom.reading.sr_drawings import IMAGE_LIBRARY, MEASUREMENT_GROUP

_ASSESSMENT = {"DCM:111005", "LN:36625-2"}
_PATHOLOGY = "DCM:111042"
_CATEGORIES = ["SCT:397138000", "SCT:397140005", "SCT:397141009", "SCT:397143007", "SCT:397144001", "SCT:397145000"]
_OUTCOMES = {"SCT:30807003": "benign", "SCT:21594007": "malignant"}
_SITES = {"SCT:272741003", "SCT:363698007"}  # Laterality, Finding Site
_SIDES = {"SCT:7771000": "Left", "SCT:24028007": "Right", "SCT:51440002": "Both"}
_BREASTS = {"SCT:80248007": "Left breast", "SCT:73056007": "Right breast", "SCT:63762007": "Both breasts"}
_BREAST = "SCT:76752008"
_ABSENT = {"SCT:2667000", "SCT:272519000", "SCT:410516002", "SCT:373067005"}
_PRESENT = {"SCT:52101004", "SCT:410515003", "SCT:373066001"}
_BACKGROUND = re.compile("histor|indication|previous|prior|reason|request|compar", re.IGNORECASE)


def report_text(document: Dataset, *, coded_only: bool = False) -> str:
    """Sections as "Heading:" lines and their statements. `coded_only` keeps just assessments and pathology."""
    lines, current = [], ""
    for heading, statement, decisive in _statements(document, "", _side(document)):
        if coded_only and not decisive:
            continue
        if heading != current:
            # Without a heading of its own, a statement would seem to continue the section before it.
            lines.append(f"{heading or 'Findings'}:")
            current = heading
        lines.append(statement)
    return "\n".join(lines)


def _statements(parent: Dataset, section: str, side: str) -> Iterator[tuple[str, str, bool]]:
    """Each statement's heading, its words, and whether it is a coded assessment or pathology."""
    # Whatever is nested in the history stays history, whichever names it carries.
    settled = bool(_BACKGROUND.search(section))
    for item in children(parent):
        name, value_type = concept(item), text(item, "ValueType")
        own_side = _side(item) or side
        heading = section if settled else name.meaning.rstrip(": ") or section
        if name.key in _ASSESSMENT or name.key == _PATHOLOGY:
            if line := _breast_line(item, name, own_side):
                yield section, line, True
        elif text(item, "RelationshipType") not in ("CONTAINS", "HAS PROPERTIES", "INFERRED FROM"):
            continue
        elif name.key == MEASUREMENT_GROUP:
            yield from (statement for statement in _statements(item, section, own_side) if statement[2])
            continue
        elif value_type == "TEXT" and (words := "\n".join(text(item, "TextValue").splitlines()).strip()):
            repeats = section.lower().startswith(heading.lower())
            yield section if repeats else heading, _on_side(own_side, words), False
        elif value_type == "CODE" and name.key not in _SITES and (words := _coded_words(item, name)):
            yield heading if _BACKGROUND.search(heading) else section, _on_side(own_side, words), False
        if name.key != IMAGE_LIBRARY:
            yield from _statements(item, heading if value_type == "CONTAINER" else section, own_side)


def _on_side(side: str, words: str) -> str:
    return f"{side}: {words}" if side else words


def _side(item: Dataset) -> str:
    """The side that an item's modifiers give it, such as "Left" or "Left breast"."""
    for modifier in children(item):
        if concept(modifier).key in _SITES:
            key = concept(modifier, "ConceptCodeSequence").key
            if side := _BREASTS.get(key) or _SIDES.get(key) or _side(modifier):
                return _breast(side) if key == _BREAST else side
    return ""


def _breast(side: str) -> str:
    return side if not side or "breast" in side else "Both breasts" if side == "Both" else f"{side} breast"


def _breast_line(item: Dataset, name: Concept, side: str) -> str:
    code = concept(item, "ConceptCodeSequence")
    words = code.meaning or text(item, "TextValue") or text(first(item, "MeasuredValueSequence"), "NumericValue")
    if not (words or code.key):
        return ""
    if name.key == _PATHOLOGY:
        return f"{_breast(side)} pathology: {_OUTCOMES.get(code.key, words)}.".strip().capitalize()
    if code.key in _CATEGORIES:
        words = str(_CATEGORIES.index(code.key))
    elif category := re.search(r"\b[0-6][ABCabc]?\b", words):
        words = category[0]
    return _on_side(_breast(side), f"BI-RADS {words}.")


def _coded_words(item: Dataset, name: Concept) -> str:
    code = concept(item, "ConceptCodeSequence")
    if code.key in _ABSENT | _PRESENT:
        return f"No {name.meaning.lower()}." if code.key in _ABSENT else f"{name.meaning}."
    if any(
        concept(modifier, "ConceptCodeSequence").key in _ABSENT for modifier in children(item) if _qualifies(modifier)
    ):
        return f"No {code.meaning.lower()}."
    if not code.meaning:
        return ""
    return f"{code.meaning}." if name.key in ("", "DCM:121071") else f"{name.meaning}: {code.meaning}."


def _qualifies(modifier: Dataset) -> bool:
    """Whether an item says that its parent is present or absent, rather than that some property of it is."""
    return text(modifier, "RelationshipType") == "HAS CONCEPT MOD" or "presence" in concept(modifier).meaning.lower()
