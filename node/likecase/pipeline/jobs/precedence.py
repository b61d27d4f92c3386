"""Lets questions go first, by holding up those who send objects to learn from."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

LONGEST_HOLD_SECONDS = 0.2
"""For each object, so that a sender goes on however many questions come."""
LONGEST_STEP_SECONDS = 2
"""A step that takes longer than this may hang, and holds nobody up."""
HAND_OVER_SECONDS = 0.01
"""From one step of a question to the next."""

Step = Literal["arrival", "intake", "answer", "delivery"]


class Precedence:
    """Knows whether a question is being worked on. Safe to share between threads."""

    def __init__(self) -> None:
        self._until = dict.fromkeys(get_args(Step), 0.0)

    def note(self, step: Step, seconds: float = HAND_OVER_SECONDS) -> None:
        """Say that a step of a question will be under way for so long."""
        self._until[step] = time.monotonic() + seconds

    @contextmanager
    def during(self, step: Step) -> Iterator[None]:
        """Wraps a step of a question."""
        self.note(step, LONGEST_STEP_SECONDS)
        try:
            yield
        finally:
            self.note(step)

    def give_way(self, unless: threading.Event | None = None) -> None:
        """Return once no question is being worked on, or `unless` is set, or after LONGEST_HOLD_SECONDS."""
        deadline = time.monotonic() + LONGEST_HOLD_SECONDS
        while time.monotonic() < min(deadline, max(self._until.values())):
            if (unless or threading.Event()).wait(HAND_OVER_SECONDS):
                return
