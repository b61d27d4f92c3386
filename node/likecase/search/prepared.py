"""A case on its way into the library."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from likecase.library.records import C

if TYPE_CHECKING:
    from likecase.library.generations import Arrays

Progress = Callable[[int], None]
"""Is told how many more cases are done. It is called with 0 as a sign of life."""
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, but maybe in other processes."""


@dataclass(frozen=True, eq=False)
class PreparedCase(Generic[C]):
    """A case with all that the library stores of it."""

    case: C
    source: str = ""
    """A digest of what its pixels were taken from."""
    material: bytes = b""
    """Its pixels or their description, packed as its kind chooses."""
    features: "Arrays" = field(default_factory=dict)
    """Whatever was already computed from the material, so that indexing need not do it again."""
    reference: str = ""
    """The reference that it had when it was last in the library, if it is returning."""
    stated: C | None = None
    """As in `Record`."""
    withheld: bool | None = None
    """Whether its pixels may bear text, if that is settled. With None, they are searched for it when it is stored."""
