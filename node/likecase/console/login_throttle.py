"""Limits failed logins. A name is limited whether it exists or not, so the limit tells nothing about it."""

import threading
import time

WINDOW_SECONDS = 600
FAILURES_OF_A_NAME, FAILURES_OF_AN_ADDRESS = 5, 20


class LoginThrottle:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures: list[tuple[float, str, str]] = []

    def admit(self, name: str, address: str) -> bool:
        """Whether an attempt may go ahead. It counts as failed from now, so that parallel ones gain nothing."""
        name, now = name.lower(), time.monotonic()
        with self._lock:
            self._failures = [failure for failure in self._failures if now - failure[0] < WINDOW_SECONDS]
            names, addresses = [one[1] for one in self._failures], [one[2] for one in self._failures]
            if names.count(name) >= FAILURES_OF_A_NAME or addresses.count(address) >= FAILURES_OF_AN_ADDRESS:
                return False
            self._failures.append((now, name, address))
            return True

    def clear(self, name: str, address: str) -> None:
        """Forget a name's failures from an address, after a success. All others still count."""
        with self._lock:
            self._failures = [failure for failure in self._failures if failure[1:] != (name.lower(), address)]
