"""Limits failed logins. A name is limited whether it exists or not, so the limit tells nothing about it."""

import threading
import time
from typing import NamedTuple

WINDOW_SECONDS = 600
FAILURES_OF_A_NAME, FAILURES_OF_AN_ADDRESS = 5, 20


class _Failure(NamedTuple):
    time: float
    name: str
    address: str
    password_version: str


class LoginThrottle:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures: list[_Failure] = []

    def admit(self, name: str, address: str, password_version: str = "") -> bool:
        """Whether an attempt may go ahead. It counts as failed from now, so that parallel ones gain nothing.

        The failures at an earlier version of the name's password are forgotten, so that setting it unlocks the name.
        """
        name, now = name.lower(), time.monotonic()
        with self._lock:
            recent = (one for one in self._failures if now - one.time < WINDOW_SECONDS)
            self._failures = [one for one in recent if one.name != name or one.password_version == password_version]
            names, addresses = [one.name for one in self._failures], [one.address for one in self._failures]
            if names.count(name) >= FAILURES_OF_A_NAME or addresses.count(address) >= FAILURES_OF_AN_ADDRESS:
                return False
            self._failures.append(_Failure(now, name, address, password_version))
            return True

    def clear(self, name: str, address: str) -> None:
        """Forget a name's failures from an address, after a success. All others still count."""
        with self._lock:
            self._failures = [one for one in self._failures if (one.name, one.address) != (name.lower(), address)]
