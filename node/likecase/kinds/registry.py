"""The kinds of case: those that Likecase ships, then those that installed packages add. It imports no method."""

from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from likecase.cases import Case
from likecase.errors import MissingError, SettingsError
from likecase.kinds.chest.kind import ChestCt
from likecase.kinds.mammography.kind import Mammography
from likecase.kinds.nodules.kind import LungNodules
from likecase.kinds.protocol import Kind
from likecase.library.store import MAP_BYTES, Store, open_store
from likecase.search.schedule import is_training_due

if TYPE_CHECKING:
    from likecase.settings import Settings

SHIPPED: tuple[type[Kind], ...] = (Mammography, ChestCt, LungNodules)
VOTES_VERSION = "1"
"""Raise this when votes are computed or measured differently, so that libraries measure them again."""
RULES_VERSION = 2
"""It rises whenever a labeller makes other cases of the same evidence. The node then learns from everybody again."""
ENTRY_POINT_GROUP = "likecase.kinds"
"""Where another package names its subclass of `Kind`. Every process finds it there, the node's workers too."""


@cache
def all_kinds() -> tuple[Kind, ...]:
    """Every kind, in the order in which they are shown."""
    added = [entry.load() for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)]
    kinds = tuple(kind_type() for kind_type in (*SHIPPED, *added))
    for attribute in ("name", "reference_letter", "case_type"):
        if len({getattr(kind.schema, attribute) for kind in kinds}) < len(kinds):
            raise SettingsError(f"two installed kinds of case have the same {attribute.replace('_', ' ')}")
    return kinds


def kind_named(name: str) -> Kind:
    """Raises MissingError if there is no such kind."""
    for kind in all_kinds():
        if kind.name == name:
            return kind
    raise MissingError(f"no kind of case is called {name[:40]!r}")


def kind_of(case: Case) -> Kind:
    return next(kind for kind in all_kinds() if type(case) is kind.schema.case_type)


def open_library(folder: Path, map_bytes: int = MAP_BYTES) -> Store:
    """The library in `folder`, with tables for every kind."""
    return open_store(folder, [kind.schema for kind in all_kinds()], map_bytes)


def index_config(kind: Kind, settings: "Settings", terminology: str) -> dict[str, str]:
    """All that shapes a kind's index files. `terminology` is the name of the report reader."""
    shared = {"terminology": terminology, "variant": settings.text.variant, "votes": VOTES_VERSION}
    return shared | kind.image_config(settings)


def rules_name(terminology: str) -> str:
    """The name of all that decides which cases some evidence gives. `terminology` is the name of the report reader."""
    return f"{RULES_VERSION}-{terminology}"


def training_due(store: Store, settings: "Settings", terminology: str) -> list[str]:
    """The names of the kinds that should be trained now. It loads no image method."""
    configs = {kind.name: index_config(kind, settings, terminology) for kind in all_kinds()}
    return [name for name, config in configs.items() if is_training_due(store.state(name), config)]
