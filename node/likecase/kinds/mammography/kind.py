"""Mammography's entry in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from likecase.cases import Box, Patient, Volume
from likecase.kinds.mammography.schema import RegionSchema
from likecase.kinds.mammography.voting import CLASSES, MALIGNANCY, room_for_normals
from likecase.kinds.mammography.wording import RegionWording
from likecase.kinds.protocol import AskCommand, Count, Kind
from likecase.mammo.version import encoder_version
from likecase.search.voting import ClassCounts

if TYPE_CHECKING:
    from collections.abc import Sequence

    from likecase.cases import Instance
    from likecase.kinds.ahead import ArrivingRequest
    from likecase.kinds.answering import SearchRequest
    from likecase.kinds.mammography.extraction import RegionLabeller
    from likecase.kinds.mammography.index import RegionIndex
    from likecase.kinds.mammography.tables import RegionTables
    from likecase.library.records import State
    from likecase.mammo.patches import Mammogram
    from likecase.search.ranking import Found
    from likecase.settings import Settings

_METHODS = "fused, encoder or tree."


class Mammography(Kind):
    schema = RegionSchema()
    wording = RegionWording()
    title, noun = "Mammography", "mammography"
    learns_from = "mammograms, labelled drawings"
    asked_with = "a drawing on a mammogram, a mammography study"
    labels: Mapping[str, str] = {"mass": "", "normal": "Its pathology, shape and margins are dropped."}
    counts = (
        Count("mass", "Masses"),
        Count("malignant", "Malignant", is_part=True),
        Count("benign", "Benign", is_part=True),
        Count("normal", "Normal"),
    )
    counts_line = "{cases}: {mass} mass ({malignant} malignant, {benign} benign), {normal} normal"
    filters: Mapping[str, str] = {
        "label": "Label",
        "pathology": "Pathology",
        "shape": "Shape",
        "margin": "Margin",
        **Kind.filters,
    }
    facts = ("study_date", "laterality", "view", "image_type", "assessment", "density")
    import_help = "Labelled regions. Columns: id patient image x y width height label."
    mines_normals = True
    ask_commands = (
        AskCommand(
            name="regions",
            help="Drawn regions. Columns: id patient image x y width height, and lesion to join views.",
            further_votes=(MALIGNANCY,),
            length=20,
            method_setting=("mammography", "method"),
            methods=_METHODS,
        ),
        AskCommand(
            name="images",
            help="Whole mammograms, in which Likecase proposes the regions. Columns: id patient image.",
            length=20,
            method_setting=("mammography", "method"),
            methods=_METHODS,
            none_found="no breast was found in the image",
        ),
    )

    def image_config(self, settings: Settings) -> dict[str, str]:
        chosen = settings.mammography
        return {
            "features": encoder_version(),
            "keypoints": chosen.keypoints,
            "weights": "adaptive" if chosen.adaptive_weights else "idf",
            "tree": f"{chosen.branching}^{chosen.depth}",
        }

    def vote_lacks(self, state: State) -> str:
        return ClassCounts.of(state, CLASSES).lacks

    def looks_whole(self, sent: Sequence[Instance], *, together: bool) -> bool:
        views = {(one.laterality, one.view) for one in sent if one.kind == "mammogram"}
        return views >= {(side, view) for side in "LR" for view in ("CC", "MLO")}

    def describe_ahead(self, request: ArrivingRequest) -> None:
        from likecase.kinds.mammography.scanning import scan_ahead

        scan_ahead(request)

    def has_room(self, state: State, settings: Settings) -> bool:
        return room_for_normals(state, settings.mammography.normals_per_mass) >= 1

    def index_type(self) -> type[RegionIndex]:
        from likecase.kinds.mammography.index import RegionIndex

        return RegionIndex

    def labeller(self) -> RegionLabeller:
        from likecase.kinds.mammography.extraction import RegionLabeller

        return RegionLabeller()

    def answers(self, request: SearchRequest) -> bool:
        return request.is_drawing or bool(request.of_kind("mammogram") or request.of_kind("tomosynthesis"))

    def answer(self, request: SearchRequest) -> None:
        from likecase.kinds.mammography import answering

        (answering.search_drawn if request.is_drawing else answering.search_proposed)(request)

    def search_box(
        self, indexes: Mapping[str, Any], image: Mammogram | Volume, box: Box, asker: Sequence[Patient]
    ) -> Found | None:
        from likecase.kinds.mammography.features import Query

        if isinstance(image, Volume):
            return None
        return indexes[self.name].search(Query.on(image, box), asker, k=None, pictures=True)

    def tables(self) -> RegionTables:
        from likecase.kinds.mammography.tables import RegionTables

        return RegionTables()
