"""Lists and shows the library's cases on behalf of one user. The cases that she is shown are audited."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from likecase.console import studies
from likecase.console.cards import further_pictures, numbered_card, stored_card
from likecase.console.views import CaseDetails, Listing
from likecase.kinds.corrections import PATHOLOGIES, has_pathology
from likecase.kinds.engine import Engine
from likecase.kinds.grounds import grounds_of
from likecase.operations.cases import resolve_with_material
from likecase.search import facets
from likecase.settings import ConsoleSettings
from likecase.storage import instances
from likecase.storage.audit import AuditLog
from likecase.storage.database import Database
from likecase.storage.studies import key_of

PAGE = 28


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
            counts = facets.counts(transaction, index.facet_values(), wanted)
        cards = list(filter(None, (numbered_card(index, one.number, one.withheld) for one in records)))
        self.audit("browsed", self.who, cases=[card.reference for card in cards])
        following = records[-1].number if end > PAGE else None
        preceding = int(numbers[min(end + PAGE, len(numbers)) - 1]) + 1 if end < len(numbers) else None
        return Listing(total=len(numbers), cards=cards, preceding=preceding, following=following, facets=counts)

    def details(self, reference: str) -> CaseDetails:
        """A case with its patient and report. Raises MissingError if there is none."""
        record, kind, material = resolve_with_material(self.engine.store, self.audit, reference, self.who)
        case, index = record.case, self.engine.indexes[kind.name]
        image_uid = getattr(case, "image_uid", "")
        image = instances.by_uid(self.database, image_uid, case.patient) if image_uid else None
        names = ("accession", "credit", *kind.facts, "study_uid", "id")
        return CaseDetails(
            kind=kind.name,
            card=stored_card(index, record, material),
            patient=case.patient,
            facts={name: value for name in names if (value := getattr(case, name, ""))},
            report=case.report,
            evidence=grounds_of(case),
            pathologies=list(PATHOLOGIES) if has_pathology(case) else [],
            pictures=further_pictures(index, record, material),
            box=getattr(case, "box", None),
            frame=getattr(case, "frame", None) if image and image.instance.frames > 1 else None,
            viewer_url=studies.viewer_url(self.settings, case.study_uid, case.accession),
            image=image.key if image and image.readable else "",
            study=key_of(self.database, case.study_uid, case.patient.id),
        )

    def pictures(self, reference: str) -> list[str]:
        """The slices that are kept of a case, if it has several and they may be shown."""
        record, kind, material = resolve_with_material(self.engine.store, self.audit, reference, self.who)
        return further_pictures(self.engine.indexes[kind.name], record, material)
