"""How the node marks what it writes, and knows it again."""

import hashlib
import re
import uuid

from pydicom import Dataset

from likecase.dicom.attributes import text

MANUFACTURER = "Likecase"
SCHEME = "99LIKECASE"
REGION_NAME = "Likecase region"
NO_VOTE_NAME = "No vote; similar cases"

_NUMBER_NAMES = rf"{NO_VOTE_NAME}|\w+ vote|Library base rate"
OWN_WORDS = re.compile(
    rf"{REGION_NAME}(:? \d+(\.0+)?( {{number}})?)?|\b({_NUMBER_NAMES})\b(:? *[\d.]+ *%?)?", re.IGNORECASE
)
"""What a viewer may carry over from our overlay into a drawing that it saves."""


def own_uid(seed: str, role: str) -> str:
    """A UUID-derived UID (PS3.5 B.2) that is the same for the same seed and role, and ends in a check value."""
    head = uuid.UUID(bytes=hashlib.sha256(f"{role}\0{seed}".encode()).digest()[:16], version=4).int >> 40
    return f"2.25.{head << 40 | _check_value(head)}"


def is_own_uid(uid: str) -> bool:
    if not re.fullmatch(r"2\.25\.[0-9]{1,39}", uid):
        return False
    head, check = divmod(int(uid[5:]), 1 << 40)
    return check == _check_value(head)


def is_own(header: Dataset) -> bool:
    """Either mark is enough: lossy transcoding gives a new UID, and coercion may rewrite the equipment."""
    return text(header, "Manufacturer") == MANUFACTURER or is_own_uid(text(header, "SOPInstanceUID"))


def _check_value(head: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{MANUFACTURER}{head}".encode()).digest()[:5])
