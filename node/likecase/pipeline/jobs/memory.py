"""Keeps a long-lived process small. Only glibc has the calls that tune and trim the heap."""

import ctypes
import importlib
import mmap
import sys
from contextlib import suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LIBC = ctypes.CDLL(None)


def reuse_freed_memory() -> None:
    """Keep freed arrays for the next ones until `release_memory`, since fresh pages cost more than most arithmetic."""
    with suppress(AttributeError):
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        _LIBC.mallopt(_M_ARENA_MAX, 1)  # The end of another thread's arena is never given back.


def release_memory() -> None:
    """Give the system all that is free."""
    with suppress(AttributeError):
        _LIBC.malloc_trim(0)


def private_megabytes() -> float:
    """This process's memory without the files that it maps, or 0 where Linux's /proc does not tell."""
    with suppress(OSError):
        _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
        return (resident - shared) * mmap.PAGESIZE / 2**20
    return 0.0


def import_without(module: str, *optional: str) -> None:
    """Import a library as if some of its optional dependencies were not installed. Others can still import them."""
    hidden = [name for name in optional if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with suppress(ImportError):  # Whoever needs it will import it whole.
            importlib.import_module(module)
    finally:
        for name in hidden:
            del sys.modules[name]
