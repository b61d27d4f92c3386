"""Searching and showing cases for one user. Whatever shows a case is audited here."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import PIL.Image

from likecase import phrasing
from likecase.cases import Box, Match, Patient
from likecase.console import studies
from likecase.console.open_images import OpenImage
from likecase.console.views import Card, CaseDetails, Gallery, Listing
from likecase.errors import MissingError
from likecase.kinds.engine import Engine
from likecase.kinds.protocol import Kind
from likecase.kinds.registry import kind_of
from likecase.library.records import Neighbour, Record
from likecase.operations.cases import resolve
from likecase.search import facets
from likecase.search.index import AnyIndex
from likecase.search.ranking import Found
from likecase.settings import ConsoleSettings
from likecase.storage import feedback, identities, instances
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.digests import digest
from likecase.storage.studies import key_of
from likecase.wording import features, headline

PAGE, REPORTS_LISTED = 28, 20


@dataclass(frozen=True)
class CaseBrowser:
    database: Database
    engine: Engine
    settings: ConsoleSettings
    audit: AuditLog
    who: str

    def browse(self, kind: str, wanted: Mapping[str, str], before: int | None) -> Listing:
        """The cases that pass the filters, those changed last first."""
        index = self.engine.indexes[kind]
        with index.transaction() as transaction:
            numbers = facets.select(transaction, wanted)
            end = len(numbers) if before is None else int(np.searchsorted(numbers, before))
            records = [transaction.record(number) for number in numbers[max(end - PAGE, 0) : end][::-1].tolist()]
            cards = [_stored_card(index, record, transaction.material(record.number)) for record in records]
            counts = facets.counts(transaction, index.facet_values())
        self._audit("browsed", cards)
        following = records[-1].number if end > PAGE else None
        return Listing(total=len(numbers), cards=cards, following=following, facets=counts)

    def details(self, reference: str) -> CaseDetails:
        """A case with its patient and report. Raises MissingError if there is none."""
        record, kind, material = self._resolve(reference)
        case, index = record.case, self.engine.indexes[kind.name]
        image_uid = getattr(case, "image_uid", "")
        image = instances.by_uid(self.database, image_uid) if image_uid else None
        names = ("accession", *kind.facts, "study_uid", "id")
        return CaseDetails(
            kind=kind.name,
            card=_stored_card(index, record, material),
            patient=case.patient,
            facts={name: value for name in names if (value := getattr(case, name, ""))},
            report=case.report,
            pictures=list(map(_data_url, index.further_pictures(material))) if material else [],
            box=getattr(case, "box", None),
            viewer_url=studies.viewer_url(self.settings, case.study_uid, case.accession),
            image=image.key if image and image.readable else "",
            study=key_of(self.database, case.study_uid, case.patient.id),
        )

    def like_case(self, reference: str) -> Gallery:
        """Other patients' cases like a stored one: by its pixels, or else by its report."""
        record, kind, material = self._resolve(reference)
        engine, asker = self.engine, self._identities(record.case.patient)
        if not material:
            found = engine.search_reports(kind.schema.text(record.case), asker, k=REPORTS_LISTED)
            return self._gallery("reports", found, record.reference)
        return self._gallery(kind.name, engine.indexes[kind.name].search_like(material, asker), record.reference)

    def like_box(self, key: str, image: OpenImage, box: Box) -> Gallery:
        """Other patients' cases like a box on an open image."""
        found = self.engine.regions.search(image.mammogram.patch(box), self._identities(image.patient), pictures=True)
        return self._gallery("regions", found, key, " ".join(f"{value:.0f}" for value in astuple(box)))

    def like_words(self, words: str) -> Gallery:
        """The cases whose reports are most like some words."""
        # The words may be a pasted report, so feedback keeps only their digest.
        found = self.engine.search_reports(words, k=REPORTS_LISTED)
        return self._gallery("reports", found, f"words-{digest(words)}")

    def _resolve(self, reference: str) -> tuple[Record[Any], Kind, bytes]:
        record = resolve(self.engine.store, self.audit, reference, self.who)
        kind = kind_of(record.case)
        with self.engine.store.transaction(kind.name) as transaction:
            if not transaction.holds(record.number):
                raise MissingError("the case has just changed: load the page again")
            return record, kind, transaction.material(record.number)

    def _identities(self, patient: Patient | None) -> list[Patient]:
        return identities.possibly_of(self.database, patient) if patient else []

    def _gallery(self, kind: str, found: Found, query: str, box: str = "") -> Gallery:
        result, given = found.result, feedback.given(self.database, self.who, query, box)
        cards = [replace(_card(match), helpful=given.get(match.reference)) for match in result.matches]
        if kind == "reports":
            records = [self.engine.store.find_case(card.reference) for card in cards]
            cards = [replace(card, report=one.case.report) for card, one in zip(cards, records, strict=True) if one]
        self._audit("searched", cards)
        return Gallery(
            kind=kind,
            query=query,
            box=box,
            verdict=phrasing.verdict(kind, result),
            details=phrasing.details(kind, result),
            vote=result.vote,
            gauge=phrasing.wording(kind, result).gauge(result),
            picture=_data_url(result.picture),
            cards=cards,
            notes=list(found.notes),
            generation=found.generation,
            disclaimer=phrasing.disclaimer(kind),
        )

    def _audit(self, event: str, cards: Sequence[Card]) -> None:
        self.audit(event, self.who, cases=[card.reference for card in cards])


def _stored_card(index: AnyIndex, record: Record[Any], material: bytes) -> Card:
    return _card(index.match(Neighbour(record, 0, 0), index.picture(material) if material else None))


def _card(match: Match) -> Card:
    return Card(
        reference=match.reference,
        headline=headline(match),
        features=features(match),
        label=match.label,
        pathology=match.pathology,
        picture=_data_url(match.picture),
        rank=match.rank,
        score=round(match.score, 4),
    )


def _data_url(pixels: Any) -> str:
    """A picture as a JPEG data URL. It travels inside the page, so that no further route shows a case."""
    if pixels is None:
        return ""
    jpeg = io.BytesIO()
    PIL.Image.fromarray(pixels).save(jpeg, "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
