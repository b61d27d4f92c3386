"""What a kind of case must provide.

Every command imports the kinds, so a `Kind` itself is light. It imports its methods when they are first called for.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from likecase.cases import Box, Instance, Patient, Volume
    from likecase.kinds.ahead import ArrivingRequest
    from likecase.kinds.answering import SearchRequest
    from likecase.kinds.labelling import Labeller
    from likecase.kinds.tables import Tables
    from likecase.library.records import State
    from likecase.library.schema import CaseSchema
    from likecase.mammo.patches import Mammogram
    from likecase.search.index import AnyIndex
    from likecase.search.ranking import Found
    from likecase.settings import Settings
    from likecase.wording import Wording


@dataclass(frozen=True, kw_only=True)
class AskCommand:
    """One form of `likecase ask NAME FILE.csv`."""

    name: str
    help: str
    length: int
    """How many cases are listed, unless -k says otherwise."""
    method_setting: tuple[str, str] | None = None
    """The section and key of the setting that --method stands in for, if there is a choice of methods."""
    methods: str = ""
    """The choice of methods in words."""
    further_votes: tuple[str, ...] = ()
    """The keys beside "vote" that every row's JSON has, as null if need be."""
    none_found: str = ""
    """Only for a question in which Likecase finds the regions of each row: what to say if it finds none."""


@dataclass(frozen=True)
class Count:
    """One of the library's counts, as the console shows it."""

    name: str
    title: str
    is_part: bool = False
    """Whether it counts a part of the last whole count before it."""


class Kind(ABC):
    """One kind of case: how it is stored, learnt, searched, asked for and worded."""

    schema: CaseSchema[Any]
    wording: Wording
    title: str
    """The kind's heading in the console."""
    noun: str
    """What goes before "cases" in a sentence."""
    learns_from: str
    """What a PACS must route to the node, besides reports."""
    asked_with: str
    """What a radiologist sends to ask, for the notice that says what Likecase answers."""
    labels: Mapping[str, str] = {}
    """The values that staff may give a case's `label`, each with a warning of what else that changes, if anything."""
    counts: tuple[Count, ...] = ()
    """What `status` reports besides the number of cases."""
    counts_line = "{cases}"
    """The same as a format for the command line."""
    filters: Mapping[str, str] = {"finding": "Finding in the report"}
    """The title of each filter that the index keeps."""
    facts: tuple[str, ...] = ()
    """The kind's own fields that a case's page lists."""
    import_help = ""
    """The help of `likecase import NAME`. Without it, the kind is not imported from tables."""
    mines_normals = False
    """Whether its tables provide `mined_normals`."""
    ask_commands: tuple[AskCommand, ...] = ()

    @property
    def name(self) -> str:
        """The kind's name in commands, JSON and the library."""
        return self.schema.name

    @abstractmethod
    def image_config(self, settings: Settings) -> dict[str, str]:
        """The settings that shape the image indexes, and as "features" the version of the code that describes images.

        When any of it changes, the library is trained anew.
        """

    @abstractmethod
    def vote_lacks(self, state: State) -> str:
        """What keeps the library from voting, if anything."""

    def looks_whole(self, sent: Sequence[Instance], *, together: bool) -> bool:
        """Whether these objects of one study are a whole request, so that no more need be waited for.

        `together` says that the last of them shared its association with others.
        """
        return False

    def describe_ahead(self, request: ArrivingRequest) -> None:
        """Work on a request's images while the rest arrive, and leave the results in its workspace for `answer`."""
        return

    def has_room(self, state: State, settings: Settings) -> bool:
        """Whether a patient whose learning was put off with `Learning.postpone` should now have her turn."""
        return False

    @abstractmethod
    def index_type(self) -> type[AnyIndex]:
        """The class that describes, indexes, finds and pictures the cases."""

    @abstractmethod
    def labeller(self) -> Labeller[Any]:
        """What makes cases of the evidence about a patient."""

    @abstractmethod
    def answers(self, request: SearchRequest) -> bool:
        """Whether a request is for this kind. Kinds later in the registry are asked first."""

    @abstractmethod
    def answer(self, request: SearchRequest) -> None:
        """Search for what the request shows, and add the results and notes to it.

        An UnusableError becomes a note that the request cannot be answered.
        """

    def search_box(
        self, indexes: Mapping[str, Any], image: Mammogram | Volume, box: Box, asker: Sequence[Patient]
    ) -> Found | None:
        """Search for a box that was drawn in the console, on a mammogram or on the one slice of a volume.

        Returns None if that is not for this kind. Kinds later in the registry are asked first.
        """
        return None

    def tables(self) -> Tables[Any, Any]:
        """What imports and answers the rows of tables. A kind with `import_help` or `ask_commands` provides it."""
        raise NotImplementedError
