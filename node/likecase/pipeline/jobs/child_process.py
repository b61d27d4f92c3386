"""Setting up a process that Likecase has spawned."""

import fcntl
import logging
import multiprocessing
import os
import resource
import signal
import sys
import threading
from pathlib import Path

from likecase import logs


def end_with_parent() -> None:
    """Leave signals to the parent, and end this process if the parent is killed."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if (parent := multiprocessing.parent_process()) is None:
        return
    # A hung decoder lets no other thread run, so the kernel is asked for a fatal SIGIO when the parent's pipe closes.
    fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def keep_quiet(log_level: int) -> None:
    """Discard all output but our log, since a decoder's output or a core dump may hold patient data."""
    logs.configure(log_level)
    for handler in logging.getLogger("likecase").handlers:
        if isinstance(handler, logging.StreamHandler):
            handler.setStream(os.fdopen(os.dup(sys.stderr.fileno()), "w"))
    with Path(os.devnull).open("wb") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def limit_memory(megabytes: int) -> None:
    """Make allocations past this size fail."""
    # The data limit, unlike that on the address space, leaves out LMDB's read-only map.
    limit = megabytes << 20
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))
