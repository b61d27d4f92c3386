"""The evidence about one patient ID, as every kind of case reads it. Nothing here opens an image."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from likecase.cases import Biopsy, Box, Instance, Report
from likecase.kinds.accessions import with_accessions_matched
from likecase.kinds.placing import placed
from likecase.kinds.supersession import DrawnRegion, current_regions, current_reports, is_bare
from likecase.storage.instances import StoredInstance, withdrawn
from likecase.text.content import read_content
from likecase.text.reading import Reader
from likecase.text.records import ReportContent

OWN_REGION = 0.8
"""The overlap from which a bare drawing is taken for a proposal of ours that a viewer saved again."""


class Evidence:
    """All that was received or imported about one patient ID.

    `proposals` holds the regions that Likecase itself has proposed, by image UID.
    """

    def __init__(
        self,
        received: Sequence[StoredInstance],
        imported_biopsies: Sequence[Biopsy],
        proposals: Mapping[str, Sequence[Box]],
        reader: Reader,
    ) -> None:
        received = placed(received, received)
        self.received, self.reader = received, reader
        self.withdrawn = withdrawn(received)
        """The UIDs that a rejection note names."""
        self.usable = [
            one
            for one in received
            if one.instance.uid not in self.withdrawn and not (one.failed and one.instance.report)
        ]
        """An image that has since failed to open is among them: that says nothing against the cases that it gave."""
        taught = [one.taught for one in sorted(self.usable, key=lambda one: one.last_taught or 0) if one.taught]
        self.taught = with_accessions_matched(taught, (one.instance for one in received))
        """The usable objects as they came to the learning title, in that order."""
        self.content = cache(lambda text, about: read_content(reader, text, about))
        """Reads a text with its codes, once."""
        self._imported_biopsies, self._proposals = imported_biopsies, proposals

    def reports(self, about: Instance) -> list[Report]:
        """The current reports of an object's study, found by study UID or by accession number."""
        hers = [
            (one.kind, one.report)
            for one in self.taught
            if one.report
            and one.patient.may_be(about.patient)
            and (
                one.uid == about.uid
                or (one.study_uid and one.study_uid == about.study_uid)
                or (one.report.accession and one.report.accession == about.accession)
            )
        ]
        # The words beside a drawing count only where there is no report proper.
        proper = [report for kind, report in hers if kind == "report"]
        return current_reports(proper or [report for _, report in hers], self._is_biopsy)

    def report_text(self, about: Instance) -> str:
        """The current reports of an object's study as one text."""
        return "\n".join(
            f"Addendum:\n{report.text}" if place or report.status == "addendum" else report.text
            for place, report in enumerate(self.reports(about))
        )

    def report_content(self, about: Instance) -> ReportContent:
        """What the current reports of an object's study say together."""
        return self.content(self.report_text(about), next((report.about for report in self.reports(about)), ()))

    def drawn_on(self, image: Instance) -> list[DrawnRegion]:
        """The regions that people have drawn on an image, and that still stand."""
        hers = [one for one in self.taught if (one.drawings or one.report) and one.patient.may_be(image.patient)]
        ours = self._proposals.get(image.uid, ())
        return [
            drawn
            for drawn in current_regions(hers).get(image.uid, [])
            if not (is_bare(drawn.drawing) and any(box.overlap(drawn.drawing.box) >= OWN_REGION for box in ours))
        ]

    def biopsies(self) -> Iterator[Biopsy]:
        """The imported results, then those in current reports."""
        yield from self._imported_biopsies
        for one in self.taught:
            if one.report and one.report in self.reports(one):
                is_addition = one.report != self.reports(one)[0]
                content = self.report_content(one) if is_addition else self.content(one.report.text, one.report.about)
                for side, breast in content.breasts.items():
                    if breast.pathology:
                        yield Biopsy(one.patient, side, breast.pathology, one.report.issued[:8] or one.study_date)

    def _is_biopsy(self, report: Report) -> bool:
        return self.content(report.text, report.about).subject.procedure == "biopsy"


def by_study(stored: Sequence[StoredInstance]) -> list[list[StoredInstance]]:
    """The objects of each study. One study UID under two issuers is two patients' studies."""
    issuers: dict[str, set[str]] = defaultdict(set)
    studies = defaultdict(list)
    for one in stored:
        issuers[one.instance.study_uid] |= {one.instance.patient.issuer} - {""}
    for one in stored:
        study_uid = one.instance.study_uid
        studies[study_uid, one.instance.patient.issuer if len(issuers[study_uid]) > 1 else ""].append(one)
    return list(studies.values())
