"""The time of day, as an object that tests can replace."""

import time
from datetime import datetime


class Clock:
    def nanoseconds(self) -> int:
        """The time since the epoch."""
        return time.time_ns()

    def now(self) -> float:
        """The time since the epoch, in seconds."""
        return self.nanoseconds() / 1e9


def local_time(seconds: float) -> str:
    """A time since the epoch, to the minute and in this computer's time zone."""
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"
