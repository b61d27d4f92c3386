"""Chest CT's entry in the registry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from likecase.cases import Box, Patient, Volume
from likecase.chest.version import DESCRIPTOR_VERSION
from likecase.kinds.chest.gaps import has_no_gaps
from likecase.kinds.chest.schema import ExamSchema
from likecase.kinds.chest.voting import MIN_REPORTED_EXAMS
from likecase.kinds.chest.wording import ExamWording
from likecase.kinds.protocol import AskCommand, Count, Kind

if TYPE_CHECKING:
    from collections.abc import Sequence

    from likecase.cases import Instance
    from likecase.kinds.ahead import ArrivingRequest
    from likecase.kinds.answering import SearchRequest
    from likecase.kinds.chest.index import ExamIndex
    from likecase.kinds.chest.labelling import ExamLabeller
    from likecase.kinds.chest.tables import ExamTables
    from likecase.library.records import State
    from likecase.mammo.patches import Mammogram
    from likecase.search.ranking import Found
    from likecase.settings import Settings


class ChestCt(Kind):
    schema = ExamSchema()
    wording = ExamWording()
    title, noun = "Chest CT", "chest CT"
    learns_from = "chest CT series"
    asked_with = "a chest CT series"
    counts = (Count("with_images", "With images"), Count("with_report", "With a report"))
    counts_line = "{cases}: {with_images} with images, {with_report} with a report"
    facts = ("diagnosis",)
    import_help = "Chest CT exams. Columns: id patient, and image or report or both."
    ask_commands = (
        AskCommand(
            name="exams",
            help="Chest CT exams, by their images alone. Columns: id patient image.",
            length=10,
            method_setting=("chest", "method"),
            methods="findings, unsupervised, sammon or classes.",
        ),
    )

    def image_config(self, settings: Settings) -> dict[str, str]:
        joins = "joined" if settings.text.join_patient_reports else "apart"
        return {"features": DESCRIPTOR_VERSION, "reports": joins, **settings.chest.model_dump()}

    def vote_lacks(self, state: State) -> str:
        if (reported := state.count("with_both")) >= MIN_REPORTED_EXAMS:
            return ""
        return f"the library has {reported} exams with images and a report, and a vote needs {MIN_REPORTED_EXAMS}"

    def index_type(self) -> type[ExamIndex]:
        from likecase.kinds.chest.index import ExamIndex

        return ExamIndex

    def labeller(self) -> ExamLabeller:
        from likecase.kinds.chest.labelling import ExamLabeller

        return ExamLabeller()

    def looks_whole(self, sent: Sequence[Instance], *, together: bool) -> bool:
        # Slices that come one by one, in order, never have a gap.
        return together and has_no_gaps([one for one in sent if one.kind == "ct"])

    def describe_ahead(self, request: ArrivingRequest) -> None:
        from likecase.kinds.chest.scanning import describe_ahead

        describe_ahead(request)

    def answers(self, request: SearchRequest) -> bool:
        return not request.is_drawing and bool(request.of_kind("ct"))

    def answer(self, request: SearchRequest) -> None:
        from likecase.kinds.chest.answering import search_series

        search_series(request)

    def search_box(
        self, indexes: Mapping[str, Any], image: Mammogram | Volume, box: Box, asker: Sequence[Patient]
    ) -> Found | None:
        from likecase.kinds.chest.answering import search_slice

        return search_slice(indexes[self.name], image, asker) if isinstance(image, Volume) else None

    def tables(self) -> ExamTables:
        from likecase.kinds.chest.tables import ExamTables

        return ExamTables()
