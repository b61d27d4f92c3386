"""The time of day, as an object that tests can replace."""

import time


class Clock:
    def nanoseconds(self) -> int:
        """The time since the epoch."""
        return time.time_ns()

    def now(self) -> float:
        """The time since the epoch, in seconds."""
        return self.nanoseconds() / 1e9
