"""Writing files so that they survive a power cut, and removing them."""

import os
import shutil
from pathlib import Path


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
