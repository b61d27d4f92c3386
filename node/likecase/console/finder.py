"""Searching and showing cases for one user. Whatever shows a case is audited here."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, Literal

import numpy as np
import PIL.Image

from likecase import phrasing
from likecase.cases import Box, Match, Patient, Region
from likecase.console import studies
from likecase.console.lightbox import Film
from likecase.console.views import Card, Dossier, Gallery, Listing
from likecase.errors import MissingError
from likecase.library.shelf import Neighbour, Record, Shelf, find_case
from likecase.library.store import Kind
from likecase.operations.cases import resolve
from likecase.pipeline.home import Home
from likecase.search import facets
from likecase.search.exams import unpack_description
from likecase.search.ranking import Found
from likecase.search.region_drafts import picture, unpack_patch
from likecase.storage import feedback, identities, instances
from likecase.storage.digests import digest
from likecase.storage.studies import key_of

PAGE, REPORTS_LISTED = 28, 20


@dataclass(frozen=True)
class Finder:
    home: Home
    who: str

    def browse(self, kind: Kind, wanted: Mapping[str, str], before: int | None) -> Listing:
        """The cases that pass the filters, those changed last first."""
        catalogue = self.home.engine.catalogues[kind]
        with catalogue.shelf() as shelf:
            numbers = facets.select(shelf, wanted)
            end = len(numbers) if before is None else int(np.searchsorted(numbers, before))
            records = [shelf.record(number) for number in numbers[max(end - PAGE, 0) : end][::-1].tolist()]
            cards = [self._card_of(shelf, record) for record in records]
            counts = facets.counts(shelf, self.home.engine.reader)
        self._audit("browsed", cards)
        following = records[-1].number if end > PAGE else None
        return Listing(total=len(numbers), cards=cards, following=following, facets=counts)

    def dossier(self, reference: str) -> Dossier:
        record, kind, material = self._resolve(reference)
        case, region = record.case, record.case if isinstance(record.case, Region) else None
        image = instances.by_uid(self.home.database, region.image_uid) if region and region.image_uid else None
        with self.home.engine.catalogues[kind].shelf() as shelf:
            card = self._card_of(shelf, record)
        slices = list(unpack_description(material).pictures) if material and not region else []
        names = (
            "accession",
            "study_date",
            "laterality",
            "view",
            "assessment",
            "density",
            "diagnosis",
            "study_uid",
            "id",
        )
        return Dossier(
            kind=kind,
            card=card,
            patient=case.patient,
            facts={name: value for name in names if (value := getattr(case, name, ""))},
            report=case.report,
            pictures=list(map(_data_url, slices)),
            box=region.box if region else None,
            viewer_url=studies.viewer_url(self.home.settings.console, case.study_uid, case.accession),
            image=image.key if image and image.readable else "",
            study=key_of(self.home.database, case.study_uid, case.patient.id),
        )

    def like_case(self, reference: str) -> Gallery:
        record, kind, material = self._resolve(reference)
        engine, asker = self.home.engine, self._identities(record.case.patient)
        if not material:
            found = engine.search_reports(record.case.report or record.case.diagnosis, asker, k=REPORTS_LISTED)
            return self._gallery("reports", found, record.reference)
        if kind == "regions":
            found = engine.regions.search(unpack_patch(material), asker, pictures=True)
        else:
            found = engine.exams.search(unpack_description(material), asker, pictures=True)
        return self._gallery(kind, found, record.reference)

    def like_box(self, key: str, film: Film, box: Box) -> Gallery:
        found = self.home.engine.regions.search(
            film.mammogram.patch(box), self._identities(film.patient), pictures=True
        )
        return self._gallery("regions", found, key, " ".join(f"{value:.0f}" for value in astuple(box)))

    def like_words(self, words: str) -> Gallery:
        # The words may be a pasted report, so a mark keeps only their digest.
        found = self.home.engine.search_reports(words, k=REPORTS_LISTED)
        return self._gallery("reports", found, f"words-{digest(words)}")

    def _resolve(self, reference: str) -> tuple[Record[Any], Kind, bytes]:
        record = resolve(self.home, reference, self.who)
        kind: Kind = "regions" if isinstance(record.case, Region) else "exams"
        with self.home.engine.catalogues[kind].shelf() as shelf:
            if not shelf.holds(record.number):
                raise MissingError("the case has just changed: load the page again")
            return record, kind, shelf.material(record.number)

    def _identities(self, patient: Patient | None) -> list[Patient]:
        return identities.all_of(self.home.database, patient) if patient else []

    def _card_of(self, shelf: Shelf[Any], record: Record[Any]) -> Card:
        shown = None
        if material := shelf.material(record.number):
            if shelf.kind == "regions":
                shown = picture(unpack_patch(material))
            else:
                described = unpack_description(material)
                shown = described.pictures[described.picture_opacities.argmax()]
        return _card(self.home.engine.catalogues[shelf.kind].match(Neighbour(record, 0, 0), shown))

    def _gallery(
        self, kind: Literal["regions", "exams", "reports"], found: Found, query: str, box: str = ""
    ) -> Gallery:
        result, marked = found.result, feedback.given(self.home.database, self.who, query, box)
        cards = [replace(_card(match), helpful=marked.get(match.reference)) for match in result.matches]
        if kind == "reports":
            records = [find_case(self.home.store, card.reference) for card in cards]
            cards = [replace(card, report=one.case.report) for card, one in zip(cards, records, strict=True) if one]
        self._audit("searched", cards)
        return Gallery(
            kind=kind,
            query=query,
            box=box,
            verdict=phrasing.verdict(kind, result),
            details=phrasing.details(kind, result),
            vote=result.vote,
            picture=_data_url(result.picture),
            cards=cards,
            notes=list(found.notes),
            generation=found.generation,
            disclaimer=phrasing.disclaimer(kind),
        )

    def _audit(self, event: str, cards: Sequence[Card]) -> None:
        self.home.audit(event, self.who, cases=[card.reference for card in cards])


def _card(match: Match) -> Card:
    return Card(
        reference=match.reference,
        headline=phrasing.headline(match),
        features=phrasing.features(match),
        label=match.label,
        pathology=match.pathology,
        picture=_data_url(match.picture),
        rank=match.rank,
        score=round(match.score, 4),
    )


def _data_url(pixels: Any) -> str:
    """Pictures travel inside the page, so that no further route shows a case."""
    if pixels is None:
        return ""
    jpeg = io.BytesIO()
    PIL.Image.fromarray(pixels).save(jpeg, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
