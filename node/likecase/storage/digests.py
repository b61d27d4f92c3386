"""Short digests that stand for identifiers and contents in keys, file names and logs."""

import hashlib
from pathlib import Path


def digest(*parts: object) -> str:
    """A fixed-length digest of the parts' text."""
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:32]


def study_tag(study_uid: str) -> str:
    """What the logs call a study."""
    return digest(study_uid)[:12]


def data_set_digest(path: Path) -> str:
    """A digest of a DICOM file without its file meta, which differs from sender to sender (PS3.10 7.1)."""
    with path.open("rb") as file:
        head = file.read(144)
        file.seek(144 + int.from_bytes(head[140:], "little") if head[132:136] == b"\2\0\0\0" else 0)
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
