"""What DIMSE and DICOMweb have in common: a way to search a PACS and to fetch from it."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

Level = Literal["STUDY", "SERIES", "IMAGE"]
Row = dict[str, str]
"""Values by keyword. What the PACS left out is empty."""

MAX_ROWS = 100_000


@dataclass(frozen=True)
class Page:
    """The matches of one query."""

    rows: list[Row]
    cut_short: bool = False
    """Whether the PACS said that there are more, or the search stopped at its limit."""


class Find(Protocol):
    def __call__(self, level: Level, keys: Mapping[str, str], max_rows: int = MAX_ROWS) -> Page:
        """Matches the keys that have a value, and returns them all."""


@dataclass(frozen=True)
class Selection:
    """A study, one of its series, or some instances of that."""

    study_uid: str
    series_uid: str = ""
    uids: Sequence[str] = ()


@dataclass(frozen=True)
class Source:
    """One protocol's way to search a PACS and to fetch from it."""

    searching: Callable[[], AbstractContextManager[Find]]
    retrieve: Callable[[Selection], int | None]
    """Gives the number of objects that came, unless the PACS reports success without one."""


def is_uid(text: str) -> bool:
    """Whether the text is safe as a UID in a query or URL. Leading zeros break PS3.5 9.1, but are common."""
    return len(text) <= 64 and re.fullmatch(r"[0-9]+(\.[0-9]+)*", text) is not None
