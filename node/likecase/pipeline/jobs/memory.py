"""How a process takes memory from the system and gives it back. Only glibc has these calls."""

import ctypes
import gc
from contextlib import suppress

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
    gc.collect()
    with suppress(AttributeError):
        _LIBC.malloc_trim(0)
