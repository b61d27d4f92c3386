"""How the node marks what it writes, and knows it again."""

import hashlib
import re
import uuid

from pydicom import Dataset, uid

from likecase.dicom.attributes import children, concept, descendants, items, text
from likecase.wording import DECISION_SUPPORT

MANUFACTURER = "Likecase"
SCHEME = "99LIKECASE"
LAYER = "LIKECASE"
REGION_NAME = "Likecase region"
NO_VOTE_NAME = "No vote; similar cases"

_NUMBER_NAMES = rf"{NO_VOTE_NAME}|\w+ vote|Library base rate"
OWN_WORDS = re.compile(
    rf"{REGION_NAME}(:? \d+(\.0+)?( {{number}})?)?|\b({_NUMBER_NAMES})\b(:? *(under )?[\d.]+ *%?)?", re.IGNORECASE
)
"""What a viewer may carry over from our overlay into a drawing that it saves."""


def own_uid(seed: str, role: str) -> str:
    """A UUID-derived UID (PS3.5 B.2) that is the same for the same seed and role, and ends in a check value."""
    head = uuid.UUID(bytes=hashlib.sha256(f"{role}\0{seed}".encode()).digest()[:16], version=4).int >> 40
    return f"2.25.{head << 40 | _check_value(head)}"


def is_own_uid(found: str) -> bool:
    if not re.fullmatch(r"2\.25\.[0-9]{1,39}", found):
        return False
    head, check = divmod(int(found[5:]), 1 << 40)
    return check == _check_value(head)


def is_own(header: Dataset) -> bool:
    """Either mark is enough: lossy transcoding gives a new UID, and coercion may rewrite the equipment."""
    return text(header, "Manufacturer") == MANUFACTURER or is_own_uid(text(header, "SOPInstanceUID"))


def has_own_content(header: Dataset) -> bool:
    """Whether a sound object is ours by what it holds, for a PACS that rewrites both of the marks of `is_own`.

    The overlay never is: a viewer may have saved it again with a person's label, so its regions are judged one by one.
    """
    sop_class = text(header, "SOPClassUID")
    if sop_class == uid.GrayscaleSoftcopyPresentationStateStorage:
        return _has_only_own_marks(header)
    if sop_class == uid.MammographyCADSRStorage:
        algorithms = (item for item in descendants(header) if concept(item).key == "DCM:111001")
        return {text(item, "TextValue") for item in algorithms} == {MANUFACTURER}
    if sop_class == uid.SecondaryCaptureImageStorage:
        return is_own_uid(text(header, "SeriesInstanceUID")) or is_caution(text(header, "ImageComments"))
    # A list ends with its maker, also that of release 0.1.0, which had a report's title.
    return any(concept(item).key == f"{SCHEME}:MADEBY" for item in children(header)[-1:])


def is_caution(words: str) -> bool:
    """Whether a text is the caution that our objects bear."""
    return " ".join(words.split()).startswith(DECISION_SUPPORT)


def _has_only_own_marks(state: Dataset) -> bool:
    """Whether a presentation state has our annotations alone, and no person has saved it under another label."""
    annotations = items(state, "GraphicAnnotationSequence")
    if not annotations or (text(state, "ContentCreatorName").strip("^") and text(state, "ContentLabel") != LAYER):
        return False
    texts = [[text(one, "UnformattedTextValue") for one in items(item, "TextObjectSequence")] for item in annotations]
    shapes = [len(items(one, "GraphicObjectSequence") + items(one, "CompoundGraphicSequence")) for one in annotations]
    if not any(map(any, texts)):  # De-identification removes text.
        return {text(item, "GraphicLayer") for item in annotations} == {LAYER}
    return all(
        count <= sum(words.startswith(REGION_NAME) for words in its)
        and all(is_caution(words) or not OWN_WORDS.sub("", words).strip() for words in its)
        for count, its in zip(shapes, texts, strict=True)
    )


def _check_value(head: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{MANUFACTURER}{head}".encode()).digest()[:5])
