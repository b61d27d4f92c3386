"""The lung nodules' entry in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from likecase.cases import Box, Patient, Volume
from likecase.kinds.nodules.schema import USUAL_RATINGS, NoduleSchema
from likecase.kinds.nodules.voting import CLASSES
from likecase.kinds.nodules.wording import NoduleWording
from likecase.kinds.protocol import AskCommand, Count, Kind
from likecase.nodules.traits import TRAITS
from likecase.nodules.version import descriptor_version
from likecase.search.voting import ClassCounts

if TYPE_CHECKING:
    from likecase.kinds.answering import SearchRequest
    from likecase.kinds.nodules.extraction import NoduleLabeller
    from likecase.kinds.nodules.index import NoduleIndex
    from likecase.kinds.nodules.tables import NoduleTables
    from likecase.library.records import State
    from likecase.mammo.patches import Mammogram
    from likecase.search.ranking import Found
    from likecase.settings import Settings

_COLUMNS = "Columns: id patient image x y width height"


class LungNodules(Kind):
    schema = NoduleSchema()
    wording = NoduleWording()
    title, noun = "Lung nodules", "lung nodule"
    learns_from = "drawings on chest CT"
    asked_with = "a drawing on a chest CT"
    labels: Mapping[str, str] = {str(label): "" for label in USUAL_RATINGS}
    counts = (
        *(Count(label, f"Rated {label}") for label in USUAL_RATINGS),
        Count("malignant", "Proved malignant"),
        Count("benign", "Proved benign"),
    )
    counts_line = (
        "{cases}: rated {suspicious} suspicious, {indeterminate} indeterminate, {unsuspicious} unsuspicious; "
        "proved {malignant} malignant, {benign} benign"
    )
    filters: Mapping[str, str] = {
        "label": "Rated",
        "pathology": "Pathology",
        **{trait: trait.capitalize() for trait in TRAITS},
        **Kind.filters,
    }
    facts = ("study_date", "laterality", "size_mm", "rating", "readers")
    import_help = f"Lung nodules on CT slices. {_COLUMNS}, and any of suspicion rating pathology {' '.join(TRAITS)}."
    ask_commands = (AskCommand(name="nodules", help=f"Nodules drawn on CT slices. {_COLUMNS}.", length=20),)

    def image_config(self, settings: Settings) -> dict[str, str]:
        return {"features": descriptor_version(), "keypoints": "dense", "weights": "adaptive", "tree": "10^4"}

    def vote_lacks(self, state: State) -> str:
        return ClassCounts.of(state, CLASSES).lacks

    def index_type(self) -> type[NoduleIndex]:
        from likecase.kinds.nodules.index import NoduleIndex

        return NoduleIndex

    def labeller(self) -> NoduleLabeller:
        from likecase.kinds.nodules.extraction import NoduleLabeller

        return NoduleLabeller()

    def answers(self, request: SearchRequest) -> bool:
        return request.is_drawing and bool(request.of_kind("ct"))

    def answer(self, request: SearchRequest) -> None:
        from likecase.kinds.nodules.answering import search_drawn

        search_drawn(request)

    def search_box(
        self, indexes: Mapping[str, Any], image: Mammogram | Volume, box: Box, asker: Sequence[Patient]
    ) -> Found | None:
        from likecase.kinds.nodules.answering import search_box

        return search_box(indexes, image, box, asker) if isinstance(image, Volume) else None

    def tables(self) -> NoduleTables:
        from likecase.kinds.nodules.tables import NoduleTables

        return NoduleTables()
