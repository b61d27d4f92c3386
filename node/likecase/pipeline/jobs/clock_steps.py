"""Keeps waits as long as they were meant to be when the system's clock is set back."""

import logging
import math
import time

from likecase.storage import deliveries, jobs, requests
from likecase.storage.database import Database

log = logging.getLogger(__name__)

LEAST_STEP_SECONDS = 2


class ClockWatcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._last = database.clock.now(), time.monotonic()

    def step(self) -> float:
        """Compare the clock with the time that has really passed. Returns 0 if it has moved any wait."""
        database, (then, ticks) = self._database, self._last
        # Read in this order, a pause between the two looks like a step forward, which needs nothing.
        passed, now = max(time.monotonic() - ticks, 0), database.clock.now()
        if (step := then + passed - now) >= LEAST_STEP_SECONDS:
            log.warning("The clock was set back by %.0f s", step)
            with database.transaction():
                jobs.follow_clock(database, step)
                requests.follow_clock(database, step)
                deliveries.hurry(database)
        self._last = database.clock.now(), time.monotonic()
        return 0 if step >= LEAST_STEP_SECONDS else math.inf
