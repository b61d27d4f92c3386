"""Writing files so that they survive a power cut, and removing them."""

import ctypes
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

_SYNC_FILE_RANGE_WRITE = 2
_sync_file_range = ctypes.CDLL(None).sync_file_range
_sync_file_range.argtypes = ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint


def start_writeback(descriptor: int) -> None:
    """Have the disk begin to write what a file holds so far. It promises nothing: only `sync` reports a failure."""
    _sync_file_range(descriptor, 0, 0, _SYNC_FILE_RANGE_WRITE)


def sync(path: Path) -> None:
    """Flush a file's bytes, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_synced(source: Path, target: Path) -> None:
    """Rename a file, and return once its bytes and its new name are on the disk."""
    sync(source)
    source.rename(target)
    sync(target.parent)


def remove(*paths: Path) -> None:
    """Delete files or folders, if they exist."""
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def temporary_path(parent: Path, prefix: str, name: str) -> Iterator[Path]:
    """A free path `parent/<prefix>.../name` that goes with the block. After a kill, `remove_abandoned` deletes it."""
    with TemporaryDirectory(dir=parent, prefix=prefix) as folder, FileLock(Path(folder) / "lock"):
        yield Path(folder) / name


def remove_abandoned(parent: Path, pattern: str, name: str) -> None:
    """Delete what `temporary_path` made for this name in processes that have ended. `pattern` globs the prefix."""
    for folder in parent.glob(f"{pattern}{'?' * 8}"):
        with suppress(OSError):  # It is in use, or is another user's.
            if {path.name for path in folder.iterdir()} <= {name, "lock"}:
                FileLock(folder / "lock").acquire(timeout=0).lock.release()
                remove(folder)
