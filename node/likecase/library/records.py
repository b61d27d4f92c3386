"""What the library holds of each case, and of each kind of case as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import msgspec

from likecase.cases import Case

C = TypeVar("C", bound=Case)


@dataclass(frozen=True)
class Terms:
    """What is known of a case, in the words of one version of the terminologies."""

    terminology: str = ""
    findings: tuple[str, ...] = ()
    diagnoses: tuple[str, ...] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)
    """What the case's kind adds, such as a mass's shape."""


@dataclass(frozen=True)
class Record(Generic[C]):
    """One stored version of a case."""

    case: C
    source: str = ""
    """A digest of what the case's pixels were taken from. Empty for a case without pixels."""
    reference: str = ""
    """The name under which answers show the case. It is random, and lasts through replacements."""
    number: int = 0
    """What the indexes call this version. It is never used again."""
    terms: Terms = field(default_factory=Terms)
    stated: C | None = None
    """An imported case as its table gave it, where corrections or later evidence have changed it since."""
    withheld: bool | None = None
    """Whether its pixels may bear text, and so are never shown. None for a case of format 1 that awaits its check."""


class Neighbour(NamedTuple, Generic[C]):
    """A case that a search found."""

    record: Record[C]
    score: float
    rank: int


class State(msgspec.Struct, frozen=True, kw_only=True):
    """The counts and the live generation of one kind of case."""

    counts: dict[str, int] = msgspec.field(default_factory=dict)
    next_number: int = 1
    generation: int = 0
    index_config: dict[str, str] = msgspec.field(default_factory=dict, name="recipe")
    """The settings and code versions that the live generation's indexes were made with."""
    trained_cases: int = 0
    trained_number: int = 1
    """What `next_number` was when the live generation was fitted."""
    provenance_unchecked: bool = False
    """Set by the upgrade from format 1, until the received files have been asked where the pixels came from."""

    def count(self, name: str = "cases") -> int:
        """One of the counts that `CaseSchema.counted_as` names."""
        return self.counts.get(name, 0)
