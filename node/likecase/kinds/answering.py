"""A request as a kind of case sees it, and answers it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from likecase.cases import Patient
from likecase.kinds.ahead import Workspace
from likecase.search.ranking import Found
from likecase.storage.instances import StoredInstance


@dataclass(kw_only=True)
class SearchRequest:
    """What was asked, and the results and notes gathered for its answer."""

    lead: StoredInstance
    """The asker's object whose study the answer goes into."""
    usable: Sequence[StoredInstance]
    """What was sent, or the images that a drawing or a selection names: those that are sound and hers."""
    others: Sequence[StoredInstance]
    """All her objects that can be read and are not withdrawn, whether or not they were sent now."""
    asker: Sequence[Patient]
    """Every identity of her patient, whose own cases must be left out."""
    indexes: Mapping[str, Any]
    """Each kind's index, by the kind's name."""
    workspace: Workspace
    """Threads for describing images, and what `Kind.describe_ahead` has left."""
    opening: Callable[[Sequence[StoredInstance]], AbstractContextManager[None]]
    """Wraps work on these objects' files. If it crashes, hangs or raises UndecodableError, they are set aside."""
    found: list[Found] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sources: list[StoredInstance] = field(default_factory=list)
    """The images that the results lie on."""
    examined: dict[str, bool] = field(default_factory=dict)
    """As in `Answer`."""
    searched: bool = False
    """Whether a search was made. One that found nothing is an answer all the same, and its notes say so."""

    @property
    def is_drawing(self) -> bool:
        return self.lead.instance.kind == "drawing"

    def of_kind(self, instance_kind: str) -> list[StoredInstance]:
        """The usable objects that are a "mammogram", a "ct" slice, a "report" and so on."""
        return [one for one in self.usable if one.instance.kind == instance_kind]

    def add(self, found: Found, *images: StoredInstance) -> None:
        """Add a result, with the images that its boxes lie on."""
        self.found.append(found)
        self.sources += images
        self.searched = True
