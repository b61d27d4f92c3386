"""From the objects of a request to its answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from likecase.cases import Answer, Box, Patient
from likecase.errors import UnusableError
from likecase.mammo.patches import Mammogram
from likecase.mammo.proposals import SCORE_THRESHOLD, propose
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.pipeline.opening import UndecodableError, describe_exam, one_of_each_view, open_mammogram
from likecase.search.engine import Engine
from likecase.search.ranking import Found
from likecase.search.voting import Mix
from likecase.storage import identities, instances
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance

MOST_DRAWN, MOST_PROPOSED = 12, 3
NOTHING_STOOD_OUT = (
    "No region stood out to the automatic search. This is not a negative reading: the search misses many masses, "
    "and looks for nothing else. To ask about a region, draw it and send the drawing."
)
WHAT_TO_SEND = "Likecase answers a drawing on a mammogram, a mammography study, a chest CT series or a text report."


class Composer:
    """Gathers one answer. `lead` is the asker's object whose study the answer goes into."""

    def __init__(self, database: Database, engine: Engine, lead: StoredInstance, watch: Heartbeat) -> None:
        self._database, self._engine, self._lead, self._watch = database, engine, lead, watch
        self._notes: list[str] = []
        self._found: list[Found] = []
        self.sources = [lead]
        self.asker = lead.instance.patient

    def note(self, text: str) -> None:
        self._notes.append(text)

    def answer(self, material: Sequence[StoredInstance]) -> Answer:
        """`material` is what was sent, or the images that a drawing or a selection names."""
        hers = instances.of_patient(self._database, self.asker.id)
        withdrawn = instances.withdrawn(hers)
        usable = self._usable(material, withdrawn)
        # Viewers drop the issuer, so a drawing inherits that of its image.
        if issued := next((held for held in usable if held.instance.patient.issuer), None):
            self.asker = issued.instance.patient
            self._add_source(issued)
        by_kind = {
            kind: [held for held in usable if held.instance.kind == kind] for kind in ("ct", "mammogram", "report")
        }
        kind: Literal["regions", "exams", "reports", "notice"] = "notice"
        try:
            if self._lead.instance.kind == "drawing":
                kind = "regions"
                self._search_drawn({held.instance.uid: held for held in usable})
            elif by_kind["ct"]:
                kind = "exams"
                self._search_exam(by_kind["ct"], hers, withdrawn)
            elif by_kind["mammogram"]:
                kind = "regions"
                self._search_proposed(by_kind["mammogram"])
            elif by_kind["report"]:
                kind = "reports"
                text = "\n".join(held.instance.report.text for held in by_kind["report"] if held.instance.report)
                self._found.append(self._engine.search_reports(text, self._identities()))
        except UnusableError as error:
            self.note(f"The request cannot be answered: {error}.")
        if self._lead.instance.kind != "drawing":
            for held in usable:
                if held.instance.kind == "unused" and (not self._found or held.instance.unused_as == "unsupported"):
                    self.note(f"An object was not used: {held.reason}.")
        if not self._found and NOTHING_STOOD_OUT not in self._notes:
            kind = "notice"
            self.note(WHAT_TO_SEND)
        notes = dict.fromkeys([*(note for found in self._found for note in found.notes), *self._notes])
        if self._found:
            generation = self._found[0].generation
        else:
            with self._engine.regions.shelf() as shelf:
                generation = shelf.state.generation
        results = tuple(found.result for found in self._found)
        return Answer(kind=kind, results=results, notes=tuple(notes)[:10], generation=generation)

    def _usable(self, material: Sequence[StoredInstance], withdrawn: set[str]) -> list[StoredInstance]:
        usable = []
        for held in material:
            if held.failed:
                self.note(f"An object was set aside: {held.reason}.")
            elif not held.instance.patient.may_be(self.asker):
                self.note("The request names an image of another patient, so that image was not looked at.")
            elif held.instance.uid in withdrawn:
                self.note("An object was not used, because a rejection note has withdrawn it.")
            else:
                usable.append(held)
        return usable

    def _identities(self) -> list[Patient]:
        return identities.all_of(self._database, self.asker)

    def _open(self, image: StoredInstance) -> Mammogram:
        try:
            return open_mammogram(image, self._watch)
        except UndecodableError as error:
            instances.set_aside(self._database, instances.file_names([image]), str(error), failed=True)
            raise

    def _search_drawn(self, images: dict[str, StoredInstance]) -> None:
        drawings = [drawing for drawing in self._lead.instance.drawings if drawing.image_uid in images]
        if len(drawings) > MOST_DRAWN:
            self.note(f"Only the first {MOST_DRAWN} of the {len(drawings)} drawn regions were searched.")
        opened: dict[str, Mammogram] = {}
        for drawing in drawings[:MOST_DRAWN]:
            image = images[drawing.image_uid]
            try:
                if drawing.image_uid not in opened:
                    opened[drawing.image_uid] = self._open(image)
                self._search_region(image, opened[drawing.image_uid], drawing.box, proposed=False)
            except UnusableError as error:
                self.note(f"A drawn region was not searched: {error}.")

    def _search_proposed(self, images: Sequence[StoredInstance]) -> None:
        standing_out, searched = [], False
        for image in one_of_each_view(images):
            try:
                mammogram = self._open(image)
                with self._watch(instances.file_names([image])):
                    proposals = propose(mammogram)
                if not proposals:
                    raise UnusableError("no breast was found in it")
            except UnusableError as error:
                self.note(f"An image was not searched: {error}.")
                continue
            searched = True
            standing_out += [(p, image, mammogram) for p in proposals if p.score >= SCORE_THRESHOLD]
        for proposal, image, mammogram in sorted(standing_out, key=lambda found: -found[0].score)[:MOST_PROPOSED]:
            self._search_region(image, mammogram, proposal.box, proposed=True)
        if searched and not standing_out:
            self.note(NOTHING_STOOD_OUT)
            with self._engine.regions.shelf() as shelf:
                if lacks := Mix.of(shelf.state).lacks:
                    self.note(f"No vote is possible yet: {lacks}.")

    def _search_region(self, image: StoredInstance, mammogram: Mammogram, box: Box, *, proposed: bool) -> None:
        found = self._engine.regions.search(mammogram.patch(box), self._identities(), pictures=True)
        side = {"L": "Left", "R": "Right", "": ""}[image.instance.laterality]
        where = f"{side} {image.instance.view}".strip()
        result = replace(found.result, image_uid=image.instance.uid, box=box, where=where, proposed=proposed)
        self._found.append(replace(found, result=result))
        self._add_source(image)

    def _add_source(self, held: StoredInstance) -> None:
        if held not in self.sources:
            self.sources.append(held)

    def _search_exam(
        self, slices: Sequence[StoredInstance], hers: Sequence[StoredInstance], withdrawn: set[str]
    ) -> None:
        """A few key slices, or a straggler, stand for their whole series."""
        series = {held.instance.series_uid for held in slices}
        whole = [
            held
            for held in hers
            if held.instance.kind == "ct"
            and held.instance.series_uid in series
            and held.instance.patient.may_be(self.asker)
            and held.instance.uid not in withdrawn
            and held.readable
        ]
        with self._watch(instances.file_names(whole)):
            described = describe_exam(instances.files(whole))
        self._found.append(self._engine.exams.search(described, self._identities(), pictures=True))
