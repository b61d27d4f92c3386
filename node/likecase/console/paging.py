"""Paging both ways through a list that has cursors only forwards. An address carries those of the earlier pages."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Depends, Query

MOST_CURSORS = 100
"""Past this many pages back, Previous leads to the first page."""


@dataclass(frozen=True)
class CursorTrail:
    cursors: tuple[str, ...]

    @property
    def current(self) -> str:
        return self.cursors[-1] if self.cursors else ""

    def previous(self, address: str) -> str:
        """The address of the page before, or nothing."""
        return _with_cursors(address, self.cursors[:-1]) if self.cursors else ""

    def following(self, address: str, cursor: str) -> str:
        """The address of the page that begins at `cursor`, or nothing if that is empty."""
        return cursor and _with_cursors(address, (*self.cursors, cursor)[-MOST_CURSORS:])


def _with_cursors(address: str, cursors: tuple[str, ...]) -> str:
    return address + ("&" if "?" in address else "?") * bool(cursors) + urlencode({"cursor": cursors}, doseq=True)


async def _trail(cursor: Annotated[tuple[str, ...], Query()] = ()) -> CursorTrail:
    return CursorTrail(cursor)


Cursors = Annotated[CursorTrail, Depends(_trail)]
