"""From the objects of a request to its answer, by way of the kind of case that the request is for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from likecase.cases import Answer
from likecase.errors import UndecodableError, UnusableError
from likecase.kinds.answering import SearchRequest
from likecase.kinds.engine import Engine
from likecase.kinds.registry import all_kinds
from likecase.pipeline.jobs.heartbeat import Heartbeat
from likecase.storage import identities, instances
from likecase.storage.database import Database
from likecase.storage.instances import StoredInstance

MOST_NOTES = 10


class AnswerBuilder:
    """Builds one answer. `lead` is the asker's object whose study the answer goes into."""

    def __init__(self, database: Database, engine: Engine, lead: StoredInstance, heartbeat: Heartbeat) -> None:
        self._database, self._engine, self._lead, self._heartbeat = database, engine, lead, heartbeat
        self.sources = [lead]
        """The objects that the answer is written from, the lead first."""
        self.asker = lead.instance.patient

    def build(self, material: Sequence[StoredInstance], notes: Sequence[str] = ()) -> Answer:
        """Answer `material`, which is what was sent, or the images that a drawing or a selection names."""
        request = self._request(material, list(notes))
        kind = self._search(request)
        request.notes += _unused_notes(request)
        if request.examined:
            damaged = [one for one in material if one.failed and one.instance.patient.may_be(self.asker)]
            request.examined |= {one.instance.uid: False for one in damaged}
            request.sources += [one for one in (*request.others, *material) if one.instance.uid in request.examined]
        self.sources = list({one.key: one for one in [*self.sources, *request.sources]}.values())
        if not request.searched:
            kind = "notice"
            request.notes.append(_what_to_send())
        if request.found:
            generation = request.found[0].generation
        else:
            generation = self._engine.store.state(kind if request.searched else all_kinds()[0].name).generation
        credits = sorted({match.credit for found in request.found for match in found.result.shown} - {""})
        request.notes += [f"Cases marked as public come from {'; '.join(credits)}."] if credits else []
        unique = tuple(dict.fromkeys([*(note for found in request.found for note in found.notes), *request.notes]))
        results = tuple(found.result for found in request.found)
        return Answer(
            kind=kind, results=results, notes=unique[:MOST_NOTES], generation=generation, examined=request.examined
        )

    def _request(self, material: Sequence[StoredInstance], notes: list[str]) -> SearchRequest:
        """The request with its usable objects, and a note for each of the others."""
        hers = instances.of_patient(self._database, self.asker.id)
        withdrawn, usable = instances.withdrawn(hers), []
        for one in material:
            if one.failed:
                notes.append(f"An object was set aside: {one.reason}.")
            elif not one.instance.patient.may_be(self.asker):
                notes.append("The request names an image of another patient, so that image was not looked at.")
            elif one.instance.uid in withdrawn:
                notes.append("An object was not used, because a rejection note has withdrawn it.")
            else:
                usable.append(one)
        # Viewers drop the issuer, so a drawing inherits that of its image.
        if issued := next((one for one in usable if one.instance.patient.issuer), None):
            self.asker = issued.instance.patient
            self.sources.append(issued)
        current = (one for one in hers if one.readable and one.instance.uid not in withdrawn)
        return SearchRequest(
            lead=self._lead,
            usable=usable,
            others=[one for one in current if one.instance.patient.may_be(self.asker)],
            asker=identities.possibly_of(self._database, self.asker),
            indexes=self._engine.indexes,
            workspace=self._engine.workspace,
            opening=self._opening,
            notes=notes,
        )

    def _search(self, request: SearchRequest) -> str:
        """Have the request searched by the kind that it is for, or else by its text. Returns the answer's kind."""
        kind = next((kind for kind in reversed(all_kinds()) if kind.answers(request)), None)
        try:
            if kind:
                kind.answer(request)
            elif reports := request.of_kind("report"):
                text = "\n".join(one.instance.report.text for one in reports if one.instance.report)
                request.add(self._engine.search_reports(text, request.asker))
        except UnusableError as error:
            request.notes.append(f"The request cannot be answered: {error}.")
            request.examined = dict.fromkeys(request.examined, False)
        return kind.name if kind else "reports"

    @contextmanager
    def _opening(self, stored: Sequence[StoredInstance]) -> Iterator[None]:
        chosen = instances.versions(stored)
        try:
            with self._heartbeat(chosen):
                yield
        except UndecodableError as error:
            instances.set_aside(self._database, chosen, str(error), failed=True)
            raise


def _unused_notes(request: SearchRequest) -> list[str]:
    """Why objects were of no use. Beside results, only those are named that the asker may think were searched."""
    unused = [] if request.is_drawing else request.of_kind("unused")
    named = (one for one in unused if not request.found or one.instance.unused_as == "unsupported")
    return [f"An object was not used: {one.reason}." for one in named]


def _what_to_send() -> str:
    return f"Likecase answers {', '.join(kind.asked_with for kind in all_kinds())} or a text report."
