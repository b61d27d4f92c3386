"""Brings DICOM files into the inbox, as if they had been sent."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from shutil import copyfile
from tempfile import mkstemp

from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info

from likecase.cases import Origin
from likecase.errors import StorageError, UnusableError
from likecase.storage import instances
from likecase.storage.database import Database
from likecase.storage.inbox import Inbox


def files_under(paths: Iterable[Path]) -> list[Path]:
    """The named files, and all those in the named folders."""
    found = []
    for path in paths:
        if not path.exists():
            raise UnusableError(f"{path} does not exist")
        found += sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    return found


def copy_to_inbox(inbox: Inbox, scratch: Path, files: Iterable[Path]) -> Iterator[bool]:
    """Treat files as if they had been sent to the learning title. Yields for each whether it is a DICOM object."""
    for file in files:
        uid = _stored_uid(file)
        if uid:
            require_room(inbox, file.stat().st_size)
            descriptor, name = mkstemp(dir=scratch, suffix=".copy")
            os.close(descriptor)
            try:
                inbox.keep(copyfile(file, Path(name)), uid, Origin(""))
            finally:
                Path(name).unlink(missing_ok=True)
        yield bool(uid)


def damaged_among(database: Database, files: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """The imported files that failed, each with the reason."""
    for file in files:
        if (stored := instances.by_uid(database, _stored_uid(file))) and stored.failed:
            yield file, stored.reason


def _stored_uid(file: Path) -> str:
    """A file's SOP Instance UID, or nothing if it is no DICOM object.

    One that is too damaged to say gets its path, so that it goes in and is set aside.
    """
    try:
        meta = read_file_meta_info(file)
        is_directory = meta.get("MediaStorageSOPClassUID") == "1.2.840.10008.1.3.10"
        return "" if is_directory else str(meta.get("MediaStorageSOPInstanceUID") or file)
    except InvalidDicomError:
        return ""
    except PermissionError:
        raise
    except Exception:
        return str(file)


def require_room(inbox: Inbox, size: int = 0) -> None:
    """Raise StorageError unless the disk has room for so many more bytes."""
    if not inbox.has_room(size):
        raise StorageError("the disk has less than limits.free_disk_mb left; what was imported so far is kept")
