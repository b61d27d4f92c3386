"""Writing files so that they survive a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    """Flush a file's bytes, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_synced(source: Path, target: Path) -> None:
    sync(source)
    source.rename(target)
    sync(target.parent)
