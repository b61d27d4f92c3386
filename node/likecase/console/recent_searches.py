"""Keeps what users have typed into Find and Reports in memory, so that an address needs only a token for it."""

import secrets
import threading
import time

MOST_A_USER, KEPT_SECONDS = 200, 12 * 3600


class RecentSearches:
    """Safe to share between threads. A token works only for the user who got it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._searches: dict[str, dict[str, tuple[str, float]]] = {}
        """By user and then by token, the words and when they were typed."""

    def add(self, user: str, words: str) -> str:
        """Keep some words, and return their token."""
        token = secrets.token_hex(8)
        with self._lock:
            earlier = list(self._searches.get(user, {}).items())[1 - MOST_A_USER :]
            self._searches[user] = dict(earlier) | {token: (words, time.monotonic())}
        return token

    def words(self, user: str, token: str) -> str | None:
        """The words behind a token, unless they have been let go."""
        found = self._searches.get(user, {}).get(token)
        return found[0] if found else None

    def is_empty(self) -> bool:
        with self._lock:
            return not any(self._searches.values())

    def expire(self) -> None:
        """Let go of the words that were typed longer ago than a session lasts."""
        since = time.monotonic() - KEPT_SECONDS
        with self._lock:
            for user, searches in self._searches.items():
                self._searches[user] = {token: search for token, search in searches.items() if search[1] > since}
