"""Searches for similar cases on behalf of one user. The cases that she is shown are audited."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import islice

from likecase import phrasing
from likecase.cases import Box, Match, Patient
from likecase.console import feedback, report_search
from likecase.console.cards import card_of, data_url, further_pictures
from likecase.console.open_images import Frame, OpenImage, StoredFrame
from likecase.console.views import Card, CardRow, Gallery, Passage, Understanding
from likecase.errors import UnusableError
from likecase.kinds.engine import Engine
from likecase.kinds.registry import all_kinds
from likecase.operations.cases import resolve_with_material
from likecase.search.ranking import Found
from likecase.search.reports import search_reports
from likecase.storage import identities
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import digest

REPORTS_LISTED, REPORTS_READ = 20, 100
"""The index knows only what reports affirm, so more are read than listed, to drop those that suspect a denied term."""
NO_PATIENT = "The image names no patient. If she has a case in the library, it can be among these matches, and vote."


@dataclass(frozen=True)
class CaseSearch:
    database: Database
    engine: Engine
    audit: AuditLog
    who: str

    def like_case(self, reference: str) -> Gallery:
        """Other patients' cases like a stored one: by its pixels, or else by its report."""
        record, kind, material = resolve_with_material(self.engine.store, self.audit, reference, self.who)
        asker = self._identities(record.case.patient)
        if not material:
            text = kind.schema.text(record.case)
            understood = replace(report_search.understand(self.engine.reader, text), excluded=())
            return self._like_text(text, understood, asker, record.reference)
        index = self.engine.indexes[kind.name]
        found = index.search_like(material, asker)
        found = replace(found, result=replace(found.result, picture=index.shown(record, found.result.picture)))
        gallery = self._gallery(kind.name, found, record.reference)
        return replace(gallery, pictures=further_pictures(index, record, material))

    def like_box(self, key: str, image: OpenImage, place: int, frame: Frame, box: Box) -> Gallery:
        """Other patients' cases like a box on `frame`, the slice in some place of an open image."""
        if not Box(0, 0, image.display.width, image.display.height).overlap(box) > 0 and min(box.width, box.height) > 0:
            raise UnusableError("the region lies outside its image")
        asker = self._identities(image.patient)
        for kind in reversed(all_kinds()):
            if found := kind.search_box(self.engine.indexes, frame.searched, box, asker):
                break
        else:
            raise UnusableError("no kind of case can be searched for on this image")
        found = replace(found, notes=found.notes if image.names_patient else (NO_PATIENT, *found.notes))
        return self._gallery(found.result.kind or kind.name, found, *_name_search(key, image, place, box))

    def like_words(self, words: str) -> Gallery:
        """The cases whose reports are most like some words, and have nothing that the words deny."""
        # The words may be a pasted report, so feedback keeps only their digest.
        return self._like_text(words, report_search.understand(self.engine.reader, words), [], f"words-{digest(words)}")

    def _like_text(self, text: str, understood: Understanding, asker: Sequence[Patient], query: str) -> Gallery:
        reader, excluded = self.engine.reader, understood.excluded
        without = reader.terminology.implying(*excluded) if excluded else set()
        most = REPORTS_READ if excluded else REPORTS_LISTED
        found = search_reports(self.engine.indexes.values(), reader.read(text), asker, most, without)
        hits = list(islice(self._explained(found.result.matches, understood), REPORTS_LISTED))
        matches = tuple(replace(match, rank=rank) for rank, (match, _) in enumerate(hits, 1))
        gallery = self._gallery("reports", replace(found, result=replace(found.result, matches=matches)), query)
        cards = [
            replace(card, withheld=False, passages=passages, report="".join(passage.text for passage in passages))
            for card, (_, passages) in zip(gallery.cards, hits, strict=True)
        ]
        notes = ["Every similar report has something that is excluded."] if excluded and not cards else []
        return replace(gallery, cards=cards, understood=understood, notes=notes or gallery.notes)

    def _explained(self, matches: Sequence[Match], query: Understanding) -> Iterator[tuple[Match, list[Passage]]]:
        for match in matches:
            record = self.engine.store.find_case(match.reference)
            if (
                record
                and (passages := report_search.explain(self.engine.reader, query, record.case.report)) is not None
            ):
                yield match, passages

    def _identities(self, patient: Patient | None) -> list[Patient]:
        return identities.possibly_of(self.database, patient) if patient else []

    def _gallery(self, kind: str, found: Found, query: str, box: str = "") -> Gallery:
        result, given = found.result, feedback.given(self.database, self.who, query, box)
        wording = phrasing.wording(kind, result)

        def cards_of(matches: Sequence[Match]) -> list[Card]:
            return [replace(card_of(match), helpful=given.get(match.reference)) for match in matches]

        self.audit("searched", self.who, cases=list(dict.fromkeys(match.reference for match in result.shown)))
        return Gallery(
            kind=kind,
            query=query,
            box=box,
            verdict=wording.verdict(result),
            details=phrasing.details(kind, result),
            vote=result.vote,
            gauge=wording.gauge(result),
            picture=data_url(result.picture),
            picture_mm=result.picture_mm,
            picture_context=wording.picture_context,
            cards=cards_of(result.matches),
            comparisons=[CardRow(row.title, cards_of(row.matches)) for row in result.comparisons],
            notes=list(found.notes),
            generation=found.generation,
            disclaimer=phrasing.disclaimer(kind),
        )


def _name_search(key: str, image: OpenImage, place: int, box: Box) -> tuple[str, str]:
    """The query and the box that feedback names: the file drawn on, and the slice's place if it shares that file."""
    keys = [frame.key if isinstance(frame, StoredFrame) else key for frame in image.frames]
    numbers = astuple(box) if keys.count(keys[place]) == 1 else (*astuple(box), place)
    return keys[place], " ".join(f"{number:.0f}" for number in numbers)
