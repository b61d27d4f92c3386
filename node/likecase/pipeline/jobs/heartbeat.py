"""How a job tells its supervisor that it is alive, and which files it has open."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

Heartbeat = Callable[[Sequence[str]], AbstractContextManager[None]]
"""Names the objects that a job is about to open. If it crashes or hangs within, they are set aside and not the job."""


def no_heartbeat(files: Sequence[str]) -> AbstractContextManager[None]:
    """The heartbeat of work that nobody supervises."""
    return nullcontext()


def progress_of(heartbeat: Heartbeat) -> Callable[[int], None]:
    """A progress callback that only gives a sign of life."""

    def alive(steps: int) -> None:
        with heartbeat([]):
            pass

    return alive
