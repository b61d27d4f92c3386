"""The evidence about one patient, indexed once for every kind of case. Nothing here opens an image."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from likecase.cases import Biopsy, Box, Drawing, Instance
from likecase.kinds.accessions import with_accessions_matched
from likecase.kinds.biopsies import Biopsies, from_report, from_table
from likecase.kinds.placing import placed
from likecase.kinds.reports import Reports
from likecase.kinds.review import Review
from likecase.kinds.supersession import DrawnRegion, current_drawings, is_bare, on_largest_slices, regions_of
from likecase.storage.instances import StoredInstance, withdrawn
from likecase.text.reading import Reader

OWN_REGION = 0.8
"""The overlap from which a bare drawing is taken for a proposal of ours that a viewer saved again."""


class Evidence:
    """All that was received or imported about one patient.

    `proposals` holds the regions that Likecase itself has proposed, by image UID.
    """

    def __init__(
        self,
        received: Sequence[StoredInstance],
        imported_biopsies: Sequence[Biopsy],
        proposals: Mapping[str, Sequence[Box]],
        reader: Reader,
        review: Review,
    ) -> None:
        received = placed(received, received)
        self.received, self.reader, self.review = received, reader, review
        self.withdrawn = withdrawn(received)
        """The UIDs that a rejection note names."""
        self.usable = [
            one
            for one in received
            if one.instance.uid not in self.withdrawn and not (one.failed and one.instance.report)
        ]
        """An image that has since failed to open is among them: that says nothing against the cases that it gave."""
        self.by_uid = {one.instance.uid: one for one in self.usable}
        taught = [one.taught for one in sorted(self.usable, key=lambda one: one.last_taught or 0) if one.taught]
        self.taught = with_accessions_matched(taught, (one.instance for one in received))
        """The usable objects as they came to the learning title, in that order."""
        self.reports = Reports(self.taught, reader)
        self._imported_biopsies, self._proposals = imported_biopsies, proposals

    def drawings(self) -> Iterator[tuple[Instance, Drawing]]:
        """People's drawings that nothing has superseded, oldest first, each with the object that holds it."""
        return current_drawings(self.taught)

    def drawn_on(self, image: Instance) -> list[DrawnRegion]:
        """The regions that people have drawn on an image, and that still stand."""
        hers = (pair for pair in self._by_image.get(image.uid, ()) if pair[0].patient.may_be(image.patient))
        ours = self._proposals.get(image.uid, ())
        return [
            drawn
            for drawn in regions_of(hers)
            if not (is_bare(drawn.drawing) and any(box.overlap(drawn.drawing.box) >= OWN_REGION for box in ours))
        ]

    def saves_on(self, image_uid: str) -> list[Instance]:
        """The objects that hold such drawings on an image."""
        return [holder for holder, _ in self._by_image.get(image_uid, ())]

    @cached_property
    def _by_image(self) -> Mapping[str, list[tuple[Instance, Drawing]]]:
        by_image = defaultdict(list)
        for _, pairs in groupby(self.drawings(), key=lambda pair: pair[0].uid):
            (holder, *_), drawings = zip(*pairs, strict=True)
            for drawing in on_largest_slices(drawings):
                by_image[drawing.image_uid].append((holder, drawing))
        return by_image

    @cached_property
    def biopsies(self) -> Biopsies:
        """The imported results, and those in current reports."""
        known = list(map(from_table, self._imported_biopsies))
        for report in self.reports.current():
            known += from_report(report)
        return Biopsies(known)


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
